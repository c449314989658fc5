package orchestration

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/action/salt/target"
	"bridge/playbooks"
)

// A fileStep is a state of an orchestration file.
type fileStep struct {
	renderer.Step
	file     string   // its path, and the line if that is known
	job      *job     // nil if it runs on the bastion
	requires []string // the IDs and names in its require
}

// A job is what a master would publish.
type job struct {
	tgt      string
	target   *target.Target
	batch    []playbooks.Batch
	subset   int // if not 0, only so many of its hosts run it
	failhard bool
}

// needAMaster are the states that bridge refuses, each with what to do.
var needAMaster = map[string]string{
	"salt.wait_for_event":   "wait with a salt.function that has retry",
	"salt.wheel":            "remove it, since there are no minion keys",
	"salt.parallel_runners": "give each runner a salt.runner step",
}

func (p *Play) newStep(compiled renderer.Step) (*fileStep, error) {
	s := &fileStep{Step: compiled, file: p.placeOf(compiled)}
	pydata.EachText("", s.Arguments.Get("require"), func(_, name string) { s.requires = append(s.requires, name) })
	var err error
	switch {
	case needAMaster[s.Function] != "":
		err = fmt.Errorf("%s needs a running master; %s", s.Function, needAMaster[s.Function])
	case s.Refusal != "":
		err = errors.New(s.Refusal)
	case !s.Exists:
		err = fmt.Errorf("the bastion's Salt has no state %s, or needs the master's grains for it; correct the name, or do its work in a localhost play", s.Function)
	case s.Function == "salt.state" || s.Function == "salt.function":
		if err = p.checkArguments(s); err == nil {
			s.job, err = p.newJob(s.Arguments)
		}
	}
	if err != nil {
		return nil, s.fault(err)
	}
	return s, nil
}

func (s *fileStep) fault(err error) error { return fmt.Errorf("%s: %s: %w", s.file, s.Name, err) }

// checkArguments finds what would otherwise fail only after earlier steps have run.
func (p *Play) checkArguments(s *fileStep) error {
	has := func(key string) bool { return !slices.Contains([]any{nil, false, ""}, s.Arguments.Get(key)) }
	for _, key := range []string{"pillar", "kwarg"} {
		if has(key) && s.Arguments.Child(key) == nil {
			return fmt.Errorf("%s is not a mapping; write key: value lines under it", key)
		}
	}
	switch {
	case has("ret"):
		return errors.New("bridge sends results to no returner; remove ret, and read them with bridge report")
	case has("roster"):
		return errors.New("bridge finds hosts only in its inventory; remove roster")
	case s.Function == "salt.function":
		_, err := host.NewFunction(pydata.Text(s.Arguments.Get("name")), nil, nil)
		return err
	case !has("highstate") && !has("sls") && !has("top"):
		return errors.New("it has nothing to apply; add sls, or highstate: true")
	}
	return p.Pillars.Code.CheckSaltenv(pydata.Text(s.Arguments.Get("saltenv")))
}

// newJob reads the arguments of a step, or those of a job that Salt has made from them.
func (p *Play) newJob(arguments *pydata.Map) (_ *job, err error) {
	tgt := arguments.Get("tgt")
	if tgt == nil {
		return nil, errors.New("it has no tgt; add one")
	}
	j := &job{tgt: strings.ReplaceAll(pydata.Text(tgt), "\n", ","), failhard: arguments.Get("failhard") == true}
	if j.target, err = p.Minions.Parse(tgt, pydata.Text(arguments.Get("tgt_type"))); err != nil {
		return nil, fmt.Errorf("tgt: %w", err)
	}
	if subset := arguments.Get("subset"); subset != nil {
		if j.subset, err = strconv.Atoi(pydata.Text(subset)); err != nil || j.subset < 0 {
			return nil, errors.New("subset is not a number of hosts; write one, such as 1")
		}
	}
	if batch := arguments.Get("batch"); batch != nil {
		j.batch, err = readBatch(batch)
	}
	return j, err
}

// placeOf returns a step's file and the line of its ID. There is no line if Jinja made the ID.
func (p *Play) placeOf(s renderer.Step) string {
	copied, err := p.Pillars.Code.FindSLS(s.SLS)
	if err != nil {
		return s.SLS
	}
	text, _ := os.ReadFile(copied) // Salt has just read it
	path := p.Pillars.Code.Original(copied)
	for i, line := range strings.Split(string(text), "\n") {
		rest, found := strings.CutPrefix(strings.TrimLeft(line, ` "'`), s.ID)
		if found && strings.HasPrefix(strings.TrimLeft(rest, ` "'`), ":") {
			return fmt.Sprintf("%s:%d", path, i+1)
		}
	}
	return path
}

// optional reports whether the step passes if it matches no host.
func (s *fileStep) optional() bool {
	return s.Function == "salt.state" && s.Arguments.Get("expect_minions") == false
}

// unmatched returns the error for a step that has no host.
func (s *fileStep) unmatched() error {
	remedy := "correct its tgt, or the play's hosts"
	if s.Function == "salt.state" {
		remedy += ", or add expect_minions: false"
	}
	return fmt.Errorf("%s: the step %s matches none of the play's hosts; %s", s.file, s.Name, remedy)
}

// String describes the step, as a line of a plan.
func (s *fileStep) String() string {
	var batch []playbooks.Batch
	name := pydata.Text(s.Arguments.Get("name"))
	what := s.Function + " on the bastion"
	switch {
	case s.job != nil && s.Function == "salt.state":
		what = strings.Join(host.SplitNames(pydata.Text(s.Arguments.Get("sls"))), " and ")
		what, batch = cmp.Or(what, "highstate")+" on "+s.job.tgt, s.job.batch
	case s.job != nil:
		what, batch = name+" on "+s.job.tgt, s.job.batch
	case s.Function == "salt.runner":
		what = "the runner " + name
	}
	details := append([]string{what}, describeLimits(batch, s.requires)...)
	for _, key := range s.Arguments.Keys() {
		if kind, _, _ := strings.Cut(key, "_"); slices.Contains([]string{"onchanges", "onfail", "prereq", "onlyif", "unless", "subset"}, kind) {
			details = append(details, "with "+key)
		}
	}
	return fmt.Sprintf("%s (%s)", s.Name, strings.Join(details, ", "))
}
