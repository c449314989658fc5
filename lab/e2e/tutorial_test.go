//go:build lab

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// tutorialAddress stands for the reader's own host in the tutorial.
const tutorialAddress = "192.0.2.10"

// TestTutorial types each command of docs/tutorial.md on a lab bastion, and
// expects the output that the page shows.
func TestTutorial(t *testing.T) {
	s := newSite(t, "bastion", "web01")
	s.writeOn("bastion", "/root/bridge_1_amd64.deb", builtPackage(t), 0o644)
	s.writeOn("bastion", "/root/.ssh/id_ed25519", s.read("lab/key"), 0o600)
	s.writeOn("bastion", "/root/.gitconfig", "[user]\nname = lab\nemail = lab@lab.test\n", 0o644)
	s.on("bastion", "rm -f /root/.ssh/known_hosts /root/.ssh/config")
	s.on("bastion", "rm -f /var/lib/man-db/auto-update; echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/lab") // only for speed

	page, err := os.ReadFile("../../docs/tutorial.md")
	must(t, err)
	steps := typedSteps(strings.ReplaceAll(string(page), tutorialAddress, s.Host("web01").Address))
	if len(steps) == 0 {
		t.Fatal("the tutorial has no commands")
	}
	cd := "cd /root"
	for _, step := range steps {
		if strings.HasPrefix(step.command, "cd ") {
			cd = step.command
		}
		if got := s.on("bastion", cd+"; "+step.command); !shownAs(step.output).MatchString(steady(got)) {
			t.Errorf("$ %s\n%s\n\nThe tutorial shows:\n%s", step.command, got, step.output)
		}
	}
}

// A typedStep is a command of a page, and the output that follows it there.
type typedStep struct{ command, output string }

// typedSteps returns the steps of a page's console blocks.
func typedSteps(page string) (steps []typedStep) {
	for _, block := range regexp.MustCompile("(?s)```console(\n.*?)```").FindAllStringSubmatch(page, -1) {
		for _, step := range strings.Split(block[1], "\n$ ")[1:] {
			command, output, _ := strings.Cut(step, "\n")
			steps = append(steps, typedStep{command, strings.TrimSpace(output)})
		}
	}
	return steps
}

// varying matches what differs from one run to the next: the IDs of runs, times, durations and hashes.
var varying = regexp.MustCompile(`\d{8}T\d{6}Z-\w+|\d{4}-\d\d-\d\d [\d:]+|\b(\d+m)?[\d.]+s\b|\b[0-9a-f]{8,40}\b|SHA256:\S+`)

// steady returns output without what varies, and without the spaces that align its columns.
func steady(output string) string {
	return regexp.MustCompile(` +`).ReplaceAllString(varying.ReplaceAllString(output, "X"), " ")
}

// shownAs matches the output for which a page shows a text, in which "…" stands for anything.
func shownAs(shown string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(steady(shown)), "…", ".*") + `$`)
}
