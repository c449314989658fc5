package groups

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// A Pattern is a parsed host pattern, such as web*:&prod:!web01.
type Pattern struct{ terms []term }

type term struct {
	op    byte // 0, '&' or '!'
	text  string
	regex *regexp2.Regexp
}

// ParsePattern parses one of Ansible's host patterns.
func ParsePattern(text string) (*Pattern, error) {
	p := &Pattern{}
	for _, field := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",: \t", r) }) {
		t := term{text: field}
		if field[0] == '&' || field[0] == '!' {
			t.op, t.text = field[0], field[1:]
		}
		if expr, ok := strings.CutPrefix(t.text, "~"); ok {
			regex, err := regexp2.Compile(`^(?:` + expr + `)`)
			if err != nil {
				return nil, fmt.Errorf("%q is not a valid regex; correct it", expr)
			}
			regex.MatchTimeout = time.Second
			t.regex = regex
		} else if strings.ContainsAny(t.text, `\+()|^$`) {
			return nil, fmt.Errorf("%s looks like a regex; write it as ~%s", t.text, t.text)
		}
		p.terms = append(p.terms, t)
	}
	if len(p.terms) == 0 {
		return nil, errors.New("the pattern is empty; write all to mean every host")
	}
	return p, nil
}

func (t term) match(name string) (bool, error) {
	if t.regex != nil {
		return t.regex.MatchString(name)
	}
	return path.Match(t.text, name)
}

func (g *Graph) expand(t term) ([]string, error) {
	var hosts []string
	for _, name := range slices.Concat(g.Groups(), g.hosts) {
		if ok, err := t.match(name); err != nil {
			return nil, fmt.Errorf("%s: %w", t.text, err)
		} else if ok && g.known[name] {
			hosts = append(hosts, name)
		} else if ok {
			hosts = append(hosts, g.Members(name)...)
		}
	}
	return hosts, nil
}

// Select returns the hosts that p matches, and the terms that match nothing.
// Unions apply first, then intersections and exclusions.
func (g *Graph) Select(p *Pattern) (hosts, unmatched []string, err error) {
	dropped := map[string]bool{}
	if !slices.ContainsFunc(p.terms, func(t term) bool { return t.op == 0 }) {
		hosts = g.Members(All)
	}
	for _, t := range p.terms {
		found, err := g.expand(t)
		if err != nil {
			return nil, nil, err
		}
		if len(found) == 0 && g.groups[t.text] == nil {
			unmatched = append(unmatched, t.text)
		}
		if t.op == 0 {
			hosts = append(hosts, found...)
			continue
		}
		for _, host := range g.hosts {
			dropped[host] = dropped[host] || slices.Contains(found, host) == (t.op == '!')
		}
	}
	return slices.DeleteFunc(hosts, func(host string) bool {
		drop := dropped[host]
		dropped[host] = true
		return drop
	}), unmatched, nil
}
