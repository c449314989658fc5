package salt

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/text/yaml11"
	"bridge/playbooks"
	"bridge/runner"
)

var (
	functionName = regexp.MustCompile(`^\w+\.\w+$`)
	// grainsWriter matches the functions that change a host's grains.
	grainsWriter = regexp.MustCompile(`^grains\.(set|del|append|remove)`)
	// bastionKeyword matches the arguments that decide what the bastion sends.
	bastionKeyword = regexp.MustCompile(`(?s)^(pillar|pillar_enc|saltenv|pillarenv|test|mock)=([^=].*)?$`)

	// testable are the state functions that honour test=True. Those in notTestable
	// apply states too, but cannot do a dry run.
	testable    = []string{"state.apply", "state.highstate", "state.sls", "state.sls_id", "state.single", "state.top", "state.high", "state.test"}
	notTestable = []string{"state.template", "state.template_str", "state.pkg"}
)

// A function is one of Salt's execution functions, with its arguments.
type function struct {
	name  string
	args  []any
	typed bool // the args are as an operator typed them

	options  playbooks.Salt // its environments
	override *pydata.Map    // a state function's pillar
	dry      bool           // it was given test=True
	// testGiven is set by test=False too, which overrides a host's own test setting.
	testGiven bool

	reports    bool // its host sends its grains and updates its mine
	falseFails bool // the answer False fails the host, as in salt.function
	answered   func(host string, answer any)
}

// reportOnly is the function of a step in which hosts only report.
var reportOnly = &function{name: "test.true", reports: true}

func newFunction(name string, args []any, kwargs *pydata.Map) (*function, error) {
	if !functionName.MatchString(name) {
		return nil, fmt.Errorf("%q is not the name of a Salt function; write MODULE.FUNCTION, such as test.ping", name)
	}
	if name == "state.orchestrate" {
		return nil, errors.New("state.orchestrate would run every step on each host; run the file from a play with orchestrate: {sls: NAME}")
	}
	f := &function{name: name, dry: name == "state.test", reports: strings.HasPrefix(name, "grains.") || strings.HasPrefix(name, "saltutil.")}
	for _, arg := range args {
		word, _ := arg.(string)
		taken := false
		if parts := bastionKeyword.FindStringSubmatch(word); parts != nil {
			value, err := yaml11.Parse(parts[1], []byte(parts[2]))
			if err != nil && f.appliesStates() {
				return nil, fmt.Errorf("%s= is not valid YAML; write it as in pillar='{version: 1.2.3}'", parts[1])
			} else if err == nil {
				if taken, err = f.take(parts[1], pydata.FromYAML(value)); err != nil {
					return nil, err
				}
			}
		}
		if !taken {
			f.args = append(f.args, arg)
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
		f.args = append(f.args, rest)
	}
	return f, nil
}

// take notes a keyword argument that matters to the bastion. It returns true if
// the argument must be left out of the function's own.
func (f *function) take(key string, value any) (bool, error) {
	switch {
	case key == "saltenv":
		f.options.Saltenv = pydata.Text(value)
		return f.appliesStates(), nil
	case key == "pillarenv":
		f.options.Pillarenv = pydata.Text(value)
		return f.appliesStates(), nil
	case !f.appliesStates():
		return false, nil
	case key == "pillar_enc":
		return false, errors.New("hosts cannot decrypt pillar_enc; give the value through the secrets folder")
	case key == "pillar":
		f.override, _ = value.(*pydata.Map)
		if f.override == nil {
			return false, errors.New("pillar is not a mapping; write it as in pillar='{version: 1.2.3}'")
		}
		return true, nil
	case key != "test" && key != "mock":
		return false, nil
	}
	dry, ok := value.(bool)
	if !ok {
		return false, fmt.Errorf("%s is neither True nor False; write one of those", key)
	} else if dry && !slices.Contains(testable, f.name) {
		return false, fmt.Errorf("%s would change the host in spite of this %s; give %[2]s=True to state.apply", f.name, key)
	}
	f.dry, f.testGiven = f.dry || dry, f.testGiven || key == "test"
	return key == "test", nil
}

// appliesStates reports whether the function's result is that of states. It is
// so for a play's own state.apply, for which f is nil.
func (f *function) appliesStates() bool {
	return f == nil || slices.Contains(testable, f.name) || slices.Contains(notTestable, f.name)
}

// runsAlone reports whether the function must not run beside another state run.
func (f *function) runsAlone() bool {
	return f.appliesStates() || f.name == "state.low" || f.name == "state.run_request"
}

// runsInDryRun reports whether the function can be trusted to change nothing.
func (f *function) runsInDryRun() bool {
	return f == nil || slices.Contains(testable, f.name) || strings.HasPrefix(f.name, "state.show_")
}

// names returns the states that the function is given, or none for a highstate.
func (f *function) names() []string {
	if f.name != "state.apply" && f.name != "state.sls" && f.name != "state.test" {
		return nil
	}
	for _, arg := range f.args {
		if pairs, ok := arg.(*pydata.Map); ok {
			arg = pairs.Get("mods")
		}
		names := strings.TrimPrefix(pydata.Text(arg), "mods=")
		if names != "" && !strings.Contains(names, "=") {
			return splitNames(names)
		}
	}
	return nil
}

// judge reads the result of a function that applies no states.
func (f *function) judge(host string, o *outcome, log io.Writer) runner.Result {
	answer, err := pydata.ParseJSON(o.Local)
	if err != nil {
		return runner.Result{Status: runner.Failed, Reason: o.whyNoResult(), Failed: 1}
	}
	if f.answered != nil {
		f.answered(host, answer)
	}
	if f != reportOnly {
		var shown strings.Builder
		writeValue(&shown, "", f.name, pydata.Plain(answer), true)
		_, _ = io.WriteString(log, shown.String())
	}
	switch {
	case o.code != 0:
		return runner.Result{Status: runner.Failed, Reason: fmt.Sprintf("%s ended with the code %d", f.name, o.code), Failed: 1}
	case f.falseFails && answer == false:
		return runner.Result{Status: runner.Failed, Reason: f.name + " returned False", Failed: 1}
	}
	return runner.Result{Status: runner.Unchanged}
}
