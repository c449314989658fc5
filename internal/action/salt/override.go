package salt

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/template"
	"bridge/inventory"
)

// override returns what is merged over a host's pillar. A play's own pillar has
// its placeholders filled in. That of a command or an orchestration file is data.
func (a *Action) override(h *inventory.Host) (*pydata.Map, error) {
	if a.Play.Pillar == nil {
		return a.Override, nil
	}
	filled, err := fill(a.Override, a.Vars(h))
	if err != nil {
		return nil, fmt.Errorf("the play's pillar: %w", err)
	}
	return filled, nil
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
	return filled.(*pydata.Map), errors.Join(errs...)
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
