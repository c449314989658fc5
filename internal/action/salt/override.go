package salt

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"bridge/internal/template"
	"bridge/inventory"
)

// override returns what is merged over a host's pillar. A play's own pillar has
// its placeholders filled in. That of a command or an orchestration file is data.
func (a *Action) override(h *inventory.Host) (*Map, error) {
	if a.Play.Pillar == nil {
		return a.Override, nil
	}
	filled, err := fill(a.Override, a.Vars(h))
	if err != nil {
		return nil, fmt.Errorf("the play's pillar: %w", err)
	}
	return filled.(*Map), nil
}

func fill(value any, vars template.Vars) (_ any, err error) {
	each := func(item any) any {
		filled, failure := fill(item, vars)
		err = errors.Join(err, failure)
		return filled
	}
	switch v := value.(type) {
	case *Map:
		m := &Map{}
		for key, item := range v.all {
			m.set(key, each(item))
		}
		value = m
	case []any:
		value = mapList(v, each)
	case string:
		if !strings.Contains(v, "{{") {
			break
		}
		filled, err := template.Value(v, vars)
		if err != nil {
			return nil, err
		}
		data, err := json.Marshal(filled)
		if err != nil {
			return nil, err
		}
		return parseJSON(data)
	}
	return value, err
}
