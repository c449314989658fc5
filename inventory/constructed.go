package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"bridge/groups"
	"bridge/internal/ansible/expr"
	"bridge/internal/text/textfile"
	"bridge/internal/text/yaml11"
)

// constructed is a file for Ansible's plugin of that name.
type constructed struct {
	Plugin           string       `yaml:"plugin"`
	Strict           bool         `yaml:"strict"`
	UseVarsPlugins   bool         `yaml:"use_vars_plugins"`
	UseExtraVars     bool         `yaml:"use_extra_vars"` // bridge has none
	LeadingSeparator bool         `yaml:"leading_separator"`
	Compose          *yaml11.Node `yaml:"compose"`
	Groups           *yaml11.Node `yaml:"groups"`
	KeyedGroups      []keyedGroup `yaml:"keyed_groups"`

	variables, conditions []formula
	only                  func(*Host) bool // the hosts that it is for; nil for all
}

type keyedGroup struct {
	Key               *yaml11.Node `yaml:"key"`
	Prefix            string       `yaml:"prefix"`
	Separator         *string      `yaml:"separator"`
	ParentGroup       string       `yaml:"parent_group"`
	DefaultValue      *string      `yaml:"default_value"`
	TrailingSeparator *bool        `yaml:"trailing_separator"`

	formula formula
}

// A formula is an expression, with the variable or group that it is for.
type formula struct {
	*expr.Expr
	pos  textfile.Pos
	name string
	text string
	only func(*Host) bool // the hosts that it is for; nil for all
}

func (f formula) skips(h *Host) bool { return f.only != nil && !f.only(h) }

func (c *constructed) formulas() []*formula {
	var all []*formula
	for i := range c.variables {
		all = append(all, &c.variables[i])
	}
	for i := range c.conditions {
		all = append(all, &c.conditions[i])
	}
	for i := range c.KeyedGroups {
		all = append(all, &c.KeyedGroups[i].formula)
	}
	return all
}

// restrict makes the file apply only to some hosts.
func (c *constructed) restrict(only func(*Host) bool) {
	c.only = only
	for _, f := range c.formulas() {
		f.only = only
	}
}

func parseFormula(name string, n *yaml11.Node, parse func(string) (*expr.Expr, error)) (formula, error) {
	if n.Kind != yaml11.Scalar {
		return formula{}, n.Errorf("%s is %s; write an expression, in quotes if it starts with a symbol, and without {{ }}", name, n.Kind)
	}
	text := n.Text
	if value, ok := n.Value().(bool); ok {
		text = expr.Text(value)
	}
	x, err := parse(text)
	if err != nil {
		return formula{}, n.Errorf("%s: %w", name, err)
	}
	return formula{Expr: x, pos: n.Pos, name: name, text: text}, nil
}

func parseFormulas(what string, n *yaml11.Node, parse func(string) (*expr.Expr, error)) ([]formula, error) {
	entries, err := pairs(cmp.Or(n, &yaml11.Node{}), what, "write it as NAME: EXPRESSION lines")
	formulas := make([]formula, len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		formulas[i], err = parseFormula(entries[i].Key.Text, entries[i].Value, parse)
	}
	return formulas, err
}

func parseConstructed(root *yaml11.Node) (*constructed, error) {
	c := &constructed{LeadingSeparator: true}
	err := root.Decode(c)
	if err == nil {
		c.variables, err = parseFormulas("compose", c.Compose, expr.ParseValue)
	}
	if err == nil {
		c.conditions, err = parseFormulas("groups", c.Groups, expr.ParseCondition)
	}
	for i := 0; i < len(c.KeyedGroups) && err == nil; i++ {
		k := &c.KeyedGroups[i]
		k.formula, err = parseFormula("key", cmp.Or(k.Key, &yaml11.Node{Pos: root.Get("keyed_groups").Pos}), expr.ParseValue)
	}
	return c, err
}

var unsafeInGroup = regexp.MustCompile(`^\d|[^\pL\pN_]`)

// ansibleName is what constructed calls a group, such as web_dev for web-dev.
func ansibleName(name string) string { return unsafeInGroup.ReplaceAllString(name, "_") }

