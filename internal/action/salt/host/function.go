package host

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/yaml11"
	"bridge/playbooks"
	"bridge/runner"
)

var (
	functionName = regexp.MustCompile(`^\w+\.\w+$`)
	grainsWriter = regexp.MustCompile(`^grains\.(set|del|append|remove)`)
	// bastionKeyword matches the arguments that decide what the bastion sends.
	bastionKeyword = regexp.MustCompile(`(?s)^(pillar|pillar_enc|saltenv|pillarenv|test|mock)=([^=].*)?$`)

	// testable are the state functions that honour test=True. Those in notTestable
	// apply states too, but cannot do a dry run.
	testable    = []string{"state.apply", "state.highstate", "state.sls", "state.sls_id", "state.single", "state.top", "state.high", "state.test"}
	notTestable = []string{"state.template", "state.template_str", "state.pkg"}
)

// A Function is one of Salt's execution functions, with its arguments.
type Function struct {
	Name  string
	Args  []any
	Typed bool // the Args are as an operator typed them

	// The bastion has to act on some arguments itself. NewFunction puts those here.
	Options  playbooks.Salt // saltenv and pillarenv
	Override *pydata.Map    // a state function's pillar
	Dry      bool           // it was given test=True
	// TestGiven is set by test=False too, which overrides a host's own test setting.
	TestGiven bool

	Reports    bool // its host sends its grains and updates its mine
	Quiet      bool // its answer is not logged
	FalseFails bool // the answer False fails the host, as in salt.function
	// Answered, if set, is given each host's answer. It is called concurrently.
	Answered func(hostID string, answer any)
}

// NewFunction checks a call of a function, and takes out the arguments that the bastion
// acts on. Those may be among kwargs, or among args in the form key=value.
func NewFunction(name string, args []any, kwargs *pydata.Map) (*Function, error) {
	if !functionName.MatchString(name) {
		return nil, fmt.Errorf("%q is not the name of a Salt function; write MODULE.FUNCTION, such as test.ping", name)
	}
	if name == "state.orchestrate" {
		return nil, errors.New("state.orchestrate would run every step on each host; run the file from a play with orchestrate: {sls: NAME}")
	}
	f := &Function{Name: name, Dry: name == "state.test", Reports: strings.HasPrefix(name, "grains.") || strings.HasPrefix(name, "saltutil.")}
	for _, arg := range args {
		word, _ := arg.(string)
		taken := false
		if parts := bastionKeyword.FindStringSubmatch(word); parts != nil {
			value, err := yaml11.Parse(parts[1], []byte(parts[2]))
			if err != nil && f.AppliesStates() {
				return nil, fmt.Errorf("%s= is not valid YAML; write it as in pillar='{version: 1.2.3}'", parts[1])
			} else if err == nil {
				if taken, err = f.take(parts[1], pydata.FromYAML(value)); err != nil {
					return nil, err
				}
			}
		}
		if !taken {
			f.Args = append(f.Args, arg)
		}
	}
	rest := &pydata.Map{}
	for key, value := range kwargs.All {
		if taken, err := f.take(key, value); err != nil {
			return nil, err
		} else if !taken {
			rest.Set(key, value)
		}
	}
	if len(rest.Keys()) > 0 {
		rest.Set("__kwarg__", true)
		f.Args = append(f.Args, rest)
	}
	return f, nil
}

// take notes a keyword argument that matters to the bastion. It returns true if
// the argument must be left out of the function's own.
func (f *Function) take(key string, value any) (bool, error) {
	switch {
	case key == "saltenv":
		f.Options.Saltenv = pydata.Text(value)
		return f.AppliesStates(), nil
	case key == "pillarenv":
		f.Options.Pillarenv = pydata.Text(value)
		return f.AppliesStates(), nil
	case !f.AppliesStates():
		return false, nil
	case key == "pillar_enc":
		return false, errors.New("hosts cannot decrypt pillar_enc; give the value through the secrets folder")
	case key == "pillar":
		f.Override, _ = value.(*pydata.Map)
		if f.Override == nil {
			return false, errors.New("pillar is not a mapping; write it as in pillar='{version: 1.2.3}'")
		}
		return true, nil
	case key != "test" && key != "mock":
		return false, nil
	}
	dry, ok := value.(bool)
	if !ok {
		return false, fmt.Errorf("%s is neither True nor False; write one of those", key)
	} else if dry && !slices.Contains(testable, f.Name) {
		return false, fmt.Errorf("%s would change the host in spite of this %s; give %[2]s=True to state.apply", f.Name, key)
	}
	f.Dry, f.TestGiven = f.Dry || dry, f.TestGiven || key == "test"
	return key == "test", nil
}

// AppliesStates reports whether the function applies states, and returns their results.
func (f *Function) AppliesStates() bool {
	return slices.Contains(testable, f.Name) || slices.Contains(notTestable, f.Name)
}

// RunsAlone reports whether the function must not run beside another state run.
func (f *Function) RunsAlone() bool {
	return f.AppliesStates() || f.Name == "state.low" || f.Name == "state.run_request"
}

// RunsInDryRun reports whether the function can be trusted to change nothing.
func (f *Function) RunsInDryRun() bool {
	return slices.Contains(testable, f.Name) || strings.HasPrefix(f.Name, "state.show_")
}

// States returns the states that the function is given, or none for a highstate.
func (f *Function) States() []string {
	if f.Name != "state.apply" && f.Name != "state.sls" && f.Name != "state.test" {
		return nil
	}
	for _, arg := range f.Args {
		if pairs, ok := arg.(*pydata.Map); ok {
			arg = pairs.Get("mods")
		}
		names := strings.TrimPrefix(pydata.Text(arg), "mods=")
		if names != "" && !strings.Contains(names, "=") {
			return SplitNames(names)
		}
	}
	return nil
}

// Judge reads and logs the result of a function that applies no states.
func (f *Function) Judge(hostID string, o *Outcome, log io.Writer) runner.Result {
	answer, err := pydata.ParseJSON(o.Local)
	if err != nil {
		return runner.Result{Status: runner.Failed, Reason: o.WhyNoResult(), Failed: 1}
	}
	if f.Answered != nil {
		f.Answered(hostID, answer)
	}
	if !f.Quiet {
		var shown strings.Builder
		writeValue(&shown, "", f.Name, pydata.Plain(answer), true)
		_, _ = io.WriteString(log, shown.String())
	}
	switch {
	case o.code != 0:
		return runner.Result{Status: runner.Failed, Reason: fmt.Sprintf("%s ended with the code %d", f.Name, o.code), Failed: 1}
	case f.FalseFails && answer == false:
		return runner.Result{Status: runner.Failed, Reason: f.Name + " returned False", Failed: 1}
	}
	return runner.Result{Status: runner.Unchanged}
}

// WritesGrains reports whether the function changes a host's grains.
func (f *Function) WritesGrains() bool { return grainsWriter.MatchString(f.Name) }

// SplitNames splits the names of states at commas, spaces and line breaks.
func SplitNames(names string) []string {
	return strings.FieldsFunc(names, func(c rune) bool { return strings.ContainsRune(", \n", c) })
}
