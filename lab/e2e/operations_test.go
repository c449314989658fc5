//go:build lab

package e2e

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"bridge/internal/record"
	"bridge/runner"
)

var (
	soakSeed   = flag.Uint64("seed", 1, "chooses what happens in a soak, and when")
	soakRounds = flag.Int("rounds", 16, "the length of the soak of operations")
)

const soakDisk = 32 << 20 // the size of state_dir, and of log_dir

// soakManifest writes down which code a machine ran, and every secret that it could see.
const soakManifest = `read first <first || first=none; read last <last || last=none
echo "start $first $last" >>/tmp/ledger
grep -rhoas 'marked-[s]ecret-value-[0-9][0-9]*' /run/bridge/ . >>/tmp/ledger || true
test ! -e /tmp/fail
echo end >>/tmp/ledger`

// A soak is a site, what the model says of it, and the round that is under way.
type soak struct {
	*site
	random   *rand.Rand
	decks    map[moments][]operation
	now      model
	commits  []string
	named    int
	usual    time.Duration // how long a run takes
	roster   []string      // the names that the last run-all had, if that is certain
	breaches map[string]int
	seen     map[string]int // counts, to show what the soak exercised

	round              int
	before, during     string // the operations
	atStart            model
	full               bool
	logins             []int
	loginsWhenDisabled map[int]int
	run                *invocation
	background         *exec.Cmd // a checkout that the run starts within
}

// TestSoakOfOperations makes a run in each round, with an operation before it
// and often another at a random moment within it. Each machine keeps a ledger,
// against which the model and bridge's own claims are checked.
func TestSoakOfOperations(t *testing.T) {
	k := newSoak(newSite(t, "a", "b", "c"))
	for k.round = range *soakRounds {
		k.play()
		k.judge()
		k.tidy()
	}
	t.Logf("seed %d, %d rounds, breaches %v, seen %v", *soakSeed, *soakRounds, k.breaches, k.seen)
	// Most checks pass if nothing happens, so a soak must show that it reached each.
	for _, what := range []string{"applies", "calm rounds", "left alone"} {
		if k.seen[what] == 0 {
			t.Errorf("the soak saw no %q; give it more rounds", what)
		}
	}
}

func newSoak(s *site) *soak {
	k := &soak{
		site: s, random: rand.New(rand.NewPCG(*soakSeed, 0)), decks: map[moments][]operation{},
		usual: time.Second, breaches: map[string]int{}, seen: map[string]int{},
	}
	s.scripted(soakManifest)
	s.configure("puppet: {code: code}")
	for _, dir := range []string{"state", "logs"} {
		must(s.t, os.Mkdir(s.path(dir), 0o750))
		must(s.t, syscall.Mount("soak", s.path(dir), "tmpfs", 0, fmt.Sprint("mode=750,size=", soakDisk)))
		s.t.Cleanup(func() { must(s.t, syscall.Unmount(s.path(dir), syscall.MNT_DETACH)) })
	}
	k.now.secrets = []string{"group_vars/web", "group_vars/db"}
	for _, h := range s.Hosts() {
		line := inventoryLine{k.newName(), k.anyGroup()}
		k.now.machines = append(k.now.machines, machine{address: h.Address, lines: []inventoryLine{line}})
		k.now.secrets = append(k.now.secrets, "host_vars/"+line.name)
	}
	k.saveInventory()
	for n := range k.now.secrets {
		s.write(k.secretFile(n), fmt.Sprintf("key%d: %s\n", n, soakSecret(n)))
	}
	for name, text := range map[string]string{"first": "0", "last": "0", ".gitignore": "*.bak", ".gitattributes": "last filter=slow"} {
		s.write("code/"+name, text+"\n")
	}
	k.gitIn("code", "init", "-q")
	k.gitIn("code", "add", ".")
	k.gitIn("code", "commit", "-qm", "first")
	k.gitIn("code", "worktree", "add", "-q", "--detach", s.path("author"))
	k.commits = []string{k.gitIn("code", "rev-parse", "HEAD")}
	return k
}

// draw deals from a shuffled deck, so that even a short soak has most operations.
func (k *soak) draw(when moments) operation {
	deck := k.decks[when]
	if len(deck) == 0 {
		deck = slices.DeleteFunc(slices.Clone(operations), func(o operation) bool { return o.when&when == 0 })
		k.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	}
	k.decks[when] = deck[1:]
	return deck[0]
}

