package deploy

import (
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/sourcegraph/conc/iter"

	"bridge/internal/action"
	"bridge/internal/record"
	"bridge/internal/record/inputs"
	"bridge/inventory"
)

const sharedChanged = "what other hosts share with it changed"

// isTracked reports whether a step declares its inputs for a host.
func isTracked(step action.Step, h *inventory.Host) bool {
	tracked, ok := actionFor(step.Action, h).(action.Tracked)
	return ok && tracked.IsTracked() && !step.Gathers
}

// A choice is why a host is applied or left out.
type choice struct {
	record.Choice
	same   string   // why it is left out, if it is
	onHost []string // what differs for it, and no compile would show
}

// choose says why each of a step's hosts is applied or left out. A run that is
// not for changed hosts alone gives no reasons.
func (p *playbookRun) choose(records *inputs.Step, play *loadedPlay, step action.Step) []choice {
	if p.Changed && p.Kind != Plan && p.lastState == nil {
		p.lastState, _ = record.ReadState(p.site.StateDir) // without it, every host is applied
	}
	// Choosing can wait for a compiler. More compilers start only if enough hosts wait, so this needs as many
	// goroutines as forks.
	mapper := iter.Mapper[*inventory.Host, choice]{MaxGoroutines: max(runtime.GOMAXPROCS(0), p.forks(len(step.Hosts)))}
	return mapper.Map(step.Hosts, func(h **inventory.Host) (c choice) {
		if p.Changed && step.Action != nil && !play.undoes && !step.Aside && !step.Ungated && (p.Offline || p.live(*h)) {
			c = p.chooseOne(records, play, step, *h)
		}
		c.Ref = play.refs[*h]
		return c
	})
}

func (p *playbookRun) chooseOne(records *inputs.Step, play *loadedPlay, step action.Step, h *inventory.Host) (c choice) {
	switch {
	case p.repeating && !p.Offline:
		c.Because = sharedChanged
		return c
	case step.Gathers:
		c.Because = "it has to be asked about itself first"
		return c
	case p.Kind == Plan && play.IsLocalCommand():
		return c
	case !isTracked(step, h):
		c.Because = "this " + play.Kind + " play always runs"
		return c
	}
	verdict := records.Compare(h, func(s inputs.Session) error {
		_, err := step.Action.Apply(p.untilStop, s)
		return err
	})
	c.Because, c.onHost, c.same = p.dueAnyway(h, verdict), verdict.OnHost, "none of its inputs has changed"
	if len(verdict.Because) > 0 && !verdict.Applied.IsZero() {
		// An offline plan compiles the host in its turn.
		if c.same = ""; c.Because == "" && !p.Offline {
			c.same = verdict.SameResult(!p.Noop)
		}
		if c.same == "" {
			c.Because = firstCauses(verdict.Because)
		}
	}
	if c.Because == "" {
		c.SameSince, c.SameAt = verdict.Applied, verdict.Revision()
	}
	return c
}

// dueAnyway returns why a host must be applied whatever its inputs are, or "".
func (p *playbookRun) dueAnyway(h *inventory.Host, verdict inputs.Verdict) string {
	switch age := time.Since(verdict.Applied); {
	case p.unconverged(h) != "":
		return p.unconverged(h)
	case p.changedHosts[h.ID]:
		return "an earlier play has just changed it"
	case verdict.Applied.IsZero(): // it has no record; the cases above come first because they say why
		return firstCauses(verdict.Because)
	case p.repeating:
		return sharedChanged
	case p.All:
		return "--all asks for it"
	case p.restored:
		return "state_dir is older than the logs"
	case p.Kind == Plan:
	case p.lastState == nil || p.lastState.Hosts[h.ID][p.book.StateKey] == nil:
		return "bridge status has no result for it"
	case age > p.site.Changed.MaxAge || age < 0:
		return "changed.max_age has passed since its last apply"
	}
	return ""
}

// unconverged says how the playbook last ended on a host, unless it converged.
func (p *playbookRun) unconverged(h *inventory.Host) string {
	if p.lastState == nil {
		return ""
	}
	switch last := p.lastState.Hosts[h.ID][p.book.StateKey]; {
	case last == nil:
	case last.Disabled != nil || last.Stopped:
		return "it has been disabled or stopped"
	case !last.Status.Converged() && last.Status != "":
		return "its last run ended as " + string(last.Status)
	}
	return ""
}

func firstCauses(causes []string) string {
	const shown = 3
	if len(causes) <= shown {
		return strings.Join(causes, "; ")
	}
	return fmt.Sprintf("%s; and %d more", strings.Join(causes[:shown], "; "), len(causes)-shown)
}
