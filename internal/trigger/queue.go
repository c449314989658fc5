package trigger

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bridge/internal/record"
	"bridge/internal/system/store"
)

// answerLife is how long an answer waits for a caller, who may have hung up.
const answerLife = 24 * time.Hour

// A queue is the triggers of a state_dir. Each is a file in triggers/ until its
// run is recorded; its answer is a file of the same name in trigger-answers/.
type queue struct{ stateDir string }

type trigger struct {
	store.Versioned
	Event string    `json:"event"`
	User  string    `json:"user"`
	Since time.Time `json:"since"`
}

// An answer tells a trigger's caller about its run, or why there was none.
type answer struct {
	store.Versioned
	Run   *record.Run `json:"run,omitempty"`
	Error string      `json:"error,omitempty"`
}

func (q queue) triggerFile(name string) string { return filepath.Join(q.stateDir, "triggers", name) }

func (q queue) answerFile(name string) string {
	return filepath.Join(q.stateDir, "trigger-answers", name)
}

// add writes a trigger down, and returns its name. Names sort by time.
func (q queue) add(event string) (string, error) {
	now := time.Now().UTC()
	name := now.Format("20060102T150405.000000Z-") + rand.Text()[:8] + ".json"
	if err := store.Write(q.triggerFile(name), &trigger{Event: event, User: record.Operator(), Since: now}); err != nil {
		return "", fmt.Errorf("cannot write the trigger down: %w; run bridge as root, or free some space in state_dir", err)
	}
	return name, nil
}

// next returns the event of the oldest trigger that is not in tried, and the
// names of all that event's triggers. It adds unreadable ones to tried.
func (q queue) next(tried map[string]bool, warn func(string)) (event string, names []string) {
	entries, err := os.ReadDir(q.triggerFile(""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		warn("cannot look for triggers: " + err.Error())
	}
	byEvent := map[string][]string{}
	var waiting []string
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") || !strings.HasSuffix(name, ".json") {
			continue
		}
		var t trigger
		if err := store.Read(q.triggerFile(name), &t); err != nil {
			if !tried[name] && !errors.Is(err, fs.ErrNotExist) {
				warn(err.Error())
			}
			tried[name] = true
			continue
		}
		byEvent[t.Event] = append(byEvent[t.Event], name)
		if !tried[name] {
			waiting = append(waiting, t.Event)
		}
	}
	if len(waiting) == 0 {
		return "", nil
	}
	return waiting[0], byEvent[waiting[0]]
}

// callers returns who asked for some triggers.
func (q queue) callers(names []string) string {
	var users []string
	for _, name := range names {
		var t trigger
		if store.Read(q.triggerFile(name), &t) == nil && !slices.Contains(users, t.User) {
			users = append(users, t.User)
		}
	}
	return strings.Join(users, ",")
}

// settle answers some triggers, and then, if they are done, deletes them.
func (q queue) settle(names []string, a *answer, done bool) error {
	q.forgetAnswers()
	var problem error
	for _, name := range names {
		problem = errors.Join(problem, store.Write(q.answerFile(name), a))
		if done {
			if err := os.Remove(q.triggerFile(name)); !errors.Is(err, fs.ErrNotExist) {
				problem = errors.Join(problem, err)
			}
		}
	}
	return problem
}

// forgetAnswers removes the answers that nobody came for.
func (q queue) forgetAnswers() {
	entries, _ := os.ReadDir(q.answerFile(""))
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > answerLife {
			os.Remove(q.answerFile(entry.Name()))
		}
	}
}

// collect takes a trigger's answer. While it is still to come, both results are nil.
func (q queue) collect(name string) (*answer, error) {
	_, queued := os.Stat(q.triggerFile(name)) // This comes first, since settle writes the answer before it removes the trigger.
	var a answer
	switch err := store.Read(q.answerFile(name), &a); {
	case err == nil:
		os.Remove(q.answerFile(name))
		return &a, nil
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case queued != nil:
		return nil, fmt.Errorf("the trigger %s was removed without an answer; bridge runs shows whether it ran", q.triggerFile(name))
	}
	return nil, nil
}
