package playbooks

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"time"
	"unicode"

	"bridge/internal/ansible/template"
)

// Certificate has a host make a key, and signs it with one of the bastion's CAs.
// Its paths and names may hold {{ variables }}.
type Certificate struct {
	CA       string        `yaml:"ca"`
	Key      string        `yaml:"key"` // this and the next three are paths on the host
	Cert     string        `yaml:"cert"`
	CACert   string        `yaml:"ca_cert"`
	CRL      string        `yaml:"crl"`
	Names    []string      `yaml:"names"`    // beside the host's own name and addresses
	Lifetime time.Duration `yaml:"lifetime"` // zero for 90 days
}

func (c *Certificate) validate() error {
	if c.CA == "" || c.Key == "" || c.Cert == "" {
		return errors.New("certificate needs ca, key and cert; add what is missing")
	}
	if c.Lifetime != 0 && c.Lifetime < time.Hour {
		return errors.New("lifetime is under an hour; give a longer one, such as 2160h for 90 days")
	}
	seen := map[string]bool{}
	for _, file := range []string{c.Key, c.Cert, c.CACert, c.CRL} {
		switch {
		case file == "":
		case !path.IsAbs(file) || strings.HasSuffix(file, "/") || strings.ContainsFunc(file, unicode.IsControl):
			return fmt.Errorf("%q is not the whole path of a file; write one such as /etc/pki/web.crt", file)
		case seen[path.Clean(file)]:
			return fmt.Errorf("%s is named twice; give key, cert, ca_cert and crl a file each", file)
		}
		seen[path.Clean(file)] = true
	}
	for _, text := range append([]string{c.Key, c.Cert, c.CACert, c.CRL}, c.Names...) {
		if err := template.Check(text); err != nil {
			return err
		}
	}
	return nil
}
