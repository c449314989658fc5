package report

import (
	"fmt"
	"io"
	"slices"

	"bridge/internal/code/refs"
	"bridge/internal/record"
	"bridge/internal/text/plain"
	"bridge/runner"
)

// recapLockouts prints the hosts that need someone at their console. It comes last, so
// that it is on the screen however long the recap is.
func recapLockouts(w io.Writer, run *record.Run, style Style) {
	var shut, unrestored record.Grouper
	for _, h := range run.Hosts {
		for _, text := range h.NotPutBack {
			unrestored.AddError(h.Host, runner.Failed, text)
		}
		if h.LockedOut && !h.Restored {
			shut.AddError(h.Host, runner.Failed, "")
		}
	}
	groups := unrestored.Groups()
	for _, g := range groups[:min(maxNotes, len(groups))] {
		fmt.Fprintln(w, style.paint(runner.Failed, "NOT PUT BACK"), "on", names(g.Hosts)+":", plain.Line(g.Reason))
	}
	printOmitted(w, len(groups)-maxNotes, "other thing", run.ID)
	for _, g := range shut.Groups() {
		fmt.Fprintln(w, style.paint(runner.Failed, "STILL LOCKED OUT"), "of", firstNames(g.Hosts, maxTurnover)+"; get in by a console or as another user, and open the way in")
	}
}

// holds says which plays are on hold after a lock-out.
func holds(o *record.Overview) (texts []string) {
	same := func(a record.Lockout) func(record.Lockout) bool {
		return func(b record.Lockout) bool { return a.File == b.File && a.Definition == b.Definition && a.Ref == b.Ref }
	}
	for rest := slices.Clone(o.Holds); len(rest) > 0; rest = slices.DeleteFunc(rest, same(rest[0])) {
		var hosts []string
		first := rest[0]
		for _, l := range rest {
			if same(first)(l) {
				hosts = append(hosts, l.Host)
			}
		}
		play := fmt.Sprintf("the play %q of %s", first.Play, first.Playbook)
		if first.Ref != "" {
			play += " at " + refs.Short(first.Ref)
		}
		texts = append(texts, fmt.Sprintf("%s is on hold, since it shut bridge out of %s %s ago, in run %s; %s",
			play, names(hosts), shortDuration(o.Time.Sub(first.At)), first.Run, first.Remedy()))
	}
	return texts
}
