package pillar

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/ansible/template"
)

// Fill returns a copy of a play's pillar with its placeholders filled in.
func Fill(pillar *pydata.Map, vars template.Vars) (*pydata.Map, error) {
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

// HasPlaceholders reports whether Fill would change a play's pillar.
func HasPlaceholders(pillar *pydata.Map) bool {
	found := false
	pydata.EachText("", pillar, func(_, text string) { found = found || strings.Contains(text, "{{") })
	return found
}