func (k *soak) play() {
	k.loginsWhenDisabled, k.logins = map[int]int{}, nil
	before := k.draw(beforeRun)
	k.before, k.during = before.name, ""
	before.do(k)
	k.atStart = k.now.clone()
	for _, h := range k.Hosts() {
		k.logins = append(k.logins, h.Connections())
	}

	began := time.Now()
	k.run = k.start("run-all", "--json")
	if k.background != nil {
		must(k.t, k.background.Wait())
		k.background = nil
	}
	if k.random.IntN(5) >= 2 {
		during, share := k.draw(duringRun), k.random.Float64()
		k.during = during.name
		time.Sleep(time.Duration(share * share * float64(k.usual))) // most of a run's reading is early
		during.do(k)
	}
	_ = k.run.Wait()
	switch k.during {
	case "":
		k.usual = (3*k.usual + time.Since(began)) / 4
	case "cut", "kill":
		for _, h := range k.Hosts() {
			k.await("the sessions to end", func() bool { return h.Command(`pgrep -P "$(cat /run/sshd.pid)"`).Run() != nil })
			k.on(h.Name, "mkdir -p /run/bridge; flock -w 120 /run/bridge/lock true")
		}
	}
}

func (k *soak) tidy() {
	files := []string{k.path("state/filler"), k.path("logs/filler"), k.path("code/secret.bak")}
	for _, h := range k.Hosts() {
		files = append(files, h.Path("/tmp/fail"), h.Path("/tmp/ledger"))
	}
	for _, file := range files {
		must(k.t, os.RemoveAll(file))
	}
	k.full = false
	// Two names for one machine make one of them busy, so no round is calm while a copy stays.
	if k.random.IntN(3) > 0 {
		k.removeCopiedLines()
	}
}

// breach fails the test, and gives the details of the first few of each kind.
func (k *soak) breach(kind, format string, args ...any) {
	k.t.Helper()
	k.breaches[kind]++
	if k.breaches[kind] <= 3 {
		k.t.Errorf("round %d (before: %s; during: %s): %s: %s\nthe model: %+v", k.round, k.before, k.during, kind, fmt.Sprintf(format, args...), k.now)
	}
}

// A ledger is what a machine did in one round.
type ledger struct {
	starts, ends int
	commits      []string // as each of the code's two files gave it
	secrets      []string
}

func (k *soak) ledger(i int) (l ledger) {
	text, err := os.ReadFile(k.Hosts()[i].Path("/tmp/ledger"))
	if !errors.Is(err, fs.ErrNotExist) {
		must(k.t, err)
	}
	for line := range strings.Lines(string(text)) {
		switch words := strings.Fields(line); words[0] {
		case "start":
			l.starts, l.commits = l.starts+1, append(l.commits, words[1:]...)
		case "end":
			l.ends++
		default:
			l.secrets = append(l.secrets, words[0])
		}
	}
	slices.Sort(l.secrets)
	l.commits, l.secrets = slices.Compact(l.commits), slices.Compact(l.secrets)
	return l
}

// calm reports whether nothing stood in the run's way, so that it must succeed.
func (k *soak) calm() bool {
	return k.during == "" && !k.full && k.before != "break a host" && k.before != "begin a checkout" && len(k.now.names()) == len(k.now.machines)
}

func (k *soak) judge() {
	var run record.Run
	_ = json.Unmarshal(k.run.stdout.Bytes(), &run) // a refused or killed run prints none
	code, unfinished := k.run.ProcessState.ExitCode(), false
	k.seen[fmt.Sprint("exit ", code)]++
	if k.calm() {
		k.seen["calm rounds"]++
	}
	for i := range k.now.machines {
		l := k.ledger(i)
		k.seen["applies"] += l.starts
		unfinished = unfinished || l.starts > l.ends
		k.judgeMachine(i, l)
		k.judgeEntries(i, l, &run)
	}
	if strings.Contains(k.run.output(), mark) {
		k.breach("a secret was printed", "%s", k.run.output())
	}
	if k.calm() && code != 0 {
		k.breach("it did not recover", "exit %d: %s", code, k.run.output())
	}
	k.judgeStatus(code == 1 || code == 2 && run.ID != "" || unfinished)
	k.judgeHistory(&run)
}

