package deploy

import (
	"context"
	"io/fs"
	"os/exec"
	"strings"
	"testing"

	"bridge/internal/action"
	"bridge/internal/code/bundle"
	"bridge/internal/code/refs"
	"bridge/internal/site"
	"bridge/runner"
)

// commitCode makes the folder code a repository that the site's Puppet uses, with a branch trial.
func (b *bastion) commitCode(secrets string) {
	b.t.Helper()
	b.write("bridge.yaml", "inventory: {sources: [hosts]}\nstate_dir: state\nlog_dir: logs\nforks: 1\nplaybooks: [site.yaml]\npuppet: {code: code}\n"+secrets)
	cmd := exec.Command("sh", "-ec", "cd code; git init -qb main; git add -A; git -c user.name=t -c user.email=t@localhost commit -qm one; git branch trial")
	cmd.Dir = b.dir
	b.must(cmd.Run())
}

func (b *bastion) pin(pattern string) {
	b.t.Helper()
	gen, err := site.Open(b.t.Context(), b.config(), site.Options{Warn: b.warn})
	b.must(err)
	defer gen.Close()
	_, err = gen.Pin(b.t.Context(), &refs.Pin{Pattern: pattern, Ref: "trial"})
	b.must(err)
}

func TestARefShipsNoBackupOfAPrivateFile(t *testing.T) {
	b := newBastion(t, "[]", "site.yaml", onWeb1, "code/.gitignore", "vault*\nlocal", "code/local", "",
		"code/vault-pass", "the-new-password", "code/vault-pass.old", "an-old-password")
	b.commitCode("secrets: {vault_password_file: code/vault-pass}")
	b.engine = applying(func(play *action.BoundPlay, _ action.Session) (runner.Result, error) {
		g := play.Generation
		code, err := g.Snapshot(t.Context(), "test", []bundle.Source{{Dir: g.Puppet.Code, As: "code"}})
		if err != nil {
			return runner.Result{}, err
		}
		names, err := fs.Glob(code, "code/[a-z]*")
		b.equal(names, []string{"code/local"})
		return unchanged, err
	})
	b.run(Request{Kind: Kick, Limit: "web1", Ref: "trial"}, "web1 unchanged")
}

// stepping is an engine whose steps are named by a function.
type stepping struct {
	applying
	names func(*action.BoundPlay) string
}

func (e stepping) Load(_ context.Context, play *action.BoundPlay) (action.Steps, error) {
	return func(_ context.Context, take func(action.Step) []runner.Outcome) error {
		for name := range strings.FieldsSeq(e.names(play)) {
			take(action.Step{Name: name, Hosts: play.Targets, Action: e.on(play)})
		}
		return nil
	}, nil
}

func TestHostsWhoseRefHasOtherStepsAreDropped(t *testing.T) {
	b := newBastion(t, "[]", "site.yaml", "- {hosts: all, puppet: {}}", "code/README", "")
	b.commitCode("")
	b.pin("web1")
	var live *action.BoundPlay
	b.engine = stepping{b.engine.(applying), func(play *action.BoundPlay) string {
		if play.Generation.IsAtRef() {
			return "first other last"
		}
		live = play
		return "first second last"
	}}
	rec := b.run(Request{}, "web1 unchanged", "web2 unchanged", "web1 failed", "web2 unchanged", "web2 unchanged")
	b.contains(rec.Hosts[2].Reason, "other steps")
	b.equal(live.Dropped[live.Generation.Fleet.Host("web1")], true)
}

func TestAPlanRunsNoCommandThatPulls(t *testing.T) {
	b := newBastion(t, "[site.yaml]", "site.yaml", "- {hosts: localhost, run: 'false'}\n"+onWeb1)
	for _, all := range []bool{false, true} {
		rec, err := b.try(Request{Kind: Plan, Noop: true, Changed: true, All: all})
		b.must(err)
		b.equal(rec.Good(), true)
	}
}

func TestARollbackSaysThatItLeavesTheBastionOut(t *testing.T) {
	b := newBastion(t, "[]", "site.yaml", "- {hosts: localhost, puppet: {}}", "code/README", "")
	b.commitCode("")
	b.pin("all")
	b.contains(b.warnings, "pin localhost")
}
