package trigger

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"bridge/internal/site/config"
	"bridge/internal/system/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// queueOf returns a queue with the triggers 1.json, 2.json and so on, each given as "event user".
func queueOf(t *testing.T, triggers ...string) queue {
	q := queue{t.TempDir()}
	for i, text := range triggers {
		event, user, _ := strings.Cut(text, " ")
		must(t, store.Write(q.triggerFile(string(rune('1'+i))+".json"), &trigger{Event: event, User: user}))
	}
	return q
}

func TestTheOldestUntriedTriggerChoosesTheEvent(t *testing.T) {
	q := queueOf(t, "web ann", "db bob", "web cyd")
	for _, c := range []struct {
		tried map[string]bool
		event string
		names []string
	}{
		{map[string]bool{}, "web", []string{"1.json", "3.json"}},
		{map[string]bool{"1.json": true}, "db", []string{"2.json"}},
		{map[string]bool{"1.json": true, "2.json": true}, "web", []string{"1.json", "3.json"}},
		{map[string]bool{"1.json": true, "2.json": true, "3.json": true}, "", nil},
	} {
		event, names := q.next(c.tried, func(text string) { t.Error(text) })
		if event != c.event || !slices.Equal(names, c.names) {
			t.Errorf("after %v: got %q %v, want %q %v", c.tried, event, names, c.event, c.names)
		}
	}
}

func TestADamagedTriggerWarnsOnceAndBlocksNoOther(t *testing.T) {
	q := queueOf(t, "web ann")
	for _, name := range []string{"0.json", ".half-written.json", "notes.txt"} {
		must(t, os.WriteFile(q.triggerFile(name), []byte("{"), 0o600))
	}
	var warnings []string
	tried := map[string]bool{}
	for range 2 {
		if event, _ := q.next(tried, func(text string) { warnings = append(warnings, text) }); event != "web" {
			t.Errorf("got the event %q, want web", event)
		}
	}
	if len(warnings) != 1 || !strings.Contains(warnings[0], q.triggerFile("0.json")) {
		t.Errorf("got %q, want one warning about 0.json", warnings)
	}
}

func TestEachCallerIsNamedOnce(t *testing.T) {
	q := queueOf(t, "web bob", "web ann", "web bob")
	if got := q.callers([]string{"1.json", "gone.json", "2.json", "3.json"}); got != "bob,ann" {
		t.Errorf("got %q", got)
	}
}

func TestAnAnswerIsCollectedOnce(t *testing.T) {
	for _, done := range []bool{false, true} {
		q := queueOf(t, "web ann")
		if a, err := q.collect("1.json"); a != nil || err != nil {
			t.Fatalf("before the run: got %v, %v", a, err)
		}
		must(t, q.settle([]string{"1.json"}, &answer{Error: "no playbook"}, done))
		if a, err := q.collect("1.json"); err != nil || a == nil || a.Error != "no playbook" {
			t.Fatalf("after the run: got %v, %v", a, err)
		}
		// A trigger that is done has left the queue, and any other still waits.
		if a, err := q.collect("1.json"); a != nil || (err != nil) != done {
			t.Errorf("again, with done = %t: got %v, %v", done, a, err)
		}
	}
}

func TestOnlyOldAnswersAreForgotten(t *testing.T) {
	q := queueOf(t)
	must(t, q.settle([]string{"old.json", "recent.json"}, &answer{}, true))
	must(t, os.Chtimes(q.answerFile("old.json"), time.Time{}, time.Now().Add(-2*answerLife)))
	must(t, q.settle(nil, &answer{}, true))
	left, err := os.ReadDir(q.answerFile(""))
	if err != nil || len(left) != 1 || left[0].Name() != "recent.json" {
		t.Errorf("got %v, %v", left, err)
	}
}

func TestTheLockNamesItsHolderAndIsFreedAfterAnError(t *testing.T) {
	cfg, broken := &config.Config{StateDir: t.TempDir()}, errors.New("broken")
	first, second := &Holder{Config: cfg, Command: "run-all"}, &Holder{Config: cfg, Command: "run"}
	err := first.Hold(t.Context(), func() error {
		err := second.Hold(t.Context(), func() error { return nil })
		if holder, ok := errors.AsType[*LockedError](err); !ok || holder.Command != "run-all" || holder.PID != os.Getpid() {
			t.Errorf("the second command got %v", err)
		}
		return broken
	})
	if !errors.Is(err, broken) {
		t.Errorf("the first command got %v", err)
	}
	must(t, second.Hold(t.Context(), func() error { return nil }))
}
