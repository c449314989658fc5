package groups

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"bridge/internal/text/suggest"
	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// A Rule puts the hosts of a pattern in a group.
type Rule struct {
	Group   string
	Pattern *Pattern // nil if the rule only names the group
	File    string
	Line    int
	// Slip is a fault that leaves the rule usable but makes part of it match
	// nothing, such as a regex that is not marked as one. It starts with the
	// file and line.
	Slip error
}

// Source returns the rule's file and line.
func (r Rule) Source() string { return textfile.Pos{File: r.File, Line: r.Line}.String() }

var groupName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.+@=-]*$`)

// CheckName returns an error unless a group can be called name, which makes
// it safe as an INI section and as the name of a file.
func CheckName(name string) error {
	if !groupName.MatchString(name) {
		return fmt.Errorf("%q cannot be the name of a group; use letters, digits, dots, - and _", name)
	}
	return nil
}

var trailingComment = regexp.MustCompile(`(^|\s)#.*`)

// ParseRules reads a groups.txt, whose lines hold a group and a pattern. file
// names it in errors.
func ParseRules(file string, text []byte) ([]Rule, error) {
	var rules []Rule
	for pos, line := range textfile.Lines(file, text) {
		fields := strings.Fields(trailingComment.ReplaceAllString(line, ""))
		if len(fields) == 0 {
			continue
		}
		if err := CheckName(fields[0]); err != nil {
			return nil, pos.Errorf("%w", err)
		} else if len(fields) == 1 {
			return nil, pos.Errorf("%s has no pattern; write the group, a space and the pattern", fields[0])
		}
		r := Rule{Group: fields[0], File: file, Line: pos.Line}
		var err error
		r.Pattern, err = parsePattern(strings.Join(fields[1:], " "))
		if r.Pattern == nil {
			return nil, pos.Errorf("%w", err)
		} else if err != nil {
			r.Slip = pos.Errorf("%w", err)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

// ParseYAMLGroups reads a file for the yamlgroup plugin, whose entries are
// globs of host names, or regexes that start with ^. file names it in errors.
func ParseYAMLGroups(file string, text []byte) ([]Rule, error) {
	root, err := yaml11.Parse(file, text)
	if err != nil {
		return nil, err
	}
	var rules []Rule
	for _, top := range root.Pairs {
		switch key := top.Key.Text; {
		case key == "plugin":
		case key != "groups":
			return nil, top.Key.Errorf("unknown key %q; %s", key, suggest.Or(key, []string{"groups"}, "indent it under groups"))
		case top.Value.Kind != yaml11.Map && top.Value.Kind != yaml11.Null:
			return nil, top.Value.Errorf("groups is %s; write it as GROUP: [GLOB, GLOB] lines", top.Value.Kind)
		}
		for _, p := range top.Value.Pairs {
			if err := CheckName(p.Key.Text); err != nil {
				return nil, p.Key.Errorf("%w", err)
			}
			rules = append(rules, Rule{Group: p.Key.Text, File: file, Line: p.Key.Line})
			entries := p.Value.Items
			if p.Value.Kind != yaml11.List {
				entries = []*yaml11.Node{p.Value}
			}
			for _, entry := range entries {
				if len(entry.Pairs) == 1 && entry.Pairs[0].Value.Kind == yaml11.Null {
					entry = entry.Pairs[0].Key // "- db1.example.org:" is that name
				}
				if entry.Kind == yaml11.Null && entry.Tag == "" {
					continue
				}
				r, err := yamlRule(p.Key.Text, entry)
				if err != nil {
					return nil, entry.Errorf("%w", err)
				}
				rules = append(rules, r)
			}
		}
	}
	return rules, nil
}

func yamlRule(group string, entry *yaml11.Node) (Rule, error) {
	r, text := Rule{Group: group, File: entry.File, Line: entry.Line}, strings.TrimSpace(entry.Text)
	if entry.Kind != yaml11.Scalar || text == "" {
		return r, fmt.Errorf("an entry of %s is not a name, a glob or a ^regex; write one of those, in quotes if it starts with a symbol", group)
	}
	if text[0] == '^' {
		r.Pattern = &Pattern{terms: []term{{text: "~" + text}}, hostsOnly: true}
		return r, checkTerm("~" + text)
	}
	p, err := parsePattern(text)
	_, bare := errors.AsType[*bareRegexError](err)
	if bare || text[0] == '~' {
		err = &bareRegexError{strings.TrimPrefix(text, "~"), "^"}
	} else if err == nil && p.StartsFromAll() {
		err = fmt.Errorf("yamlgroup cannot exclude hosts, so %s matches nothing; use a ^regex", text)
	}
	if err != nil {
		r.Slip = entry.Errorf("%w", err)
		return r, nil
	}
	r.Pattern, p.hostsOnly = p, true
	return r, nil
}
