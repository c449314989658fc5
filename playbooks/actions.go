package playbooks

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"bridge/internal/ansible/template"
	"bridge/internal/yaml11"
)

// An Action holds the options of one kind of action, such as *Puppet or *Run.
type Action interface{ validate() error }

// An applier is an Action that runs Puppet or Salt.
type applier interface{ applies() }

// Puppet applies the control repository.
type Puppet struct {
	Manifest    string         `yaml:"manifest"`    // replaces puppet.manifest
	Environment string         `yaml:"environment"` // chooses among puppet.environments, or names puppet.code
	Facts       map[string]any `yaml:"facts"`       // text in them may hold {{ variables }}
	Noop        bool           `yaml:"noop"`        // the play is always a dry run
	// Tags limit the play to the resources that have one of them.
	Tags     Tags `yaml:"tags" ifempty:"name some, or leave it out to apply everything"`
	SkipTags Tags `yaml:"skip_tags"`
	Debug    bool `yaml:"debug"`
	ShowDiff bool // the role's show_diff
	IsRole   bool // the play is Ansible's puppet role
}

// Tags are Puppet's tags.
type Tags []string

var tagName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_:.-]*$`)

// Add adds the tags of a list with commas.
func (t *Tags) Add(list string) error {
	for tag := range strings.SplitSeq(list, ",") {
		tag = strings.TrimSpace(tag)
		if !tagName.MatchString(tag) {
			return fmt.Errorf("%q is not a tag that Puppet allows; use letters, digits and _ : . -", tag)
		}
		*t = append(*t, tag)
	}
	return nil
}

// DecodeYAML reads a list, or one text with commas.
func (t *Tags) DecodeYAML(n *yaml11.Node) error {
	var lists []string
	if err := n.Decode(&lists); err != nil {
		return err
	}
	for _, list := range lists {
		if err := t.Add(list); err != nil {
			return n.Errorf("%w", err)
		}
	}
	return nil
}

func (*Puppet) applies() {}

var word = regexp.MustCompile(`^\w+$`)

func (p *Puppet) validate() error {
	if p.Environment != "" && !word.MatchString(p.Environment) {
		return fmt.Errorf("%q is not a name that Puppet allows for an environment; use letters, digits and _", p.Environment)
	}
	if _, taken := p.Facts["bridge"]; taken {
		return errors.New("the fact called bridge is bridge's own; choose another name")
	}
	return template.Check(p.Facts)
}

// Run runs a command with sh.
type Run struct {
	Command string // may hold {{ variables }}, whose values are never parsed by the shell
}

// DecodeYAML reads the command.
func (r *Run) DecodeYAML(n *yaml11.Node) error {
	if n.Kind != yaml11.Scalar {
		return n.Errorf("run is %s; give a single value, in quotes if it holds { [ or a colon", n.Kind)
	}
	r.Command = n.Text
	return nil
}

func (r *Run) validate() error {
	if strings.TrimSpace(r.Command) == "" {
		return errors.New("run has no command; give one")
	}
	return template.CheckCommand(r.Command)
}
