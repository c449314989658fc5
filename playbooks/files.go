package playbooks

import "errors"

// Files puts files from the secrets folder on hosts.
type Files []File

// A File is one entry of a files play.
type File struct {
	Src   string `yaml:"src"` // under secrets.dir
	Dest  string `yaml:"dest"`
	Owner string `yaml:"owner"`
	Group string `yaml:"group"`
	Mode  string `yaml:"mode"`  // octal
	State string `yaml:"state"` // present or absent
}

func (f *Files) validate() error {
	if len(*f) == 0 {
		return errors.New("files is empty; list entries with src and dest")
	}
	return nil
}
