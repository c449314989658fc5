package salt

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/ansible/template"
	"bridge/internal/text/yaml11"
	"bridge/inventory"
)

// override returns what is merged over a host's pillar. A play's own pillar has
// its placeholders filled in. That of a command or an orchestration file is data.
func (a *Action) override(h *inventory.Host) (*pydata.Map, error) {
	if a.Play.Pillar == nil {
		return a.Override, nil
	}
	return fill(a.Override, a.Vars(h))
}

// fill returns a copy of a play's pillar with its placeholders filled in.
func fill(pillar *pydata.Map, vars template.Vars) (*pydata.Map, error) {
	var errs []error
	filled := pydata.ReplaceScalars(pillar, func(scalar any) any {
		text, _ := scalar.(string)
		if !strings.Contains(text, "{{") {
			return scalar
		}
		value, err := fillText(text, vars)
		errs = append(errs, err)
		return value
	})
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("the play's pillar: %w", err)
	}
	return filled.(*pydata.Map), nil
}

// fillText returns what a text stands for, as a value that a pydata.Map can hold.
func fillText(text string, vars template.Vars) (any, error) {
	value, err := template.Value(text, vars)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return pydata.ParseJSON(data)
}

// mapFrom returns a YAML mapping as Salt reads it. Anything else gives nil.
func mapFrom(n *yaml11.Node) *pydata.Map {
	if n == nil {
		return nil
	}
	m, _ := pydata.FromYAML(n).(*pydata.Map)
	return m
}

// hasPlaceholders reports whether fill would change a play's pillar.
func hasPlaceholders(pillar *pydata.Map) bool {
	found := false
	pydata.EachText("", pillar, func(_, text string) { found = found || strings.Contains(text, "{{") })
	return found
}
