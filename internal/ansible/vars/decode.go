package vars

import (
	"bytes"
	"encoding/json"
	"strconv"

	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// FromYAML returns the variables of a mapping, which may be null.
func (r *Reader) FromYAML(n *yaml11.Node) (map[string]any, error) {
	if n.Kind != yaml11.Map && n.Kind != yaml11.Null {
		return nil, n.Errorf("variables are %s here; write them as key: value lines", n.Kind)
	}
	vars, _ := r.yamlValue(n, false).(map[string]any)
	return r.Protect(n.File, vars), nil
}

// yamlValue is n.Value with marks on what is unsafe or was encrypted.
func (r *Reader) yamlValue(n *yaml11.Node, literal bool) any {
	literal = literal || n.Tag == "!unsafe"
	switch {
	case n.Tag == "!vault" || n.Tag == "!vault-encrypted":
		return r.vaultValue(n.Pos, n.Text)
	case n.Kind == yaml11.List:
		list := make([]any, len(n.Items))
		for i, item := range n.Items {
			list[i] = r.yamlValue(item, literal)
		}
		return list
	case n.Kind == yaml11.Map:
		mapping := make(map[string]any, len(n.Pairs))
		for _, p := range n.Pairs {
			mapping[p.Key.Text] = r.yamlValue(p.Value, literal)
		}
		return r.fromJSONForm(n.Pos, mapping)
	}
	value := n.Value()
	if _, isBool := value.(bool); n.Tag == sopsTag && !isBool {
		return r.secret(value, nil)
	}
	if text, ok := value.(string); ok && literal {
		return unsafe(text)
	}
	return value
}

// FromJSON returns the variables of an object that was decoded with json.Number.
func (r *Reader) FromJSON(pos textfile.Pos, vars map[string]any) map[string]any {
	converted := make(map[string]any, len(vars))
	for name, value := range vars {
		converted[name] = r.jsonValue(pos, value)
	}
	return r.Protect(pos.File, converted)
}

// jsonValue gives decoded JSON the types and the marks that YAML would.
func (r *Reader) jsonValue(pos textfile.Pos, value any) any {
	switch v := value.(type) {
	case json.Number:
		if whole, err := strconv.Atoi(v.String()); err == nil {
			return whole
		}
		number, err := v.Float64()
		if err == nil && bytes.ContainsAny([]byte(v), ".eE") {
			return number
		}
		return v.String() // too large for an int
	case []any:
		for i, item := range v {
			v[i] = r.jsonValue(pos, item)
		}
	case map[string]any:
		for key, item := range v {
			v[key] = r.jsonValue(pos, item)
		}
		return r.fromJSONForm(pos, v)
	}
	return value
}

// fromJSONForm reads the objects that stand for !unsafe and !vault in Ansible's JSON. Any other mapping stays as it is.
func (r *Reader) fromJSONForm(pos textfile.Pos, mapping map[string]any) any {
	if text, ok := mapping["__ansible_vault"].(string); ok {
		return r.vaultValue(pos, text)
	}
	if text, ok := mapping["__ansible_unsafe"].(string); ok {
		return unsafe(text)
	}
	return mapping
}
