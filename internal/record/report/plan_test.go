package report

import (
	"fmt"
	"strings"
	"testing"

	"bridge/internal/record"
	"bridge/runner"
)

func TestAPlansCommentFitsAndHoldsNoMarkup(t *testing.T) {
	run := &record.Run{ID: "R", Command: record.PlanCommand, Noop: true, Status: record.Failed, Ref: "pr/42"}
	run.Hosts = []record.Host{{Host: "<b>", Result: runner.Result{Status: runner.Failed, Reason: "` @all\n# <img src=x>\x1b[2J"}}}
	for i := range 2000 {
		h := record.Host{Host: fmt.Sprint("web", i), Choice: record.Choice{Because: "motd changed"}}
		h.Status = runner.WouldChange
		h.Add(runner.Resource{Name: "File[/etc/motd]", Status: runner.WouldChange, Diff: "+" + strings.Repeat(fmt.Sprint(i/2, "é"), 100)})
		run.Hosts = append(run.Hosts, h)
	}
	var comment strings.Builder
	if err := Markdown(&comment, run); err != nil {
		t.Fatal(err)
	}
	text := comment.String()
	if len(text) > 60_000 || strings.Count(text, "```")%2 != 0 || strings.Contains(text, "\x1b") || strings.Contains(text, "\n# ") {
		t.Errorf("a comment of %d bytes:\n%.2000s", len(text), text)
	}
	for _, want := range []string{
		"`pr/42` reaches 2000 of 2001 hosts, and would change 2000.", "**failed** on `<b>`: `` ` @all",
		"`File[/etc/motd]` on `web0`, `web1`\n", "more; `bridge report --run R -o FILE`", "and 1990 more: `motd changed`",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%.2000s", want, text)
		}
	}
}

func TestACommentHidesWhatASecretReplaces(t *testing.T) {
	for diff, want := range map[string]string{
		" a\n-pw=old\n-more\n+pw=********\n b\n-x\n+y\n":  " a\n-******** (2 lines that a secret replaces)\n+pw=********\n b\n-x\n+y\n",
		"-old\n\\ No newline at end of file\n+********\n": "-******** (1 line that a secret replaces)\n+********\n",
		"-a:********\n+b:********\n":                      "-a:********\n+b:********\n",
	} {
		if got := withoutOldSecrets(diff); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
