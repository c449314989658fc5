package playbooks

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/text/suggest"
	"bridge/internal/yaml11"
)

// Salt applies a highstate, or the named states.
type Salt struct {
	// States are SLS names. Without any, the play is a highstate.
	States   []string `yaml:"states" ifempty:"name some, or leave it out for a highstate"`
	LogLevel string   `yaml:"log_level"` // of Salt's own messages; warning by default
	// Pillar is a mapping that is merged over each host's pillar, as Salt's pillar=
	// is. It stays a YAML node, since the order and the types of its keys reach files.
	// Its Value method returns it as a map[string]any.
	Pillar    *yaml11.Node `yaml:"pillar"`
	Saltenv   string       `yaml:"saltenv"`   // overrides the host's variable of this name
	Pillarenv string       `yaml:"pillarenv"` // likewise
}

var (
	saltLogLevels   = []string{"all", "garbage", "trace", "debug", "profile", "info", "warning", "error", "critical", "quiet"}
	stateName       = regexp.MustCompile(`^[\pL\pN_*][\pL\pN_*+@./-]*$`)
	environmentName = regexp.MustCompile(`^\w[\w./-]*$`)
	formulaName     = regexp.MustCompile(`^\w[\w-]*$`)
)

func (*Salt) applies() {}

func (s *Salt) validate() error {
	if s.LogLevel != "" && !slices.Contains(saltLogLevels, s.LogLevel) {
		return fmt.Errorf("%q is not one of Salt's log levels; %s", s.LogLevel, suggest.OneOf(s.LogLevel, saltLogLevels))
	}
	if s.Pillar != nil && s.Pillar.Kind != yaml11.Map {
		return fmt.Errorf("pillar is %s; write a mapping, as in pillar: {version: 1.2.3}", s.Pillar.Kind)
	}
	for _, name := range []string{s.Saltenv, s.Pillarenv} {
		if name != "" && !environmentName.MatchString(name) {
			return fmt.Errorf("%q is not the name of an environment; give one, as in saltenv: dev", name)
		}
	}
	for _, name := range s.States {
		if !stateName.MatchString(name) {
			return fmt.Errorf("%q is not the name of a state; list each by itself, as in states: [base, nginx.server]", name)
		}
	}
	return nil
}

// Orchestrate applies the roles of Salt formulas, in the order that each
// formula's meta/salt.yml gives, or else runs an orchestration file.
type Orchestrate struct {
	Formulas []string `yaml:"formulas"`
	LogLevel string   `yaml:"log_level"` // as for Salt
	// SLS names a file of salt.state and salt.function steps. Pillar is a mapping
	// that its Jinja can read.
	SLS    string       `yaml:"sls"`
	Pillar *yaml11.Node `yaml:"pillar"`
}

func (*Orchestrate) applies() {}

func (o *Orchestrate) validate() error {
	switch {
	case len(o.Formulas) == 0 && o.SLS == "":
		return errors.New("orchestrate has no formulas; list them, as in formulas: [linux, nginx], or name a file, as in sls: orch.deploy")
	case len(o.Formulas) > 0 && o.SLS != "":
		return errors.New("orchestrate has both formulas and sls; make two plays")
	case o.Pillar != nil && o.SLS == "":
		return errors.New("pillar is for an orchestration file; name one with sls, or remove it")
	case o.SLS != "" && (!stateName.MatchString(o.SLS) || strings.Contains(o.SLS, "*") || strings.HasSuffix(o.SLS, ".sls")):
		return fmt.Errorf("%q is not the name of one state file; for orch/deploy.sls, write sls: orch.deploy", o.SLS)
	}
	for _, name := range o.Formulas {
		if !formulaName.MatchString(name) {
			return fmt.Errorf("%q is not the name of a formula; give its folder's name, as in formulas: [linux, nginx]", name)
		}
	}
	return (&Salt{LogLevel: o.LogLevel, Pillar: o.Pillar}).validate()
}
