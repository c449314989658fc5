package deploy

import (
	"fmt"
	"strings"
	"time"

	"github.com/sourcegraph/conc/iter"

	"bridge/internal/action"
	"bridge/internal/inputs"
	"bridge/internal/record"
	"bridge/internal/remote"
	"bridge/inventory"
)

// isTracked reports whether a step declares its inputs for a host.
func isTracked(step action.Step, h *inventory.Host) bool {
	tracked, ok := actionFor(step.Action, h).(action.Tracked)
	return ok && tracked.IsTracked() && !step.Gathers
}

// choose says why each of a step's hosts is applied or left out. A run that is
// not for changed hosts alone gives no reasons.
func (p *playbookRun) choose(records *inputs.Step, play *loadedPlay, step action.Step) []record.Choice {
	if p.Changed && p.Kind != Plan && p.lastState == nil {
		p.lastState, _ = record.ReadState(p.site.StateDir) // without it, every host is applied
	}
	choice := func(h **inventory.Host) record.Choice {
		c := record.Choice{Ref: play.refs[*h]}
		if p.Changed && step.Action != nil && !step.Aside && !step.Ungated && p.live(*h) {
			c.Because, c.SameSince = p.because(records, play, step, *h)
		}
		return c
	}
	return iter.Map(step.Hosts, choice)
}

// because returns why a host must be applied, or else when it last was.
func (p *playbookRun) because(records *inputs.Step, play *loadedPlay, step action.Step, h *inventory.Host) (why string, sameSince time.Time) {
	switch {
	case p.repeating:
		return "what other hosts share with it changed", sameSince
	case step.Gathers:
		return "it has to be asked about itself first", sameSince
	case p.Kind == Plan && play.IsLocalCommand():
		return "", sameSince
	case !isTracked(step, h):
		return "this " + play.Kind + " play always runs", sameSince
	}
	verdict := records.Compare(h, func(s remote.Session) error {
		_, err := step.Action.Apply(p.untilStop, s)
		return err
	})
	switch age := time.Since(verdict.Applied); {
	case len(verdict.Because) > 0 && !verdict.Applied.IsZero():
		return firstCauses(verdict.Because), sameSince
	case p.unconverged(h) != "":
		return p.unconverged(h), sameSince
	case p.changedHosts[h.ID]:
		return "an earlier play has just changed it", sameSince
	case len(verdict.Because) > 0: // it has no record, which the two cases above would explain better
		return firstCauses(verdict.Because), sameSince
	case p.All:
		return "--all asks for it", sameSince
	case p.Kind == Plan:
	case p.lastState == nil || p.lastState.Hosts[h.ID][p.book.StateKey] == nil:
		return "bridge status has no result for it", sameSince
	case age > p.site.Changed.MaxAge || age < 0:
		return "changed.max_age has passed since its last apply", sameSince
	}
	return "", verdict.Applied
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
