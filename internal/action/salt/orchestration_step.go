package salt

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"bridge/internal/action/salt/pydata"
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
	override *pydata.Map
	function *function // nil for salt.state
	alias    string    // its name argument, by which it can be required too
}

// stepArguments are all that a step may have, by its function.
var stepArguments = map[string][]string{
	"salt.state":    {"name", "tgt", "tgt_type", "batch", "require", "sls", "highstate", "pillar", "saltenv", "pillarenv", "expect_minions"},
	"salt.function": {"name", "tgt", "tgt_type", "batch", "require", "arg", "kwarg"},
}

// declaration returns the function and the arguments of a state, in either of
// the ways that Salt lets it be written.
func declaration(body any) (name string, arguments *pydata.Map, _ error) {
	states, ok := body.(*pydata.Map)
	if !ok {
		return pydata.Text(body), nil, nil
	} else if len(states.Keys()) != 1 {
		return "", nil, fmt.Errorf("it has %d functions (%s); give each step an ID of its own", len(states.Keys()), strings.Join(states.Keys(), ", "))
	}
	name, arguments = states.Keys()[0], &pydata.Map{}
	items, _ := states.Get(name).([]any)
	for _, item := range items {
		if pairs, ok := item.(*pydata.Map); ok {
			arguments = pydata.Merge(arguments, pairs)
		} else {
			name += "." + pydata.Text(item)
		}
	}
	return name, arguments, nil
}

func (r *fileReader) readStep(step *fileStep, body any) error {
	if step.Name == "extend" || step.Name == "exclude" {
		return errors.New("bridge does not support this in an orchestration file; change the steps themselves")
	}
	kind, arguments, err := declaration(body)
	if err != nil {
		return err
	}
	allowed, known := stepArguments[kind]
	if !known {
		return fmt.Errorf("bridge runs only salt.state and salt.function here, not %s; do its work in another play, on localhost if it is for the master", kind)
	}
	for key := range arguments.All {
		if !slices.Contains(allowed, key) {
			return fmt.Errorf("bridge does not support %s's %s; %s", kind, key, suggest.Or(key, allowed, "remove it, and keep to "+strings.Join(allowed, ", ")))
		}
	}
	if arguments.Get("tgt") == nil {
		return errors.New("it has no tgt; add one")
	}
	step.tgt, step.alias = strings.ReplaceAll(pydata.Text(arguments.Get("tgt")), "\n", ","), pydata.Text(arguments.Get("name"))
	if step.target, err = r.parse(arguments.Get("tgt"), pydata.Text(arguments.Get("tgt_type"))); err != nil {
		return fmt.Errorf("tgt: %w", err)
	}
	if batch := arguments.Get("batch"); batch != nil {
		if step.Batch, err = readBatch(batch); err != nil {
			return err
		}
	}
	if step.Requires, err = requiredSteps(arguments.Get("require")); err != nil {
		return err
	}
	if kind == "salt.state" {
		return step.readState(arguments)
	}
	return step.readFunction(arguments)
}

func (s *fileStep) readState(arguments *pydata.Map) error {
	s.optional = arguments.Get("expect_minions") == false
	s.options.Saltenv, s.options.Pillarenv = pydata.Text(arguments.Get("saltenv")), pydata.Text(arguments.Get("pillarenv"))
	s.override = arguments.Child("pillar")
	if s.override == nil && arguments.Get("pillar") != nil {
		return errors.New("pillar is not a mapping; write key: value lines under it")
	}
	highstate := arguments.Get("highstate")
	if highstate != nil && highstate != false {
		return nil
	}
	s.options.States = splitNames(pydata.Text(arguments.Get("sls")))
	if len(s.options.States) == 0 {
		return errors.New("it has nothing to apply; add sls, or highstate: true")
	}
	return nil
}

// splitNames splits names at commas and line breaks.
func splitNames(names string) []string {
	return strings.FieldsFunc(names, func(c rune) bool { return strings.ContainsRune(", \n", c) })
}

func (s *fileStep) readFunction(arguments *pydata.Map) (err error) {
	name := s.alias
	if name == "" {
		name = s.Name
	}
	var args []any
	switch arg := arguments.Get("arg").(type) {
	case nil:
	case []any:
		args = arg
	case string:
		args = pydata.Strings(strings.Fields(arg))
	default:
		return errors.New("arg is not a list; write - VALUE lines under it")
	}
	kwargs := arguments.Child("kwarg")
	if kwargs == nil && arguments.Get("kwarg") != nil {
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
