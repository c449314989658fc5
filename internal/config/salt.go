package config

// Salt says where Salt's states and data are.
type Salt struct {
	FileRoots     []string `yaml:"file_roots" path:""`
	PillarRoots   []string `yaml:"pillar_roots" path:""`
	TrustedGrains []string `yaml:"trusted_grains"`
	Python        string   `yaml:"python"`
	Reclass       *Reclass `yaml:"reclass"`
}