// judgeMachine compares a ledger with the model, as the model was at the start or the end of the run.
func (k *soak) judgeMachine(i int, l ledger) {
	was, is := k.atStart.machines[i], k.now.machines[i]
	logins, disabledNow := k.loginsWhenDisabled[i]
	if is.disabled && (was.disabled || disabledNow && logins == k.logins[i]) {
		k.seen["left alone"]++
		if l.starts > 0 || was.disabled && k.Hosts()[i].Connections() > k.logins[i] {
			k.breach("a disabled machine was touched", "%s: %+v\n%s", is.address, l, k.run.stderr.String())
		}
	}
	if others := missingFrom(slices.Concat(k.atStart.secretsOf(i), k.now.secretsOf(i)), l.secrets); len(others) > 0 {
		k.breach("a machine got another's secret", "%s: %v", is.address, others)
	}
	if len(l.commits) > 1 || len(missingFrom([]string{fmt.Sprint(k.atStart.commit), fmt.Sprint(k.now.commit)}, l.commits)) > 0 {
		k.breach("a machine ran mixed or stale code", "%s: %v", is.address, l.commits)
	}
	if k.calm() && !is.disabled && (l.ends != 1 || !slices.Equal(l.secrets, k.now.secretsOf(i))) {
		k.breach("a live machine went without", "%s: %+v\n%s", is.address, l, k.run.stderr.String())
	}
}

// judgeEntries compares what the record says of a machine with its ledger.
func (k *soak) judgeEntries(i int, l ledger, run *record.Run) {
	if run.ID == "" || k.during == "rename and reuse" { // which machine a name stood for is then not certain
		return
	}
	var sure, possible int // applies that ran to their end
	for _, h := range run.Hosts {
		if !slices.ContainsFunc(slices.Concat(k.atStart.machines[i].lines, k.now.machines[i].lines), func(l inventoryLine) bool { return l.name == h.Host }) {
			continue
		}
		if h.Status.Converged() {
			sure++
			k.judgeRevision(h.Revision, l)
		} else if h.Status == runner.Unknown {
			possible++
		}
	}
	if l.ends < sure || l.ends > sure+possible {
		k.breach("the record is not true", "%s: %+v\n%s", k.now.machines[i].address, l, k.run.stderr.String())
	}
}

// judgeRevision checks that the record names the commit that a machine ran. Only
// while the tree is being changed may it be marked as edited instead.
func (k *soak) judgeRevision(revision string, l ledger) {
	named, _, _ := strings.Cut(revision, "/")
	ran := slices.IndexFunc(k.commits, func(commit string) bool { return strings.HasPrefix(commit, named) })
	marked := strings.Trim(named, "0123456789abcdef") != ""
	if !slices.Contains(l.commits, fmt.Sprint(ran)) && (!marked || k.calm()) {
		k.breach("the record names another commit", "%s, for %v", revision, l.commits)
	}
}

func (k *soak) judgeStatus(trouble bool) {
	check := k.start("status", "--check")
	ok := check.Wait() == nil
	// A failure no longer counts once its host is disabled or has left.
	if slices.Contains([]string{"disable", "rename", "rename and reuse", "copy a line"}, k.during) {
		return
	}
	if trouble && ok {
		k.breach("status hid trouble", "%s%s", check.output(), k.run.stderr.String())
	} else if k.calm() && !trouble && !ok {
		k.breach("status saw trouble that was over", "%s", check.output())
	}
}

func (k *soak) judgeHistory(run *record.Run) {
	names, last := k.now.names(), k.roster
	k.roster = nil
	if run.ID == "" || k.full || !slices.Equal(names, k.atStart.names()) {
		return
	}
	k.roster = names
	if last != nil && (!slices.Equal(run.Left, missingFrom(names, last)) || !slices.Equal(run.Joined, missingFrom(last, names))) {
		k.breach("the fleet changed silently", "from %v to %v, with left %v and joined %v", last, names, run.Left, run.Joined)
	}
	newest := k.start("runs", "--last", "1")
	if newest.Wait() != nil || !strings.Contains(newest.output(), run.ID) {
		k.breach("the newest run is hidden", "not %s: %s", run.ID, newest.output())
	}
}
