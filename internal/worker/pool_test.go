package worker

import (
	"context"
	"errors"
	"os/exec"
	"testing"
	"time"

	"bridge/runner"
)

func TestThePoolGrowsOnlyWhenItPays(t *testing.T) {
	for _, c := range []struct {
		waiting, want int
		cost          float64
	}{{10, 1, 0.03}, {50, 3, 0.03}, {500, 8, 0.03}, {2, 3, 1}} {
		p := NewPool(Options{Size: 8})
		p.waiting = c.waiting
		p.grow(0.6, true)
		p.grow(c.cost, false)
		if p.slots != c.want {
			t.Errorf("%d callers at %g s each get %d processes", c.waiting, c.cost, p.slots)
		}
	}
}

// shellPool has one process, which replies with its ID unless it is told to misbehave.
func shellPool(t *testing.T) *Pool {
	p := NewPool(Options{Size: 1, MaxReply: 100, Start: func() (*Process, error) {
		return &Process{Cmd: exec.Command("sh", "-c", `read -r _; while read -r line; do
			case $line in *hang*) sleep 600 ;; *crash*) echo no memory >&2; exit ;; *flood*) printf %0200d 1 ;; esac; echo $$; done`)}, nil
	}})
	t.Cleanup(p.Close)
	return p
}

func ask(ctx context.Context, p *Pool, limit time.Duration, request string) (id int, err error) {
	err = p.Do(ctx, limit, func(process *Process) (float64, error) { return 0, process.Ask(request, &id) })
	return id, err
}

func TestABadProcessCostsOneCaller(t *testing.T) {
	p := shellPool(t)
	for request, want := range map[string]string{"hang": ErrTimeout.Error(), "crash": "sh ended: no memory", "flood": ErrTooLarge.Error()} {
		first, _ := ask(t.Context(), p, time.Minute, "")
		if again, err := ask(t.Context(), p, time.Minute, ""); err != nil || again != first {
			t.Fatalf("process %d was not kept: %d, %v", first, again, err)
		}
		limit := map[bool]time.Duration{true: 50 * time.Millisecond, false: time.Minute}[request == "hang"]
		if _, err := ask(t.Context(), p, limit, request); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", request, err, want)
		}
		if next, err := ask(t.Context(), p, time.Minute, ""); err != nil || next == first {
			t.Errorf("after a %s, got process %d and %v", request, next, err)
		}
	}
}

func TestNobodyWaitsForAStuckProcess(t *testing.T) {
	p := shellPool(t)
	p.stuckAfter = 10 * time.Millisecond
	ctx, interrupt := context.WithCancel(t.Context())
	lent, ended := make(chan bool), make(chan error)
	go func() {
		ended <- p.Do(ctx, time.Hour, func(process *Process) (float64, error) {
			close(lent)
			return 0, process.Ask("hang", new(int))
		})
	}()
	<-lent
	waiting, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := ask(waiting, p, time.Minute, ""); err != nil {
		t.Error(err)
	}
	interrupt()
	if err := <-ended; errors.Is(err, ErrTimeout) || runner.StatusOf(err) != runner.Blocked {
		t.Errorf("the interrupted caller got %v", err)
	}
}
