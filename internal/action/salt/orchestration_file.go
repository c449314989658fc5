package salt

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/internal/action/salt/target"
	"bridge/internal/suggest"
	"bridge/playbooks"
)

// A fileStep is a salt.state or a salt.function of an orchestration file. Its
// Name is the state's ID, and its Priority its place in the file.
type fileStep struct {
	Step
	tgt      string
	target   *target.Target
	optional bool // it passes if it matches no host

	options  playbooks.Salt
	override *Map
	function *function // nil for salt.state
	alias    string    // its name argument, by which it can be required too
}

// stepArguments are all that a step may have, by its function.
var stepArguments = map[string][]string{
	"salt.state":    {"name", "tgt", "tgt_type", "batch", "require", "sls", "highstate", "pillar", "saltenv", "pillarenv", "expect_minions"},
	"salt.function": {"name", "tgt", "tgt_type", "batch", "require", "arg", "kwarg"},
}

// An slsFile is a rendered orchestration file.
type slsFile struct {
	path   string // as the operator knows it
	text   string // before it was rendered
	data   *Map
	isInit bool
}

// place gives the line where a key is written, unless Jinja made it.
func (f slsFile) place(key string) string {
	number := 0
	for line := range strings.Lines(f.text) {
		number++
		if rest, found := strings.CutPrefix(strings.TrimLeft(line, ` "'`), key); found && strings.HasPrefix(strings.TrimLeft(rest, ` "'`), ":") {
			return fmt.Sprintf("%s:%d", f.path, number)
		}
	}
	return f.path
}

// A fileReader collects the steps of an orchestration file and of its includes.
type fileReader struct {
	render func(sls string) (slsFile, error)
	parse  func(tgt any, kind string) (*target.Target, error)
	read   map[string]bool
	steps  map[string]*fileStep
}

// plan returns the steps in the order in which Salt would run them.
func (r *fileReader) plan(sls string) ([]*fileStep, error) {
	r.read, r.steps = map[string]bool{}, map[string]*fileStep{}
	if err := r.readFile(sls); err != nil {
		return nil, err
	}
	plain := map[string]Step{}
	for _, id := range slices.Sorted(maps.Keys(r.steps)) {
		step := r.steps[id]
		if err := r.resolve(step); err != nil {
			return nil, err
		}
		plain[id] = step.Step
	}
	if _, err := order(plain); err != nil { // it names a cycle
		return nil, err
	}
	return r.sorted(), nil
}

// sorted orders the steps as Salt 3008 does. Of those whose requirements have
// run, the next is the first in the file, where a step stands in the place of
// the first one that requires it.
func (r *fileReader) sorted() (plan []*fileStep) {
	place := map[string]float64{}
	for id, step := range r.steps {
		place[id] = step.Priority
	}
	for _, step := range r.steps {
		for _, id := range step.Requires {
			place[id] = min(place[id], step.Priority)
		}
	}
	waiting := slices.SortedFunc(maps.Values(r.steps), func(a, b *fileStep) int {
		return cmp.Or(cmp.Compare(place[a.Name], place[b.Name]), cmp.Compare(a.Priority, b.Priority))
	})
	done := map[string]bool{}
	for len(waiting) > 0 {
		i := slices.IndexFunc(waiting, func(step *fileStep) bool {
			return !slices.ContainsFunc(step.Requires, func(id string) bool { return !done[id] })
		})
		plan, done[waiting[i].Name] = append(plan, waiting[i]), true
		waiting = slices.Delete(waiting, i, i+1)
	}
	return plan
}

// resolve turns what a step requires into IDs.
func (r *fileReader) resolve(step *fileStep) error {
	var ids []string
	known := slices.Sorted(maps.Keys(r.steps))
	for _, name := range step.Requires {
		found := slices.DeleteFunc(slices.Clone(known), func(id string) bool { return id != name && r.steps[id].alias != name })
		if len(found) == 0 {
			return fmt.Errorf("%s: %s requires %s, which is not a step; %s", step.file, step.Name, name, suggest.OneOf(name, known))
		}
		ids = append(ids, found...)
	}
	step.Requires = ids
	return nil
}

func (r *fileReader) readFile(sls string) error {
	if r.read[sls] {
		return nil
	}
	r.read[sls] = true
	file, err := r.render(sls)
	if err != nil {
		return err
	}
	includes, isList := file.data.get("include").([]any)
	if !isList && file.data.get("include") != nil {
		return fmt.Errorf("%s: include is not a list; write - NAME under it", file.place("include"))
	}
	for _, include := range includes {
		name, isText := include.(string)
		if !isText {
			return fmt.Errorf("%s: bridge includes only plain names here; write - NAME", file.place("include"))
		}
		if err := r.readFile(includedName(sls, file.isInit, name)); err != nil {
			return err
		}
	}
	for id, body := range file.data.all {
		if id == "include" {
			continue
		}
		id = strings.TrimPrefix(id, tag)
		step := &fileStep{Step: Step{Name: id, Priority: float64(len(r.steps)), file: file.place(id)}}
		if other := r.steps[id]; other != nil {
			return fmt.Errorf("%s: the ID %s is also in %s; rename one", step.file, id, other.file)
		}
		if err := r.readStep(step, body); err != nil {
			return fmt.Errorf("%s: %s: %w", step.file, id, err)
		}
		r.steps[id] = step
	}
	return nil
}

