package puppet

// A Question is a key to look up in Hiera. Without a key, it asks for the host's facts.
type Question struct {
	Key    string `json:"key,omitempty"`
	Merge  string `json:"merge,omitempty"`
	Reveal bool   `json:"reveal"`
}
