package host

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/action/salt/pydata"
	"bridge/runner"
)

var (
	disabledSLS = regexp.MustCompile(`^The state file "[^"]*" is currently disabled`)
	// excerpt is where an error starts to quote the rendered file.
	excerpt = regexp.MustCompile(`(?s)\n---\n.*`)
)

// noStates is the key of the state that Salt makes up when it finds none.
const noStates = "no_|-states_|-states_|-None"

const noTopMatch = "no top file matches this host; write a top.sls in a file root that does, or with reclass give its node applications"

// A state is Salt's result for one state.
type state struct {
	Result  *bool   `json:"result"` // nil if it would change
	Comment any     `json:"comment"`
	Changes any     `json:"changes"`
	SLS     string  `json:"__sls__"`
	Order   float64 `json:"__run_num__"`
	// Corrective is added by utils/bridge_drift.py.
	Corrective bool `json:"__corrective__"`
	// Values is Changes with the old values too. utils/bridge_values.py adds it to some states.
	Values map[string]any `json:"__values__"`

	name   string // such as file.managed[motd]
	target string // its name argument, if that is not its ID
	status runner.Status
}

// failedRequisite starts the comment of a state that Salt did not try.
const failedRequisite = "One or more requisite failed"

// A Verdict is the result of a call that applies states.
type Verdict struct {
	runner.Result
	Compiled bool     // Salt got as far as running states
	SLS      []string // the files that those states came from, sorted
}

// Judge reads the outcome of a call that applies states, and logs each state. The call must have a Pillar.
func (c Call) Judge(o *Outcome, log io.Writer) Verdict {
	result, states := judge(o, c.Dry || o.Held != "")
	if o.Held != "" && result.Status.Converged() {
		result.Held, result.Reason = true, fmt.Sprintf("a dry run, since test is set in %.30s", o.Held)
	}
	if states == nil && result.Status == runner.Failed {
		result.Reason = cmp.Or(c.blameOwnSaltenv(o), result.Reason)
	}
	result.Agent = agentOf(o, states)
	writeLog(log, states, c.Diff)
	if c.Diff {
		addDiffs(result.Resources, states)
	}
	var files []string
	for _, s := range states {
		if s.SLS != "" {
			files = append(files, s.SLS)
		}
	}
	slices.Sort(files)
	return Verdict{result, states != nil, slices.Compact(files)}
}

// JudgeState reads and logs the result of one state that ran on the bastion, as Judge
// does a host's. The function is the state's, such as cmd.run.
func JudgeState(id, function string, result json.RawMessage, run action.Settings, log io.Writer) runner.Result {
	module, name, _ := strings.Cut(function, ".")
	local, _ := json.Marshal(map[string]json.RawMessage{strings.Join([]string{module, id, id, name}, "_|-"): result})
	judged, states := judge(&Outcome{Local: local}, run.Noop)
	writeLog(log, states, run.Diff)
	return judged
}

// blameOwnSaltenv explains why no state ran, if the cause is a saltenv in the host's own
// minion config. Otherwise it returns "".
func (c Call) blameOwnSaltenv(o *Outcome) string {
	if o.Minion == nil || c.Pillar.Saltenv != "" {
		return ""
	}
	own, roots := pydata.Text(o.Minion.Settings["saltenv"]), c.Code.FileRoots
	switch {
	case own == "":
	case roots.Of(own) == nil:
		return fmt.Sprintf("its minion config has saltenv: %.100s, and salt.file_roots has only %s; add that environment, or remove the setting from the host", own, strings.Join(roots.Names(), ", "))
	case o.NoTopMatch:
		return fmt.Sprintf("its minion config has saltenv: %.100s, and in that environment %s", own, noTopMatch)
	}
	return ""
}