// construct applies a constructed file to the hosts so far.
func (b *builder) construct(c *constructed) error {
	for _, f := range c.conditions {
		b.reserve(ansibleName(f.name))
		if groups.CheckName(f.name) == nil {
			b.reserve(f.name)
		}
		if b.isGuarded(f.name) || b.isGuarded(ansibleName(f.name)) {
			b.guards = append(b.guards, func() error { return b.guardCondition(f) })
		}
	}
	failed := map[textfile.Pos]bool{}
	for _, id := range b.graph.Members(groups.All) {
		if c.only != nil && !c.only(b.hosts[id]) {
			continue
		}
		var fatal error
		// As in Ansible, a host that lacks a variable is left out. Any other fault gives one warning.
		ok := func(f formula, err error) bool {
			_, undefined := errors.AsType[*expr.UndefinedError](err)
			switch {
			case err == nil || b.withoutClaims || undefined && !c.Strict:
			case c.Strict:
				fatal = cmp.Or(fatal, f.fault(id, err))
			case !failed[f.pos]:
				failed[f.pos] = true
				b.warn(f.fault(id, err).Error())
			}
			return err == nil
		}
		if err := cmp.Or(b.constructHost(c, b.hosts[id], ok), fatal); err != nil {
			return err
		}
	}
	return nil
}

func (f formula) fault(id string, err error) error {
	return f.pos.Errorf("%s fails for %s: %w; correct the expression, or use the default filter", f.name, id, err)
}

func (b *builder) constructHost(c *constructed, h *Host, ok func(formula, error) bool) error {
	in := b.groupsOf(h.ID)
	vars, err := b.varsOf(h, in, c.UseVarsPlugins)
	if err != nil {
		return err
	}
	for _, f := range c.formulas() {
		if err := f.lockedFor(vars); err != nil {
			return err
		}
	}
	withMarks := vars
	vars, composed := (&Host{Name: h.Name, Groups: in}).withBuiltins(unmarked(vars)), map[string]any{}
	for _, f := range c.variables {
		if value, err := f.Composed(vars); ok(f, err) {
			composed[f.name] = value
		}
	}
	maps.Copy(vars, composed)
	for name, value := range composed {
		composed[name] = b.markComposed(value, h, withMarks)
	}
	b.hostVars[h.ID] = append(b.hostVars[h.ID], composed)
	for _, f := range c.conditions {
		member, err := f.True(vars, false)
		if ok(f, err) && member {
			b.joinConstructed(h.ID, f.name, f.pos)
		}
	}
	for _, k := range c.KeyedGroups {
		value, err := k.formula.Value(vars)
		if !ok(k.formula, err) {
			continue
		}
		parent := ansibleName(b.parentGroup(h, vars, k.ParentGroup))
		for _, name := range k.names(value, c.LeadingSeparator) {
			if b.joinConstructed(h.ID, name, k.formula.pos) && parent != "" && parent != ansibleName(name) {
				b.define(parent)
				if err := b.graph.AddChild(parent, ansibleName(name), k.formula.pos.String()); err != nil {
					return k.formula.pos.Errorf("%w", err)
				}
			}
		}
	}
	return nil
}

// joinConstructed puts a host in a group, which also answers to the name as written.
func (b *builder) joinConstructed(id, name string, pos textfile.Pos) bool {
	safe := ansibleName(name)
	if safe == "" || isReserved(safe) {
		return false
	}
	b.define(safe)
	b.graph.Join(id, safe, pos.String())
	if name != safe && groups.CheckName(name) == nil && !isReserved(name) {
		b.reserve(name)
		b.graph.Join(id, name, pos.String())
	}
	return true
}

// names returns the groups for one value of the key.
func (k keyedGroup) names(value any, leadingSeparator bool) []string {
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

func (b *builder) guardCondition(f formula) error {
	if len(b.locked) > 0 {
		return errLocked(f, b.locked[0])
	}
	ids, err := f.disabled(b.graph, b.hosts, b.warn)
	b.noteDisableRule(f.pos, f.name, f.text, ids)
	b.joinLate(f.pos, ansibleName(f.name), ids...)
	if b.withoutClaims {
		return nil
	}
	return err
}

func errLocked(f formula, file lockedFile) error {
	return f.pos.Errorf("the condition of group %s may depend on %s, which is encrypted with %s; %s", f.name, file.name, file.tool, file.remedy)
}

// disabled returns the hosts for which a condition that disables holds, with
// or without regard to letter case, given all of their variables.
func (f formula) disabled(g *groups.Graph, hosts map[string]*Host, warn func(string)) ([]string, error) {
	var ids []string
	for _, id := range g.Members(groups.All) {
		h := hosts[id]
		if f.skips(h) {
			continue
		}
		if err := f.lockedFor(h.marked); err != nil {
			return nil, err
		}
		vars := h.withBuiltins(maps.Clone(h.Vars))
		exact, err := f.True(vars, false)
		_, undefined := errors.AsType[*expr.UndefinedError](err)
		if err != nil && !undefined {
			return nil, f.fault(id, err)
		}
		folded, _ := f.True(vars, true)
		if exact || folded {
			ids = append(ids, id)
		}
	}
	if ids == nil {
		warn(fmt.Sprintf("%s: the condition of group %s matches no host; correct or remove it", f.pos, f.name))
	}
	return ids, nil
}
