package deploy

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"bridge/internal/action"
	shell "bridge/internal/action/run"
	"bridge/internal/record"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/runner"
)

// A bastion is a site whose localhost commands are real, and whose puppet plays
// go to a function that reaches no host.
type bastion struct {
	t      *testing.T
	dir    string
	engine action.Engine
	others action.Engines // of kinds that no play has

	mu       sync.Mutex
	warnings []string
}

// applying is an engine that calls a function in each host's turn.
type applying func(play *action.BoundPlay, s action.Session) (runner.Result, error)

func (applying) Check(context.Context, *action.BoundPlay, bool) error { return nil }

func (f applying) Load(_ context.Context, play *action.BoundPlay) (action.Steps, error) {
	return play.Step(f.on(play)).Only(), nil
}

func (f applying) on(play *action.BoundPlay) action.Action {
	return action.Func(func(_ context.Context, s action.Session) (runner.Result, error) { return f(play, s) })
}

var unchanged = runner.Result{Status: runner.Unchanged}

// newBastion writes files, given as pairs of a name and a text.
func newBastion(t *testing.T, playbooks string, files ...string) *bastion {
	t.Parallel()
	b := &bastion{t: t, dir: t.TempDir()}
	b.engine = applying(func(*action.BoundPlay, action.Session) (runner.Result, error) { return unchanged, nil })
	b.write("bridge.yaml", "inventory: {sources: [hosts], emergency: emergency}\nsecrets: {dir: secrets}\nssh: {known_hosts: known_hosts}\n"+
		"state_dir: state\nlog_dir: logs\nforks: 1\nplaybooks: "+playbooks,
		"hosts", "[web]\nweb1\nweb2", "emergency", "[disabled]", "secrets/README", "", "state/.keep", "")
	b.write(files...)
	return b
}

func (b *bastion) write(files ...string) {
	b.t.Helper()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(b.dir, files[i])
		b.must(os.MkdirAll(filepath.Dir(path), 0o700))
		b.must(os.WriteFile(path, []byte(files[i+1]+"\n"), 0o600))
	}
}

func (b *bastion) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bastion) config() *config.Config {
	cfg, err := config.Load(filepath.Join(b.dir, "bridge.yaml"))
	b.must(err)
	return cfg
}

func (b *bastion) warn(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.warnings = append(b.warnings, text)
}

// try makes a run of every playbook, by default a run-all.
func (b *bastion) try(req Request) (*record.Run, error) {
	books, err := site.ConfiguredPlaybooks(b.config())
	b.must(err)
	if req.Kind == "" {
		req.Kind = RunAll
	}
	req.Playbooks, req.Warn, req.Engines = books, b.warn, action.Engines{"run": shell.Engine{}, "puppet": b.engine}
	maps.Copy(req.Engines, b.others)
	return Run(b.t.Context(), b.config(), req)
}

// run is try for a run that must begin, and checks its entries.
func (b *bastion) run(req Request, want ...string) *record.Run {
	b.t.Helper()
	rec, err := b.try(req)
	b.must(err)
	b.entries(rec, want...)
	return rec
}

// entries checks a record's entries, each given as "host status".
func (b *bastion) entries(rec *record.Run, want ...string) {
	b.t.Helper()
	var got []string
	for _, h := range rec.Hosts {
		got = append(got, fmt.Sprint(h.Host, " ", h.Status))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		b.t.Fatalf("entries (-want +got):\n%s\n%+v", diff, rec)
	}
}

func (b *bastion) contains(got any, want string) {
	b.t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		b.t.Errorf("no %q in %v", want, got)
	}
}

func (b *bastion) equal(got, want any) {
	b.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		b.t.Errorf("(-want +got):\n%s", diff)
	}
}
