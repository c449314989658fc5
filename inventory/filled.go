package inventory

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"

	"bridge/internal/ansible/expr"
)

// maxFills is how many expressions one variable may need.
const maxFills = 1000

var (
	expression = regexp.MustCompile(`(?s)\{\{-?(.*?)-?\}\}`)
	word       = regexp.MustCompile(`[\w.-]+`)
	envLookup  = regexp.MustCompile(`lookup\(\s*['"](?:ansible\.builtin\.)?env['"]\s*,\s*['"](\w+)['"]\s*\)`)
)

// Filled is Var with each {{ expression }} evaluated, as Ansible does before it
// connects. An expression can use the host's variables, which may be templates
// too, as well as hostvars, inventory_dir and lookup('env', NAME). What a cloud
// says, and what is tagged !unsafe or !vault, is never evaluated.
func (h *Host) Filled(name string) (string, error) {
	text, ok := h.Vars[name].(string)
	if !ok || !jinjaMark.MatchString(text) || h.Unsafe(name) {
		return h.Var(name), h.Locked(name)
	}
	f := filler{open: map[[2]string]bool{{h.ID, name}: true}}
	value, err := f.text(h, text)
	if err != nil {
		return "", fmt.Errorf("%s cannot be worked out: %w; correct it, or write its value", name, err)
	} else if value == nil {
		return "", nil
	}
	return expr.Text(value), nil
}

type filler struct {
	count int
	open  map[[2]string]bool // the variables that are being evaluated, by host and name
}

// text evaluates one template. One that is a single expression keeps its type.
func (f *filler) text(h *Host, text string) (any, error) {
	if !jinjaMark.MatchString(text) || saidByCloud(h, text) {
		return text, nil
	}
	if jinjaMark.MatchString(expression.ReplaceAllString(text, "")) {
		return nil, errors.New("bridge evaluates {{ expressions }}, but no other Jinja")
	}
	var out strings.Builder
	end := 0
	for _, m := range expression.FindAllStringSubmatchIndex(text, -1) {
		value, err := f.evaluate(h, text[m[2]:m[3]])
		if err != nil || m[1]-m[0] == len(text) {
			return value, err
		}
		out.WriteString(text[end:m[0]] + expr.Text(value))
		end = m[1]
		if out.Len() > expr.MaxLength {
			return nil, fmt.Errorf("it is longer than the limit of %d KiB", expr.MaxLength>>10)
		}
	}
	return out.String() + text[end:], nil
}

func saidByCloud(h *Host, text string) bool {
	if h.Server == nil {
		return false
	}
	said := fmt.Sprint(h.Server.Vars())
	for _, part := range append(expression.FindAllString(text, -1), text) {
		if strings.Contains(said, part) {
			return true
		}
	}
	return false
}

func (f *filler) evaluate(h *Host, source string) (any, error) {
	f.count++
	if f.count > maxFills {
		return nil, fmt.Errorf("it needs more than the limit of %d expressions", maxFills)
	}
	environment := map[string]any{}
	source = envLookup.ReplaceAllStringFunc(source, func(call string) string {
		name := envLookup.FindStringSubmatch(call)[1]
		environment[name] = os.Getenv(name)
		return "bridge_environment['" + name + "']"
	})
	x, err := expr.ParseValue(source)
	if err != nil {
		return nil, err
	}
	words := word.FindAllString(source, -1)
	names := strings.FieldsFunc(strings.Join(words, "."), func(r rune) bool { return r == '.' || r == '-' })
	vars, err := f.scope(h, names)
	if err != nil {
		return nil, err
	}
	vars["bridge_environment"] = environment
	if strings.Contains(source, "hostvars") {
		vars["hostvars"], err = f.hostvars(h, vars, words, names)
		if err != nil {
			return nil, err
		}
	}
	return x.Value(vars)
}

// hostvars returns the variables of the hosts that an expression names, by
// themselves or through one of its variables.
func (f *filler) hostvars(h *Host, vars map[string]any, words, names []string) (_ map[string]any, err error) {
	for _, name := range names {
		value, _ := vars[name].(string)
		words = append(words, name, value)
	}
	hostvars := map[string]any{}
	for _, id := range words {
		peer := h.fleet[id]
		if peer != nil && hostvars[id] == nil {
			hostvars[id], err = f.scope(peer, names)
			if err != nil {
				return nil, err
			}
		}
	}
	return hostvars, nil
}

// scope returns a host's variables, with those of the given names evaluated. One
// that needs itself, or an undefined variable, is undefined.
func (f *filler) scope(h *Host, names []string) (map[string]any, error) {
	if err := h.Locked(names...); err != nil {
		return nil, err
	}
	vars := map[string]any{}
	maps.Copy(vars, h.Vars)
	if h.dir != "" {
		vars["inventory_dir"] = h.dir
	}
	for _, name := range names {
		key := [2]string{h.ID, name}
		if f.open[key] {
			delete(vars, name)
		}
		if vars[name] == nil || h.Vars[name] == nil {
			continue
		}
		f.open[key] = true
		value, err := f.value(h, h.withMarks()[name])
		delete(f.open, key)
		_, undefined := errors.AsType[*expr.UndefinedError](err)
		switch {
		case err == nil:
			vars[name] = value
		case undefined:
			delete(vars, name)
		default:
			return nil, err
		}
	}
	return withMagic(vars, h, h.Groups), nil
}

func (f *filler) value(h *Host, value any) (_ any, err error) {
	switch v := value.(type) {
	case *marked:
		if v.literal {
			return v.value, nil
		}
		return f.value(h, v.value)
	case string:
		return f.text(h, v)
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i], err = f.value(h, item)
			if err != nil {
				return nil, err
			}
		}
		return list, nil
	case map[string]any:
		mapping := make(map[string]any, len(v))
		for key, item := range v {
			mapping[key], err = f.value(h, item)
			if err != nil {
				return nil, err
			}
		}
		return mapping, nil
	}
	return value, nil
}
