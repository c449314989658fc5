package playbooks

import "errors"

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
