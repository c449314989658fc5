package record

// A Supply says what a ref stood for.
type Supply struct {
	From     []Source `json:"from,omitempty"`
	Lacking  []string `json:"lacking,omitempty"`  // the site's repositories that do not have the ref
	Withheld []string `json:"withheld,omitempty"` // the files that it changes, and that were read as they are live
	// Uninstalled are the Puppetfiles that it changes, while hosts got the live modules.
	Uninstalled []string `json:"uninstalled,omitempty"`
}

// LeftOut counts the files whose changes had no effect.
func (s Supply) LeftOut() int { return len(s.Withheld) + len(s.Uninstalled) }

// A Source is a ref's commit in one repository.
type Source struct {
	Repository string `json:"repository"`
	Commit     string `json:"commit"`
	MergedWith string `json:"merged_with,omitempty"` // the live commit, if the branch lacks it
}
