//go:build lab

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// An operation is something that an operator does, or a fault.
type operation struct {
	name string
	do   func(*soak)
	when moments
}

type moments int

const (
	beforeRun moments = 1 << iota
	duringRun
	anyTime = beforeRun | duringRun
)

var operations = []operation{
	{"commit", (*soak).commit, anyTime},
	{"checkout", func(k *soak) { k.checkout(k.random.IntN(len(k.commits))) }, anyTime},
	{"begin a checkout", (*soak).beginCheckout, beforeRun},
	{"move a secret", (*soak).moveSecret, anyTime},
	{"leave a backup", (*soak).leaveBackup, beforeRun},
	{"rename", func(k *soak) { k.rename(false) }, anyTime},
	{"rename and reuse", func(k *soak) { k.rename(true) }, anyTime},
	{"copy a line", (*soak).copyLine, anyTime},
	{"disable", (*soak).disable, anyTime},
	{"enable", (*soak).enable, anyTime},
	{"fill state_dir", func(k *soak) { k.fill("state") }, anyTime},
	{"fill log_dir", func(k *soak) { k.fill("logs") }, anyTime},
	{"jump the clock", (*soak).jumpClock, beforeRun},
	{"break a host", func(k *soak) { must(k.t, os.WriteFile(k.Hosts()[k.anyMachine()].Path("/tmp/fail"), nil, 0o644)) }, beforeRun},
	{"cut", func(k *soak) { _ = k.Hosts()[k.anyMachine()].Command(`pkill -KILL -P "$(cat /run/sshd.pid)"`).Run() }, duringRun},
	{"stop", func(k *soak) { _ = k.run.Process.Signal(syscall.SIGTERM) }, duringRun},
	{"kill", func(k *soak) { _ = k.run.Process.Kill() }, duringRun},
}

func (k *soak) anyMachine() int { return k.random.IntN(len(k.now.machines)) }

// likelyDisabled returns a machine at random, and draws again if the first is not disabled.
func (k *soak) likelyDisabled() int {
	first, second := k.anyMachine(), k.anyMachine()
	if k.now.machines[first].disabled {
		return first
	}
	return second
}

func (k *soak) anyGroup() string { return []string{"web", "db"}[k.random.IntN(2)] }

func (k *soak) newName() string {
	k.named++
	return fmt.Sprint("n", k.named)
}

// gitIn runs git in one of the site's folders. Like an operator, it tries again
// if it finds the index locked.
func (k *soak) gitIn(dir string, args ...string) (out string) {
	k.t.Helper()
	k.await("git's index", func() bool {
		cmd := exec.Command("git", append([]string{"-C", k.path(dir), "-c", "user.name=soak", "-c", "user.email=soak@lab.test", "-c", "gc.auto=0"}, args...)...)
		text, err := cmd.CombinedOutput()
		out = strings.TrimSpace(string(text))
		if err != nil && !strings.Contains(out, "index.lock") {
			k.t.Fatalf("git %v: %v\n%s", args, err, out)
		}
		return err == nil
	})
	return out
}

// commit makes a commit elsewhere, as a colleague would, and checks it out.
func (k *soak) commit() {
	for _, name := range []string{"first", "last"} {
		k.write("author/"+name, fmt.Sprintln(len(k.commits)))
	}
	k.gitIn("author", "commit", "-qam", "next")
	k.commits = append(k.commits, k.gitIn("author", "rev-parse", "HEAD"))
	k.checkout(len(k.commits) - 1)
}

// slowFilter has a checkout pause between its two files, as that of a large tree does.
const slowFilter = "filter.slow.smudge=sleep 0.2; cat"

func (k *soak) checkout(n int) {
	k.gitIn("code", "-c", slowFilter, "checkout", "-q", k.commits[n])
	k.now.commit = n
}

// beginCheckout returns when half of a checkout is done, and leaves the rest for after the run has started.
func (k *soak) beginCheckout() {
	n := k.random.IntN(len(k.commits))
	if n == k.now.commit {
		return
	}
	k.background = exec.Command("git", "-C", k.path("code"), "-c", slowFilter, "checkout", "-q", k.commits[n])
	must(k.t, k.background.Start())
	k.await("the first file", func() bool {
		text, _ := os.ReadFile(k.path("code/first"))
		return string(text) == fmt.Sprintln(n)
	})
	k.now.commit = n
}

func (k *soak) secretFile(n int) string {
	return fmt.Sprintf("secrets/%s/s%d.yaml", k.now.secrets[n], n)
}