// includedName resolves a name that starts with dots.
func includedName(from string, isInit bool, name string) string {
	rest := strings.TrimLeft(name, ".")
	if rest == name {
		return name
	}
	parts := strings.Split(from, ".")
	if isInit {
		parts = append(parts, "init")
	}
	kept := max(0, len(parts)-(len(name)-len(rest)))
	return strings.Join(append(parts[:kept], rest), ".")
}

// declaration returns the function and the arguments of a state, in either of
// the ways that Salt lets it be written.
func declaration(body any) (name string, arguments *Map, _ error) {
	states, ok := body.(*Map)
	if !ok {
		return text(body), nil, nil
	} else if len(states.keys) != 1 {
		return "", nil, fmt.Errorf("it has %d functions (%s); give each step an ID of its own", len(states.keys), strings.Join(states.keys, ", "))
	}
	name, arguments = states.keys[0], &Map{}
	items, _ := states.get(name).([]any)
	for _, item := range items {
		if pairs, ok := item.(*Map); ok {
			arguments = merge(arguments, pairs)
		} else {
			name += "." + text(item)
		}
	}
	return name, arguments, nil
}

func (r *fileReader) readStep(step *fileStep, body any) error {
	if step.Name == "extend" || step.Name == "exclude" {
		return errors.New("bridge does not have this in an orchestration file; change the steps themselves")
	}
	kind, arguments, err := declaration(body)
	if err != nil {
		return err
	}
	allowed, known := stepArguments[kind]
	if !known {
		return fmt.Errorf("bridge runs only salt.state and salt.function here, not %s; do its work in another play, on localhost if it is for the master", kind)
	}
	for key := range arguments.all {
		if !slices.Contains(allowed, key) {
			return fmt.Errorf("bridge does not have %s's %s; %s", kind, key, suggest.Or(key, allowed, "remove it, and keep to "+strings.Join(allowed, ", ")))
		}
	}
	if arguments.get("tgt") == nil {
		return errors.New("it has no tgt; add one")
	}
	step.tgt, step.alias = strings.ReplaceAll(text(arguments.get("tgt")), "\n", ","), text(arguments.get("name"))
	if step.target, err = r.parse(arguments.get("tgt"), text(arguments.get("tgt_type"))); err != nil {
		return fmt.Errorf("tgt: %w", err)
	}
	if batch := arguments.get("batch"); batch != nil {
		step.Batch = make([]playbooks.Batch, 1)
		if err := step.Batch[0].UnmarshalText([]byte(text(batch))); err != nil {
			return err
		}
	}
	if step.Requires, err = requiredSteps(arguments.get("require")); err != nil {
		return err
	}
	if kind == "salt.state" {
		return step.readState(arguments)
	}
	return step.readFunction(arguments)
}

// requiredSteps returns the names in a require.
func requiredSteps(value any) (names []string, err error) {
	eachText("salt", value, func(kind, name string) {
		names = append(names, name)
		if kind != "salt" && kind != "id" {
			err = fmt.Errorf("it requires a %s state; require only steps, as in - salt: %s", kind, name)
		}
	})
	return names, err
}

func (s *fileStep) readState(arguments *Map) error {
	s.optional = arguments.get("expect_minions") == false
	s.options.Saltenv, s.options.Pillarenv = text(arguments.get("saltenv")), text(arguments.get("pillarenv"))
	s.override = arguments.child("pillar")
	if s.override == nil && arguments.get("pillar") != nil {
		return errors.New("pillar is not a mapping; write key: value lines under it")
	}
	if highstate := arguments.get("highstate"); highstate != nil && highstate != false {
		return nil
	}
	s.options.States = splitNames(text(arguments.get("sls")))
	if len(s.options.States) == 0 {
		return errors.New("it has nothing to apply; add sls, or highstate: true")
	}
	return nil
}

// splitNames splits names at commas and line breaks.
func splitNames(names string) []string {
	return strings.FieldsFunc(names, func(c rune) bool { return strings.ContainsRune(", \n", c) })
}

func (s *fileStep) readFunction(arguments *Map) (err error) {
	name := s.alias
	if name == "" {
		name = s.Name
	}
	var args []any
	switch arg := arguments.get("arg").(type) {
	case nil:
	case []any:
		args = arg
	case string:
		args = mapList(strings.Fields(arg), func(word string) any { return word })
	default:
		return errors.New("arg is not a list; write - VALUE lines under it")
	}
	kwargs := arguments.child("kwarg")
	if kwargs == nil && arguments.get("kwarg") != nil {
		return errors.New("kwarg is not a mapping; write key: value lines under it")
	}
	s.function, err = newFunction(name, args, kwargs)
	if err == nil {
		s.function.falseFails = true
		s.options, s.override = s.function.options, s.function.override
	}
	return err
}

// String describes the step, as a line of a plan.
func (s *fileStep) String() string {
	details := []string{"highstate"}
	if s.function != nil {
		details[0] = s.function.name
	} else if s.options.States != nil {
		details[0] = strings.Join(s.options.States, " and ")
	}
	details[0] += " on " + s.tgt
	return fmt.Sprintf("%s (%s)", s.Name, strings.Join(append(details, s.limits()...), ", "))
}
