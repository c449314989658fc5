package contract

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"bridge/internal/remote"
	"bridge/runner"
)

var holder = regexp.MustCompile(`^run 42 of \S*@\S+ has held it since \d{4}-\d\d-\d\dT[\d:]{8}Z$`)

func testTurnKeepsTheHost(h *host) {
	t := h.begin(ample)
	t.RunID = "42"
	refused := func() {
		h.Helper()
		err := h.kick()
		h.fails(err, runner.Busy)
		if !holder.MatchString(err.Error()) {
			h.Errorf("%q does not say who holds the host, and since when", err)
		}
	}
	t.must(remote.Job{Command: "true"})
	refused()
	wait := t.start(remote.Job{Command: hold})
	h.awaitStart()
	refused()
	h.release()
	_, err := wait()
	h.check(err)
	refused()
	t.must(remote.Job{Command: "true", Unlocked: true})
	refused()
	t.must(remote.Job{Command: "test ! -e kicks"}) // as a play's check
	t.Close()
	h.check(h.kick())
}

func testWaitsForADryRun(h *host) {
	dry, waiter := h.begin(ample), h.begin(ample)
	defer waiter.Close()
	dry.RunID, dry.DryRun = "42", true
	dry.must(remote.Job{Command: "true"})
	wait := waiter.start(remote.Job{Command: "true"})
	h.await("the wait", func() bool { return strings.Contains(waiter.log.String(), "waiting, since the dry run 42 of ") })
	dry.Close()
	_, err := wait()
	h.check(err)
}

// The host notes when its wait for the next job ends. The test moves that into the past.
func testKeepingEnds(h *host) {
	t := h.begin(ample)
	defer t.Close()
	t.must(remote.Job{Command: `printf %s "$BRIDGE_JOB" >job`})
	kept := h.read("job") + "/kept"
	var until, now int
	_, err := fmt.Sscan(h.read(kept)+h.read("/proc/uptime"), &until, &now)
	h.check(err)
	h.equal(until > now && until <= now+int(h.Client.Grace().Seconds()), true)
	h.write(kept, fmt.Sprintln(now))
	h.awaitFree()
	_, err = t.try(remote.Job{Command: "touch ran"})
	h.fails(err, runner.Failed, "another run took the host")
}

func testLastJob(h *host) {
	t := h.begin(ample)
	defer t.Close()
	t.must(remote.Job{Command: "true"})
	t.must(remote.Job{Command: "true", Last: true})
	h.awaitFree()
}

func testUnlocked(h *host) {
	first, second := h.begin(ample), h.begin(ample)
	defer second.Close()
	wait := first.start(remote.Job{Command: hold})
	h.awaitStart()
	second.must(remote.Job{Command: "touch go", Unlocked: true})
	_, err := wait()
	h.check(err)
	first.Close()
	second.must(remote.Job{Command: "true"}) // its first job with the lock
}

// Each job would fit in the timeout. A slow machine only makes it pass sooner.
func testOneDeadline(h *host) {
	t := h.begin(3 * time.Second)
	defer t.Close()
	_, err := t.try(remote.Job{Command: "sleep 2.1"})
	if err == nil {
		_, err = t.try(remote.Job{Command: "sleep 2.9"})
	}
	h.fails(err, runner.Timeout, "3s")
	_, err = t.try(remote.Job{Command: "touch ran"})
	h.fails(err, runner.Timeout, "earlier jobs")
	h.equal(h.exists("ran"), false)
}

// stubborn starts processes that are hard to end, and notes their IDs.
const stubborn = `trap '' TERM; setsid sleep 170 & echo $! >pids; (sleep 170 & echo $! >>pids); echo $$ >>pids; echo ran >started; sleep 170`

func (h *host) awaitDeaths() {
	for pid := range strings.FieldsSeq(h.read("pids")) {
		h.await("the end of process "+pid, func() bool { return h.read("/proc/"+pid+"/cmdline") == "" })
	}
}

func testTimeout(h *host) {
	t := h.begin(2 * time.Second)
	_, err := t.try(remote.Job{Command: stubborn})
	h.fails(err, runner.Timeout, "killed after 2s")
	t.Close()
	h.awaitDeaths()
	h.check(h.kick())
}

// The job's shell leaves a child in a session of its own, and then ends, so nothing links the child to the job.
func testTimeoutWithALateChild(h *host) {
	t := h.begin(2 * time.Second)
	defer t.Close()
	_, err := t.try(remote.Job{Command: `leave() {
			trap '' TERM
			setsid sh -c 'echo $$ >pids; exec sleep 170' &
			until test -s pids; do sleep 0.05; done
			exit
		}
		trap leave TERM; sleep 170 & wait`})
	h.fails(err, runner.Timeout, "killed after 2s")
	h.awaitDeaths()
}

func testAbandoned(h *host) {
	t := h.begin(ample)
	wait := t.start(remote.Job{Command: hold + "; seq 100000; touch finished"})
	h.awaitStart()
	t.abandon()
	_, err := wait()
	h.fails(err, runner.Unknown, "the job goes on")
	t.Close()
	h.fails(h.kick(), runner.Busy, "has held it since")
	h.release()
	h.awaitFree()
	h.equal(h.exists("finished"), true)
}

func testAbandonedTimeout(h *host) {
	t := h.begin(2 * time.Second)
	wait := t.start(remote.Job{Command: stubborn})
	go func() {
		_, _ = wait()
		t.abandon() // a very slow machine may reach the timeout first
	}()
	h.await("the job", func() bool { return h.exists("started") || t.ctx.Err() != nil })
	t.abandon()
	_, _ = wait()
	t.Close()
	h.awaitFree()
	h.awaitDeaths()
}

func testAtMostOnce(h *host) {
	h.needsNetwork()
	t := h.begin(ample)
	defer t.Close()
	wait := t.start(remote.Job{Command: "seq 1 5000; " + hold + "; seq 5001 9000; until test -e more; do sleep 0.05; done; printf end; exit 3"})
	h.await("the first output", func() bool { return t.log.String() == numbers(5000) })
	h.Cut()
	h.release()
	h.await("the second output", func() bool { return len(t.log.String()) >= len(numbers(9000)) })
	h.Cut()
	h.write("more", "")
	exit, err := wait()
	h.check(err)
	h.equal(exit.Code, 3)
	h.equal(t.log.String(), numbers(9000)+"end")
	h.equal(h.read("started"), "ran\n")
	h.fails(h.kick(), runner.Busy) // the new connection keeps the host
}

func testCutBetweenJobs(h *host) {
	h.needsNetwork()
	t := h.begin(ample)
	defer t.Close()
	t.must(remote.Job{Command: "echo first >>jobs"})
	h.Cut()
	t.must(remote.Job{Command: "echo second >>jobs"})
	h.equal(h.read("jobs"), "first\nsecond\n")
}

func testTakenDuringACut(h *host) {
	h.needsNetwork()
	t := h.begin(ample)
	defer t.Close()
	t.must(remote.Job{Command: "true"})
	h.Cut()
	h.awaitFree()
	_, err := t.try(remote.Job{Command: "touch ran"})
	h.fails(err, runner.Failed, "another run took the host")
	h.equal(h.exists("ran"), false)
}
