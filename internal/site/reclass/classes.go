package reclass

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/internal/text/suggest"
	"bridge/internal/text/textfile"
)

// A lineage collects the files of one node in merge order.
type lineage struct {
	*Inventory
	node  *Node
	files []*file

	merged, listed map[string]bool // classes, by resolved name and as written
	chain          []link          // the classes being included, outermost first
	settled        int             // the number of files that came before the outermost class in chain
}

// A link is a class that is being included. Errors use its name as written, since
// the resolved name may hold the value of a parameter.
type link struct{ name, written string }

// lineage puts a node's files in order: the mapped classes, the propagated
// pillar, the automatic parameters, the listed classes, and the node itself.
func (inv *Inventory) lineage(name string, propagated map[string]any) (*lineage, error) {
	src := inv.nodes[name]
	own, err := src.load()
	if err != nil {
		return nil, err
	}
	l := &lineage{
		Inventory: inv, merged: map[string]bool{}, listed: map[string]bool{},
		node: &Node{Name: name, Environment: cmp.Or(own.environment, inv.opts.Environment)},
	}
	mapped, err := inv.mapped(name, src)
	if err != nil {
		return nil, err
	}
	applications, err := l.add(&file{classes: mapped}, 0, nil)
	if err != nil {
		return nil, err
	}
	if len(propagated) > 0 {
		pillar, err := data(textfile.Pos{File: "the propagated pillar"}, propagated)
		if err != nil {
			return nil, err
		}
		l.files = append(l.files, &file{parameters: pillar})
	}
	l.addAutomatic(own, textfile.Pos{File: src.path})
	l.node.Applications, err = l.add(own, 0, applications)
	return l, err
}

func (l *lineage) addAutomatic(own *file, pos textfile.Pos) {
	mapping := func(entries ...entry) *item { return container(mapKind, pos, entries) }
	text := func(key, value string) entry { return entry{key: key, item: scalar(pos, value)} }
	if !l.opts.NoAutomatic {
		short, _, _ := strings.Cut(l.node.Name, ".")
		l.files = append(l.files, &file{parameters: mapping(entry{key: "_reclass_", item: mapping(
			entry{key: "name", item: mapping(text("full", l.node.Name), text("short", short))},
			text("environment", l.node.Environment),
		)})})
	}
	if l.opts.EarlyKey != "" {
		early := entry{key: l.opts.EarlyKey, item: mapping()}
		if own.parameters != nil {
			if i := slices.IndexFunc(own.parameters.entries, func(e entry) bool { return e.key == early.key }); i >= 0 {
				early.item = own.parameters.entries[i].item
			}
		}
		l.files = append(l.files, &file{parameters: mapping(early)})
	}
}

// add appends the classes that f lists, each after the classes that it lists in turn, and
// then f itself. first is the index in l.files at which the classes of f begin.
//
// It returns applications with those of f and of its classes added. Each class starts
// from an empty list, so ~name removes only an application that its own file inherits.
func (l *lineage) add(f *file, first int, applications []string) ([]string, error) {
	for _, inc := range f.classes {
		if len(l.chain) == 0 {
			l.settled = len(l.files)
		}
		name, err := l.resolve(inc, first)
		if err != nil {
			return nil, err
		}
		inherited, err := l.include(inc, name)
		if err != nil {
			return nil, err
		}
		applications = appendNew(applications, inherited)
	}
	for _, inc := range f.classes {
		if !l.listed[inc.name] {
			l.listed[inc.name], l.node.Classes = true, append(l.node.Classes, inc.name)
		}
	}
	for _, application := range f.applications {
		if name, negated := strings.CutPrefix(application, "~"); negated {
			applications = slices.DeleteFunc(applications, func(a string) bool { return a == name })
		} else {
			applications = appendNew(applications, []string{name})
		}
	}
	l.files, l.node.Warnings = append(l.files, f), append(l.node.Warnings, f.warnings...)
	return applications, nil
}

func appendNew(list, more []string) []string {
	for _, name := range more {
		if !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}

// resolve fills in the references in the name of a class. They see the node's classes
// that are complete, and the earlier classes of the file that lists this one.
func (l *lineage) resolve(inc include, first int) (string, error) {
	if inc.template == nil {
		return inc.name, nil
	}
	s := l.newScope(slices.Concat(l.files[:min(l.settled, first)], l.files[first:]))
	name, err := s.expand(&cell{key: "classes", layers: []entry{{item: &item{pos: inc.pos}}}}, inc.pos, inc.template)
	if err != nil {
		return "", fmt.Errorf("%w (a class name sees only the classes before it)", err)
	}
	return name, nil
}

// include adds a class unless the node has it, and returns its applications.
func (l *lineage) include(inc include, name string) ([]string, error) {
	if l.merged[name] {
		return nil, nil
	}
	if i := slices.IndexFunc(l.chain, func(c link) bool { return c.name == name }); i >= 0 {
		var loop strings.Builder
		for _, c := range l.chain[i:] {
			loop.WriteString(c.written + " -> ")
		}
		return nil, inc.pos.Errorf("classes form a loop, %s%s; remove one of these entries", &loop, inc.name)
	}
	if len(l.chain) == maxNesting {
		return nil, inc.pos.Errorf("classes nest deeper than the limit of %d levels; flatten them", maxNesting)
	}
	src := l.classes[name]
	if src == nil {
		return nil, l.missing(inc, name)
	}
	f, err := src.load()
	if err != nil {
		return nil, err
	}
	l.chain = append(l.chain, link{name, inc.name})
	applications, err := l.add(f, len(l.files), nil)
	l.chain, l.merged[name] = l.chain[:len(l.chain)-1], true
	return applications, err
}

// missing returns the error for a class without a file, or nil if it is optional.
func (l *lineage) missing(inc include, name string) error {
	for _, regex := range l.optional {
		if optional, _ := regex.MatchString(name); !optional { // a regex that times out does not match
			continue
		}
		if !l.opts.QuietOptional {
			l.node.Warnings = append(l.node.Warnings, fmt.Sprintf("%s: class %s has no file, and is skipped", inc.pos, inc.name))
		}
		return nil
	}
	remedy := "add it, or check the parameters in its name"
	if inc.template == nil {
		remedy = suggest.Or(name, slices.Sorted(maps.Keys(l.classes)), "add "+strings.ReplaceAll(name, ".", "/")+".yml there")
	}
	return inc.pos.Errorf("class %s has no file under %s; %s", inc.name, l.opts.ClassesDir, remedy)
}
