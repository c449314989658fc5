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

// Certificate has a host make a key, and signs it with one of the bastion's CAs.
type Certificate struct {
	CA     string   `yaml:"ca"`
	Key    string   `yaml:"key"` // this and the next three are paths on the host
	Cert   string   `yaml:"cert"`
	CACert string   `yaml:"ca_cert"`
	CRL    string   `yaml:"crl"`
	Names  []string `yaml:"names"` // beside the host's own name and addresses
}

func (c *Certificate) validate() error {
	if c.CA == "" || c.Key == "" || c.Cert == "" {
		return errors.New("certificate needs ca, key and cert; add what is missing")
	}
	return nil
}
