// Package contract holds the tests that every kind of remote.Session must pass,
// an SSH server to run them against without root, and a fake session for engines.
package contract

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/runner"
)

// A Target is a host that no other test uses, and a client that can reach it.
type Target struct {
	Client *remote.Client
	Host   *inventory.Host
	// AsOperator is given to every job. Such jobs have no secrets or code.
	AsOperator bool
	// Scratch is an empty folder on the host. RunDir and CacheDir are those of host.sh.
	Scratch, RunDir, CacheDir string
	// Root is where the test sees the host's files, if not at /.
	Root string
	// Cut ends the host's connections. It is nil for localhost.
	Cut func()
}

// RunAlone runs a job in a turn of its own.
func (t Target) RunAlone(ctx context.Context, job remote.Job, log io.Writer) (remote.Exit, error) {
	turn := t.Client.Begin(runner.Task{Host: t.Host, Timeout: ample, Proceed: func() error { return nil }}, log)
	defer turn.Close()
	job.AsOperator = t.AsOperator
	return turn.Run(ctx, job)
}

// Run runs each test of the contract on a new target.
func Run(t *testing.T, newTarget func(*testing.T) Target) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			test(&host{T: t, Target: newTarget(t)})
		})
	}
}

var tests = map[string]func(*host){
	"a job returns its status, output and report":      testResult,
	"secrets last as long as their job":                testSecrets,
	"fixed files travel once":                          testFixedFiles,
	"code follows the bastion":                         testCode,
	"a job starts only if it may proceed":              testProceed,
	"output is capped":                                 testCappedOutput,
	"a daemon keeps neither the job nor the lock":      testDaemon,
	"no one gets in between two jobs":                  testTurnKeepsTheHost,
	"a real run waits for a dry one":                   testWaitsForADryRun,
	"a silent bastion cannot keep the host":            testKeepingEnds,
	"the last job frees the host":                      testLastJob,
	"an unlocked job runs beside another":              testUnlocked,
	"jobs share one deadline":                          testOneDeadline,
	"a timeout kills the children":                     testTimeout,
	"a timeout kills a child that is born meanwhile":   testTimeoutWithALateChild,
	"an abandoned job goes on under its lock":          testAbandoned,
	"an abandoned job keeps its timeout":               testAbandonedTimeout,
	"a job runs once however often it is cut off":      testAtMostOnce,
	"a turn goes on after a cut between two jobs":      testCutBetweenJobs,
	"a turn stops if the host was taken during a cut":  testTakenDuringACut,
	"files move over SFTP, through a cut":              testTransfer,
	"a transfer stops when the host is disabled":       testTransferStops,
	"a job asks the bastion":                           testQuestions,
	"a question with no answer is reported":            testUnanswered,
	"an answer arrives although the connection is cut": testAnswerAfterACut,
}

// A host is one test's view of its target.
type host struct {
	*testing.T
	Target
}

// A turn is a session with its log.
type turn struct {
	*remote.Turn
	host *host
	ctx  context.Context
	// abandon ends the turn's context, as a second Ctrl-C does.
	abandon context.CancelFunc
	log     *buffer
}

type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// ample is a timeout that no test reaches.
const ample = 3 * time.Minute

// hold is a command that notes its start, and waits for release.
const hold = "echo ran >>started; until test -e go; do sleep 0.05; done"

func (h *host) begin(timeout time.Duration) *turn {
	return h.beginIf(timeout, func() error { return nil })
}

func (h *host) beginIf(timeout time.Duration, proceed func() error) *turn {
	t := &turn{host: h, log: &buffer{}}
	t.ctx, t.abandon = context.WithCancel(context.Background())
	t.Turn = h.Client.Begin(runner.Task{Host: h.Host, Timeout: timeout, Proceed: proceed}, t.log)
	h.Cleanup(t.abandon) // which also ends a job's wait if the test has failed
	return t
}

// try runs a job in the scratch folder.
func (t *turn) try(job remote.Job) (remote.Exit, error) {
	job.Command, job.AsOperator = "cd "+t.host.Scratch+"\n"+job.Command, t.host.AsOperator
	return t.Run(t.ctx, job)
}

// must runs a job that is to exit 0.
func (t *turn) must(job remote.Job) remote.Exit {
	t.host.Helper()
	exit, err := t.try(job)
	if err != nil || exit.Code != 0 {
		t.host.Fatalf("%s: exit status %d, %v\n%.2000s", job.Command, exit.Code, err, t.log)
	}
	return exit
}

// start runs a job in the background, and returns a function that waits for it.
func (t *turn) start(job remote.Job) func() (remote.Exit, error) {
	wait := sync.OnceValues(func() (remote.Exit, error) { return t.try(job) })
	go wait() //nolint:errcheck // the caller gets the result
	return wait
}

// kick tries a job in a turn of its own.
func (h *host) kick() error {
	t := h.begin(ample)
	defer t.Close()
	_, err := t.try(remote.Job{Command: "echo kicked >>kicks", Last: true})
	return err
}

func (h *host) path(name string) string {
	if !path.IsAbs(name) {
		name = path.Join(h.Scratch, name)
	}
	return h.Root + name
}

// read returns a file of the host, or nothing if it is missing.
func (h *host) read(name string) string {
	data, _ := os.ReadFile(h.path(name))
	return string(data)
}

func (h *host) exists(name string) bool {
	_, err := os.Lstat(h.path(name))
	return err == nil
}

func (h *host) write(name, text string) {
	h.Helper()
	h.check(os.WriteFile(h.path(name), []byte(text), 0o600))
}

func (h *host) release() { h.write("go", "") }

func (h *host) await(what string, done func() bool) {
	h.Helper()
	for deadline := time.Now().Add(ample); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.Fatal("gave up waiting for", what)
		}
	}
}

func (h *host) awaitStart() { h.await("the job", func() bool { return h.read("started") != "" }) }

func (h *host) awaitFree() { h.await("the lock", func() bool { return h.kick() == nil }) }

func (h *host) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) equal(got, want any) {
	h.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		h.Fatalf("(-want +got):\n%.4000s", diff)
	}
}

// fails checks an error's status, and that its text has some parts.
func (h *host) fails(err error, status runner.Status, parts ...string) {
	h.Helper()
	if err == nil || runner.StatusOf(err) != status {
		h.Fatalf("got %v, want the status %s", err, status)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			h.Errorf("no %q in %q", part, err)
		}
	}
}

func (h *host) needsRoot() {
	if h.AsOperator {
		h.Skip("the operator's jobs have no secrets or code")
	}
}

func (h *host) needsNetwork() {
	if h.Cut == nil {
		h.Skip("localhost has no connection to cut")
	}
}

// numbers returns what seq prints for last.
func numbers(last int) string {
	var b strings.Builder
	for n := 1; n <= last; n++ {
		fmt.Fprintln(&b, n)
	}
	return b.String()
}
