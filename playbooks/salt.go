package playbooks

import "errors"

// Salt applies a highstate, or the named states.
type Salt struct {
	States   []string `yaml:"states"`
	LogLevel string   `yaml:"log_level"`
}

func (*Salt) validate() error { return nil }

// Orchestrate applies the roles of Salt formulas, in the order that each
// formula's meta/salt.yml gives.
type Orchestrate struct {
	Formulas []string `yaml:"formulas"`
}

func (o *Orchestrate) validate() error {
	if len(o.Formulas) == 0 {
		return errors.New("orchestrate has no formulas; list them, as in formulas: [linux, nginx]")
	}
	return nil
}