// judge counts a call as a success only if both the shape of its result and its exit code
// say so. The code is not enough: Salt also exits 0 when it has run nothing, and in a dry
// run that would change something.
func judge(o *Outcome, noop bool) (runner.Result, []state) {
	failed := func(reason string) (runner.Result, []state) {
		return runner.Result{Status: runner.Failed, Reason: reason}, nil
	}
	var (
		messages []string
		flat     struct{ Name, Comment string }
		keyed    map[string]state
	)
	switch {
	case o.Local == nil:
		return failed(o.WhyNoResult())
	case json.Unmarshal(o.Local, &messages) == nil && len(messages) > 0:
		if disabledSLS.MatchString(messages[0]) {
			return runner.Result{Status: runner.Disabled, Reason: "on the host: " + messages[0]}, nil
		}
		return failed(Summarize(messages...))
	case json.Unmarshal(o.Local, &keyed) != nil:
		_ = json.Unmarshal(o.Local, &flat)
		if flat.Comment == "Disabled" {
			return runner.Result{Status: runner.Disabled, Reason: "on the host, by salt-call state.disable highstate"}, nil
		}
		return failed("Salt ran no states: " + cmp.Or(flat.Comment, "its result is not a list of states"))
	case len(keyed) == 0:
		return failed("Salt ran no states; check that the top file or the play names some that are not empty")
	}
	if s, ok := keyed[noStates]; ok {
		if o.NoTopMatch {
			return failed(noTopMatch)
		}
		return failed(Summarize(pydata.Text(s.Comment)))
	}

	states := readStates(keyed, noop)
	result := runner.Result{Status: runner.Unchanged}
	for _, warning := range o.Warnings {
		result.Warn(warning)
	}
	for _, s := range states {
		if s.status == runner.Skipped {
			result.Skip(s.name)
		} else if s.status != runner.Unchanged {
			result.Add(runner.Resource{
				Name: s.name, Status: s.status, Message: s.message(), Output: s.output(),
				Target: s.target, Corrective: s.Corrective && s.status != runner.Failed,
			})
		}
		if s.status == runner.Changed || s.status == runner.WouldChange && result.Status == runner.Unchanged {
			result.Status = s.status
		}
	}
	if result.Failed > 0 || o.code != 0 {
		result.Status, result.Reason = runner.Failed, cmp.Or(result.Reason, fmt.Sprintf("salt-call exited %d, though no state failed", o.code))
	}
	return result, states
}

// readStates names each state, gives it a status, and puts them in the order they ran.
func readStates(keyed map[string]state, noop bool) []state {
	var states []state
	for _, key := range slices.Sorted(maps.Keys(keyed)) {
		s := keyed[key]
		s.name = key
		parts := strings.Split(key, "_|-") // module, ID, name, function
		if last := len(parts) - 1; last >= 3 {
			s.name = fmt.Sprintf("%s.%s[%s]", parts[0], parts[last], parts[1])
			if parts[2] != parts[1] {
				s.target = parts[2]
			}
		}
		changes, _ := s.Changes.(map[string]any)
		switch {
		case len(parts) < 4 || s.Result != nil && !*s.Result:
			s.status = runner.Failed
		case s.Result == nil || noop && len(changes) > 0:
			s.status = runner.WouldChange
		case len(changes) > 0:
			s.status = runner.Changed
		default:
			s.status = runner.Unchanged
		}
		states = append(states, s)
	}
	// Untried states count as skipped only if some other state has failed. Otherwise
	// they stay failed, so that the host does not seem to have succeeded.
	if slices.ContainsFunc(states, func(s state) bool { return s.status == runner.Failed && !s.untried() }) {
		for i, s := range states {
			if s.untried() {
				states[i].status = runner.Skipped
			}
		}
	}
	slices.SortStableFunc(states, func(a, b state) int { return cmp.Compare(a.Order, b.Order) })
	return states
}

func (s state) untried() bool {
	return s.status == runner.Failed && strings.HasPrefix(pydata.Text(s.Comment), failedRequisite)
}

// output returns what a failed command printed.
func (s state) output() string {
	changes, _ := s.Changes.(map[string]any)
	if s.status != runner.Failed || changes["retcode"] == nil {
		return ""
	}
	return strings.TrimSpace(strings.TrimSpace(pydata.Text(changes["stdout"])) + "\n" + pydata.Text(changes["stderr"]))
}

// message returns the state's comment. For a failed command it adds the exit code and
// the last line of its errors, which the comment leaves out.
func (s state) message() string {
	message := Summarize(pydata.Text(s.Comment))
	changes, _ := s.Changes.(map[string]any)
	if s.status == runner.Failed && changes["retcode"] != nil {
		stderr := strings.TrimSpace(pydata.Text(changes["stderr"]))
		last := stderr[strings.LastIndexByte(stderr, '\n')+1:]
		message = strings.TrimSuffix(fmt.Sprintf("%s, and exited %s: %s", message, pydata.Text(changes["retcode"]), last), ": ")
	}
	return message
}

// Summarize puts Salt's messages on one line. It leaves each line's text whole,
// so that a secret in it is still recognized.
func Summarize(messages ...string) string {
	var parts []string
	for _, message := range messages {
		message = strings.TrimSpace(excerpt.ReplaceAllString(message, ""))
		if before, _, found := strings.Cut(message, "Traceback ("); found {
			message = before + message[strings.LastIndexByte(message, '\n')+1:] // the exception
		}
		for line := range strings.Lines(message) {
			line = strings.TrimSpace(line)
			if line != "" && !strings.HasPrefix(line, "Note: No changes made") {
				parts = append(parts, line)
			}
		}
	}
	return strings.Join(parts, " ")
}
