//go:build lab

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"bridge/internal/record"
	"bridge/runner"
)

var proofBranches = flag.Int("branches", 1, "how many random branches test plans and pins, for each engine")

// TestARefIsTheWholeRef makes random branches of a converged site, with an edit each. A branch's
// plan must be what a full dry run finds after a real merge, and once that has been applied,
// a pin to the old commit must give every host its old files.
func TestARefIsTheWholeRef(t *testing.T) {
	t.Parallel()
	for engine, layouts := range layouts {
		for i, l := range layouts {
			branches := (*proofBranches + len(layouts) - 1 - i) / len(layouts)
			if branches == 0 {
				continue
			}
			t.Run(engine+"-"+l.name, func(t *testing.T) {
				p := newProof(l.newSite(t), l, engine, uint64(i))
				for round := range branches {
					p.try(round)
				}
				t.Logf("%d branches on %d hosts: %v", branches, len(p.Hosts()), p.counts)
			})
		}
	}
}

type proof struct {
	editor
	layout
	old    map[string][]string // each host's files
	what   string              // the branch that is being tried
	counts map[string]int
}

func newProof(s *site, l layout, engine string, stream uint64) *proof {
	p := &proof{layout: l, old: s.filesOut(), counts: map[string]int{}}
	p.editor = editor{site: s, random: rand.New(rand.NewPCG(*soakSeed, 25+stream)), newFiles: newFiles[engine], forGit: true}
	p.files = strings.Fields(s.shell(fmt.Sprintf("cd code; git ls-files -- ':!bridge' ':!.git*' ':!Puppetfile' ':!%s'; git -C %[1]s ls-files | sed s,^,%[1]s/,", l.other)))
	all := slices.Concat(l.inputs, liveInputs)
	first := (*soakSeed - 1) % uint64(len(all)) // so that short runs with other seeds cover other kinds
	p.inputs = slices.Concat(all[first:], all[:first])
	return p
}

func (p *proof) errorf(format string, args ...any) {
	p.t.Helper()
	p.t.Errorf("%s: %s", p.what, fmt.Sprintf(format, args...))
}

// try takes one branch through its plan, its merge and a rollback, and leaves the site as it was.
func (p *proof) try(round int) {
	staysLive := p.branch(round)
	p.t.Log(p.what)
	defer p.undo()
	plan := p.ended("plan", "--ref", "topic", "--diff", "--fail-on-drift", "--json")
	if staysLive != "" {
		p.counts["files that stay live"]++
		if plan.ProcessState.ExitCode() != 2 || !strings.Contains(plan.output(), staysLive) {
			p.errorf("the plan must name the file and exit 2\n%s", plan.output())
		}
		return
	}
	p.inBoth(p.site, "! git rev-parse -q --verify topic || git merge -q --no-edit topic || true")
	if p.shell("git -C code ls-files --unmerged") != "" {
		p.counts["conflicts"]++
		if plan.ProcessState.ExitCode() == 0 || !strings.Contains(plan.output(), "conflict") {
			p.errorf("the merge conflicts, and the plan does not say so\n%s", plan.output())
		}
		return
	}
	p.deployed(p.site)
	differs := p.findings(p.ended("run-all", "--noop", "--diff", "--json"))
	p.counts["dry runs that differed"] += len(differs)
	if diff := cmp.Diff(differs, p.findings(plan)); diff != "" {
		p.errorf("(-merge +plan):\n%s\n%s", diff, plan.output())
	} else if code := plan.ProcessState.ExitCode(); (code == 0) != (len(differs) == 0) {
		p.errorf("%d hosts differ, and the plan exited %d\n%s", len(differs), code, plan.output())
	}
	if len(differs) > 0 {
		p.rollBack(differs)
	}
}