func (k *soak) moveSecret() {
	n := k.random.IntN(len(k.now.secrets))
	from, names := k.path(k.secretFile(n)), k.now.names()
	k.now.secrets[n] = []string{"host_vars/" + names[k.random.IntN(len(names))], "group_vars/" + k.anyGroup()}[k.random.IntN(2)]
	to := k.path(k.secretFile(n))
	must(k.t, os.MkdirAll(filepath.Dir(to), 0o700))
	must(k.t, os.Rename(from, to))
}

// leaveBackup copies a secret into the code, where git ignores it, for one round.
func (k *soak) leaveBackup() {
	k.write("code/secret.bak", k.read(k.secretFile(k.random.IntN(len(k.now.secrets)))))
}

func (k *soak) saveInventory() {
	k.write("hosts.new", k.now.inventory())
	must(k.t, os.Rename(k.path("hosts.new"), k.path("hosts")))
}

// rename gives a machine a new name and group. With reuse, the next machine
// takes over the old name, and is enabled if that name alone disables it.
func (k *soak) rename(reuse bool) {
	i := k.likelyDisabled()
	renamed, next := &k.now.machines[i], &k.now.machines[(i+1)%len(k.now.machines)]
	old := renamed.lines[0].name
	renamed.lines[0] = inventoryLine{k.newName(), k.anyGroup()}
	reuse = reuse && !next.disabled && !k.full
	if reuse {
		next.lines[0].name = old
	}
	k.saveInventory()
	// After an earlier rename, the emergency file may know the machine by a still older name.
	if reuse && strings.Contains(k.read("emergency"), "\n"+old+" ") {
		k.operate("enable", old)
	}
}

// copyLine copies a machine's line and changes all but the address. It prefers a
// disabled machine, since that is where a copy does harm.
func (k *soak) copyLine() {
	copied := &k.now.machines[k.likelyDisabled()]
	copied.lines = append(copied.lines, inventoryLine{k.newName(), k.anyGroup()})
	k.saveInventory()
}

func (k *soak) removeCopiedLines() {
	for i := range k.now.machines {
		k.now.machines[i].lines = k.now.machines[i].lines[:1]
	}
	k.saveInventory()
}

// operate runs a command, which may fail only on a full disk.
func (k *soak) operate(args ...string) (ok bool) {
	command := k.start(args...)
	ok = command.Wait() == nil
	if !ok && !k.full {
		k.breach("a command failed", "bridge %v: %s", args, command.output())
	}
	return ok
}

func (k *soak) disable() {
	i := k.anyMachine()
	m := &k.now.machines[i]
	if !m.disabled && k.operate("disable", m.lines[0].name, "--reason", "soak") {
		m.disabled, k.loginsWhenDisabled[i] = true, k.Hosts()[i].Connections()
	}
}

func (k *soak) enable() {
	first := k.anyMachine()
	for n := range k.now.machines {
		m := &k.now.machines[(first+n)%len(k.now.machines)]
		if m.disabled && !k.full {
			m.disabled = false
			k.operate("enable", m.lines[0].name)
			return
		}
	}
}

// fill leaves no space in a folder until the round ends.
func (k *soak) fill(dir string) {
	file, err := os.OpenFile(k.path(dir+"/filler"), os.O_WRONLY|os.O_CREATE, 0o600)
	must(k.t, err)
	defer file.Close()
	k.full = true
	for size, step := int64(0), int64(soakDisk); step >= 4096; step /= 2 {
		if syscall.Fallocate(int(file.Fd()), 0, size, step) == nil {
			size += step
		}
	}
}

// jumpClock makes what is stored look as if the clock had been years out during the last run.
func (k *soak) jumpClock() {
	year := time.Now().UTC().Year()
	wrong := fmt.Sprint(year + []int{-9, 9}[k.random.IntN(2)])
	target, _ := os.Readlink(k.path("logs/latest"))
	id := filepath.Base(target)
	rest, right := strings.CutPrefix(id, fmt.Sprint(year))
	if !right || os.Rename(k.path("logs/runs/"+id), k.path("logs/runs/"+wrong+rest)) != nil {
		return
	}
	must(k.t, os.Remove(k.path("logs/latest")))
	must(k.t, os.Symlink("runs/"+wrong+rest, k.path("logs/latest")))
	redate := strings.NewReplacer(id, wrong+rest, fmt.Sprintf(`"%d-`, year), `"`+wrong+"-")
	for _, name := range []string{"logs/latest/run.json", "logs/.order.json", "state/status.json"} {
		if text, err := os.ReadFile(k.path(name)); err == nil {
			k.write(name, redate.Replace(string(text)))
		}
	}
}
