package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"bridge/groups"
	"bridge/internal/yaml11"
)

// AnyType stands for every resource type in Exports.
const AnyType = "*"

// Exports say, by resource type in lower case, whose exported resources count
// and who may collect them.
type Exports map[string]Grant

// A Grant is the entry of one type.
type Grant struct {
	From   string // a host pattern
	To     string // likewise
	Ignore bool   // its collectors find nothing
}

// HasGrant reports whether any type is granted, rather than ignored.
func (e Exports) HasGrant() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(e)), func(g Grant) bool { return !g.Ignore })
}

var resourceType = regexp.MustCompile(`^[a-z]\w*(::[a-z]\w*)*$`)

// DecodeYAML reads a mapping of types, or the word ignore.
func (e *Exports) DecodeYAML(n *yaml11.Node) error {
	if n.Kind == yaml11.Scalar && n.Text == "ignore" {
		*e = Exports{AnyType: {Ignore: true}}
		return nil
	} else if n.Kind != yaml11.Map {
		return n.Errorf("exports is %s; write ignore, or lines such as Sshkey: {from: all, to: all}", n.Kind)
	}
	*e = Exports{}
	for _, p := range n.Pairs {
		name := strings.ToLower(strings.TrimPrefix(p.Key.Text, "::"))
		if !resourceType.MatchString(name) {
			return p.Key.Errorf("%q is not a resource type; write one such as Sshkey or Haproxy::Balancermember", p.Key.Text)
		}
		if _, twice := (*e)[name]; twice {
			return p.Key.Errorf("%s is listed twice; keep one of the two", p.Key.Text)
		}
		grant, err := readGrant(p)
		if err != nil {
			return err
		}
		(*e)[name] = grant
	}
	return nil
}

func readGrant(p yaml11.Pair) (Grant, error) {
	if p.Value.Kind == yaml11.Scalar && p.Value.Text == "ignore" {
		return Grant{Ignore: true}, nil
	}
	var keys struct {
		From []string `yaml:"from"`
		To   []string `yaml:"to"`
	}
	if p.Value.Kind == yaml11.Map {
		if err := p.Value.Decode(&keys); err != nil {
			return Grant{}, err
		}
	}
	grant := Grant{From: strings.Join(keys.From, ","), To: strings.Join(keys.To, ",")}
	if grant.From == "" || grant.To == "" {
		return grant, p.Key.Errorf("%s needs both from and to; write {from: PATTERN, to: PATTERN}, or ignore", p.Key.Text)
	}
	for key, pattern := range map[string]string{"from": grant.From, "to": grant.To} {
		if _, err := groups.ParsePattern(pattern); err != nil {
			return grant, p.Value.Get(key).Errorf("%w", err)
		}
	}
	return grant, nil
}