// branch commits an edit to the branch topic, and returns the file if that stays live. Each of the layout's
// kinds of input comes once, and then they make up half of the edits. Half of the branches are behind.
func (p *proof) branch(round int) (staysLive string) {
	base := pick(p.random, []string{"production", "production~"})
	p.shell("cd code; git checkout -qb topic " + base + "; cd " + p.other + "; git checkout -qb topic")
	switch in := p.inputs[round%len(p.inputs)]; {
	case round >= len(p.inputs) && p.random.IntN(2) == 0:
		p.what = p.edit(round + 2)
	case in.old == "":
		p.what = "change " + p.change(in.file, round+2)
	default:
		p.what = fmt.Sprintf("put %q in %s", in.new, in.file)
		p.write("code/"+in.file, strings.Replace(p.read("code/"+in.file), in.old, in.new, 1))
		if slices.Contains(liveInputs, in) {
			staysLive = in.file
		}
	}
	p.what = fmt.Sprintf("branch %d from %s, %s", round, base, p.what)
	p.inBoth(p.site, "git add -A; git diff --quiet --cached || git commit -qm edit")
	p.inBoth(p.site, "git checkout -q production")
	// Only a repository that was edited keeps the branch, and r10k's control repository.
	p.shell("git -C code/" + p.other + " branch -qd topic || true")
	if p.otherHasBranch() && p.deploy == "" {
		p.shell("git -C code branch -qd topic || true")
	}
	p.deployed(p.site)
	return staysLive
}

func (p *proof) otherHasBranch() bool {
	return p.shell("git -C code/"+p.other+" branch --list topic") != ""
}

// rollBack applies the merge, and then pins every host to what it had.
func (p *proof) rollBack(differs map[string][]string) {
	p.ended("run-all", "--changed")
	for host, files := range p.filesOut() {
		if changed := !slices.Equal(files, p.old[host]); changed && differs[host] == nil {
			p.errorf("the merge changed %s, whose dry run found nothing", host)
		} else if changed {
			p.counts["hosts rolled back"]++
		}
	}
	ref := "good" // a commit is in only one repository
	if !p.otherHasBranch() {
		ref = p.shell("git -C code rev-parse good")
	}
	for _, args := range [][]string{{"pin", "all", "--ref", ref, "--reason", "roll back"}, {"run-all", "--changed"}} {
		if run := p.ended(args...); run.ProcessState.ExitCode() != 0 {
			p.errorf("%s failed in the rollback\n%s", args[0], run.output())
		}
	}
	for host, files := range p.filesOut() {
		var unmanaged []string // the old code knows nothing of the branch's new files
		for _, file := range files {
			name, _, _ := strings.Cut(file, " ")
			if !slices.ContainsFunc(p.old[host], func(old string) bool { return strings.HasPrefix(old, name+" ") }) {
				unmanaged = append(unmanaged, name)
			}
		}
		if lost := slices.DeleteFunc(slices.Clone(p.old[host]), func(old string) bool { return slices.Contains(files, old) }); len(lost) > 0 {
			p.errorf("the pin did not give %s back %q", host, lost)
		}
		p.on(host, "rm -f "+strings.Join(unmanaged, " "))
	}
}

// undo leaves no host due, since the next plan would then reach that host whatever its branch is.
func (p *proof) undo() {
	p.inBoth(p.site, "git reset -q --hard good; git branch -qD topic || true")
	p.deployed(p.site)
	p.ended("unpin", "all")
	p.bridge(0, "run-all", "--changed")
	if due := p.reached(); len(due) > 0 {
		p.t.Fatalf("%s: hosts are still due: %v", p.what, due)
	}
}

// findings returns what a dry run would do to each host that it would not leave as it is.
// Errors name the checkout, so all of them count as the same.
func (p *proof) findings(run *invocation) map[string][]string {
	found := map[string][]string{}
	var rec record.Run
	if run.ProcessState.ExitCode() != 1 {
		rec = *run.record()
	}
	for _, h := range rec.Hosts {
		switch {
		case h.Superseded:
		case h.Status == runner.WouldChange:
			for _, r := range h.Resources {
				found[h.Host] = append(found[h.Host], r.Name+"\n"+r.Diff)
			}
			slices.Sort(found[h.Host])
		case h.Bad():
			found[h.Host] = []string{"an error"}
		}
	}
	if run.ProcessState.ExitCode() == 1 || len(rec.Errors) > 0 {
		for host := range p.old {
			found[host] = []string{"an error"}
		}
	}
	return found
}

// filesOut returns the path, mode and content of each file that each host has been given.
func (s *site) filesOut() map[string][]string {
	files := map[string][]string{}
	for _, h := range s.Hosts() {
		listing := s.on(h.Name, `find /etc/out -type f -printf '\0%p %m ' -exec cat {} \; -printf .`)
		files[h.Name] = slices.Sorted(slices.Values(strings.Split(listing, "\x00")[1:]))
	}
	return files
}
