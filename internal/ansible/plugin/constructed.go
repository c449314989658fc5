// Package plugin reads the files of Ansible's constructed and openstack inventory plugins.
package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/ansible/expr"
	"bridge/internal/ansible/template"
	"bridge/internal/ansible/vars"
	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// Name returns the short name of the plugin that a YAML file is for, or "".
func Name(root *yaml11.Node) string {
	name := root.Get("plugin").Text
	return name[strings.LastIndex(name, ".")+1:]
}

// Constructed is a file for the plugin of that name, which gives hosts variables and groups by expressions.
type Constructed struct {
	Plugin           string       `yaml:"plugin"`
	Strict           bool         `yaml:"strict"`
	UseVarsPlugins   bool         `yaml:"use_vars_plugins"`
	UseExtraVars     bool         `yaml:"use_extra_vars"` // ignored, since bridge has no extra variables
	LeadingSeparator bool         `yaml:"leading_separator"`
	Compose          *yaml11.Node `yaml:"compose"`
	Groups           *yaml11.Node `yaml:"groups"`
	KeyedGroups      []KeyedGroup `yaml:"keyed_groups"`

	Variables  []Formula // Compose, parsed
	Conditions []Formula // Groups, parsed
}

// A KeyedGroup puts each host in groups that are named after the value of an expression.
type KeyedGroup struct {
	Key               *yaml11.Node `yaml:"key"`
	Prefix            string       `yaml:"prefix"`
	Separator         *string      `yaml:"separator"`
	ParentGroup       string       `yaml:"parent_group"`
	DefaultValue      *string      `yaml:"default_value"`
	TrailingSeparator *bool        `yaml:"trailing_separator"`

	formula Formula
}

// A Formula is an expression, with the variable or group that it is for.
type Formula struct {
	*expr.Expr
	Pos        textfile.Pos
	Name, Text string
}

// Fault returns the error for a formula that fails for a host.
func (f Formula) Fault(host string, err error) error {
	return f.Pos.Errorf("%s fails for %s: %w; correct the expression, or use the default filter", f.Name, host, err)
}

// CheckUnlocked returns an error if the formula uses a variable that cannot be decrypted.
func (f Formula) CheckUnlocked(marked map[string]any) error {
	if err := vars.Locked(marked, f.Names()...); err != nil {
		return f.Pos.Errorf("%s cannot be worked out: %w", f.Name, err)
	}
	return nil
}

// Formulas returns all the expressions of the file.
func (c *Constructed) Formulas() []Formula {
	all := slices.Concat(c.Variables, c.Conditions)
	for _, k := range c.KeyedGroups {
		all = append(all, k.formula)
	}
	return all
}

// ParseConstructed reads a file for the constructed plugin.
func ParseConstructed(root *yaml11.Node) (*Constructed, error) {
	c := &Constructed{LeadingSeparator: true}
	err := root.Decode(c)
	if err == nil {
		c.Variables, err = parseFormulas("compose", c.Compose, expr.ParseValue)
	}
	if err == nil {
		c.Conditions, err = parseFormulas("groups", c.Groups, expr.ParseCondition)
	}
	for i := 0; i < len(c.KeyedGroups) && err == nil; i++ {
		k := &c.KeyedGroups[i]
		k.formula, err = parseFormula("key", cmp.Or(k.Key, &yaml11.Node{Pos: root.Get("keyed_groups").Pos}), expr.ParseValue)
	}
	return c, err
}

func parseFormulas(what string, n *yaml11.Node, parse func(string) (*expr.Expr, error)) ([]Formula, error) {
	entries, err := cmp.Or(n, &yaml11.Node{}).UniquePairs(what, "write it as NAME: EXPRESSION lines")
	formulas := make([]Formula, len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		formulas[i], err = parseFormula(entries[i].Key.Text, entries[i].Value, parse)
	}
	return formulas, err
}

func parseFormula(name string, n *yaml11.Node, parse func(string) (*expr.Expr, error)) (Formula, error) {
	if n.Kind != yaml11.Scalar {
		return Formula{}, n.Errorf("%s is %s; write an expression, in quotes if it starts with a symbol, and without {{ }}", name, n.Kind)
	}
	text := n.Text
	if value, ok := n.Value().(bool); ok {
		text = expr.Text(value)
	}
	x, err := parse(text)
	if err != nil {
		return Formula{}, n.Errorf("%s: %w", name, err)
	}
	return Formula{Expr: x, Pos: n.Pos, Name: name, Text: text}, nil
}

var unsafeInGroup = regexp.MustCompile(`^\d|[^\pL\pN_]`)

// GroupName returns the name that the plugin gives a group, such as web_dev for web-dev.
func GroupName(name string) string { return unsafeInGroup.ReplaceAllString(name, "_") }

// A Membership is a group that the file puts a host in.
type Membership struct {
	Pos    textfile.Pos
	Group  string // as it was written or worked out, so before GroupName
	Parent string // the group that Group becomes a child of, if any
}

// Apply works out the variables and the groups that the file gives a host, from its
// plain variables. It adds the new variables to those too. A formula that fails is
// reported to failed, and has no effect.
func (c *Constructed) Apply(host string, own map[string]any, failed func(Formula, error), warn func(string)) (composed map[string]any, in []Membership) {
	ok := func(f Formula, err error) bool {
		if err != nil {
			failed(f, err)
		}
		return err == nil
	}
	composed = map[string]any{}
	for _, f := range c.Variables {
		if value, err := f.Composed(own); ok(f, err) {
			composed[f.Name] = value
		}
	}
	maps.Copy(own, composed)
	for _, f := range c.Conditions {
		if member, err := f.True(own, false); ok(f, err) && member {
			in = append(in, Membership{Pos: f.Pos, Group: f.Name})
		}
	}
	for _, k := range c.KeyedGroups {
		value, err := k.formula.Value(own)
		if !ok(k.formula, err) {
			continue
		}
		parent, err := template.Lenient(k.ParentGroup, func(string, []string) (map[string]any, error) { return maps.Clone(own), nil })
		if err != nil {
			warn(fmt.Sprintf("the parent_group of %s cannot be worked out: %v", host, err))
			parent = k.ParentGroup
		}
		for _, name := range k.names(value, c.LeadingSeparator) {
			in = append(in, Membership{k.formula.Pos, name, GroupName(expr.Text(parent))})
		}
	}
	return composed, in
}

// names returns the groups for one value of the key.
func (k KeyedGroup) names(value any, leadingSeparator bool) []string {
	separator := *cmp.Or(k.Separator, new("_"))
	text := func(v any) string {
		if v == nil || v == "" {
			return *cmp.Or(k.DefaultValue, new(""))
		}
		return expr.Text(v)
	}
	var names []string
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			names = append(names, text(item))
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if text(v[key]) == "" && k.TrailingSeparator != nil && !*k.TrailingSeparator {
				names = append(names, key)
			} else {
				names = append(names, key+separator+text(v[key]))
			}
		}
	default:
		if text(v) != "" {
			names = []string{text(v)}
		}
	}
	if k.Prefix == "" && !leadingSeparator {
		separator = ""
	}
	for i := range names {
		names[i] = k.Prefix + separator + names[i]
	}
	return names
}
