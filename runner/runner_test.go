package runner_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"bridge/clouds"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// hosts makes a host for each word. What a host does follows from its name.
func hosts(names string) []*inventory.Host {
	var list []*inventory.Host
	for name := range strings.FieldsSeq(names) {
		h := &inventory.Host{ID: name}
		if status, ok := map[string]string{"off": "SHUTOFF", "error": "ERROR"}[name]; ok {
			h.Server = &clouds.Server{Status: status}
		}
		list = append(list, h)
	}
	return list
}

var byName = runner.ActionFunc(func(ctx context.Context, task runner.Task) (runner.Result, error) {
	time.Sleep(time.Second)
	switch task.Host.ID {
	case "slow":
		time.Sleep(29 * time.Second)
	case "bad":
		return runner.Result{Status: runner.Failed}, nil
	case "dead":
		return runner.Result{Status: runner.Changed}, runner.Unreachable.Errorf("refused")
	case "self-disabled":
		return runner.Result{}, runner.Disabled.Errorf("on the host")
	case "silent":
		return runner.Result{}, nil
	case "panic":
		panic("boom")
	case "hang":
		<-ctx.Done()
		return runner.Result{}, runner.Unknown.Errorf("gave up")
	}
	return runner.Result{Status: runner.Unchanged}, task.Proceed()
})

func disabledByName(h *inventory.Host) (string, error) {
	return map[string]string{"disabled": "by name"}[h.ID], nil
}

// summary gives each outcome as its status and the second at which it started.
func summary(outcomes []runner.Outcome, begin time.Time) string {
	var words []string
	for _, o := range outcomes {
		word := string(o.Status)
		if !o.Started.IsZero() {
			word += "@" + o.Started.Sub(begin).String()
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestScheduling(t *testing.T) {
	canary := []playbooks.Batch{{Size: 1}, {Size: 50, Percent: true}}
	for name, test := range map[string]struct {
		hosts  string
		forks  int
		serial []playbooks.Batch
		gate   *float64
		want   string
	}{
		"a slow host holds one slot":      {"slow b c d", 2, nil, nil, "unchanged@0s unchanged@0s unchanged@1s unchanged@2s"},
		"a batch waits for its slowest":   {"a slow c d e", 9, canary, nil, "unchanged@0s unchanged@1s unchanged@1s unchanged@31s unchanged@31s"},
		"forks bound a batch":             {"a b c", 2, []playbooks.Batch{{Size: 3}}, nil, "unchanged@0s unchanged@0s unchanged@1s"},
		"no gate without a percentage":    {"bad bad c", 1, canary, nil, "failed@0s failed@1s unchanged@2s"},
		"the canary is a live host":       {"disabled off bad b", 9, canary, new(0.0), "disabled stopped failed@0s blocked"},
		"a self-disabled host is not one": {"self-disabled bad b c d", 9, canary, new(0.0), "disabled@0s failed@1s blocked blocked blocked"},
		"a window's gate is per host":     {"a dead c disabled", 1, nil, new(0.0), "unchanged@0s unreachable@1s blocked disabled"},
		"the gate closes only beyond":     {"a bad bad d", 1, nil, new(50.0), "unchanged@0s failed@1s failed@2s blocked"},
		"a batch is judged whole":         {"bad b c", 1, []playbooks.Batch{{Size: 2}}, new(50.0), "failed@0s unchanged@1s unchanged@2s"},
		"a panic costs one host":          {"panic b", 1, nil, nil, "failed@0s unchanged@1s"},
		"no result is no success":         {"silent", 1, nil, nil, "unknown@0s"},
		"a hung action has a deadline":    {"hang b", 1, nil, nil, "unknown@0s unchanged@1m10s"},
		"a server in ERROR is not tried":  {"error", 1, nil, nil, "unreachable"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				begin, ended := time.Now(), 0
				outcomes, blocked := runner.Run(t.Context(),
					runner.Play{Hosts: hosts(test.hosts), Action: byName, Serial: test.serial, MaxFailPercentage: test.gate, Timeout: time.Minute},
					runner.Options{Forks: test.forks, Grace: 10 * time.Second, Disabled: disabledByName, Ended: func(runner.Outcome) { ended++ }})
				if diff := cmp.Diff(test.want, summary(outcomes, begin)); diff != "" {
					t.Error(diff)
				}
				if (blocked != "") != strings.Contains(test.want, "blocked") || ended != len(outcomes) {
					t.Errorf("blocked = %q, and %d hosts ended", blocked, ended)
				}
			})
		})
	}
}

func TestChangesDuringAPlay(t *testing.T) {
	for name, want := range map[string]string{
		"stop":       "unchanged@0s blocked@1s blocked",
		"disable":    "unchanged@0s disabled@1s disabled",
		"unreadable": "unchanged@0s blocked@1s blocked",
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var changed atomic.Bool
				begin, stop := time.Now(), make(chan struct{})
				time.AfterFunc(1500*time.Millisecond, func() { // while b is between its start and Proceed
					if changed.Store(true); name == "stop" {
						close(stop)
					}
				})
				outcomes, _ := runner.Run(t.Context(), runner.Play{Hosts: hosts("a b c"), Action: byName}, runner.Options{
					Stop: stop,
					Disabled: func(*inventory.Host) (string, error) {
						switch {
						case changed.Load() && name == "disable":
							return "just now", nil
						case changed.Load() && name == "unreadable":
							return "", errors.New("no emergency file")
						}
						return "", nil
					},
				})
				if diff := cmp.Diff(want, summary(outcomes, begin)); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}
