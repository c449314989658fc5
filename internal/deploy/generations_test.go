package deploy

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"bridge/internal/action"
	"bridge/internal/record"
	"bridge/internal/secrets"
	"bridge/runner"
)

const (
	pull     = "- {hosts: localhost, run: cp -R next/. .}\n"
	applyWeb = "- {hosts: web, puppet: {}}\n"
	typo     = "- {hosts: web, pupet: {}}\n"
)

// sendsSecrets reports the secret files that a host would get.
func sendsSecrets(play *action.BoundPlay, s action.Session) (runner.Result, error) {
	store, err := play.Generation.OpenSecrets()
	if err != nil {
		return runner.Result{}, err
	}
	files, err := store.For(s.Host())
	return runner.Result{Status: runner.Unchanged, Secrets: secrets.Names(files)}, err
}

func TestAPullChangesTheInventoryAndTheSecretsTogether(t *testing.T) {
	const move = "- {hosts: localhost, run: cp -R next/. . && mv secrets/group_vars/web.yaml secrets/host_vars/web1.yaml}\n"
	for name, playbooks := range map[string]string{"in an earlier playbook": "[update.yaml, site.yaml]", "in the same playbook": "[both.yaml]"} {
		t.Run(name, func(t *testing.T) {
			b := newBastion(t, playbooks, "update.yaml", move, "site.yaml", applyWeb, "both.yaml", move+applyWeb,
				"hosts", "[web]\nweb1", "next/hosts", "[web]\nweb1\nweb2", "secrets/group_vars/web.yaml", "key: of-web1", "secrets/host_vars/README", "")
			b.engine = applying(sendsSecrets)
			hosts := b.run(Request{}, "localhost changed", "web1 unchanged", "web2 unchanged").Hosts
			b.equal(hosts[1].Secrets, []string{"host_vars/web1.yaml"})
			b.equal(hosts[2].Secrets, []string(nil))
		})
	}
}

func TestAnEditDuringAPlaybookDoesNotReachIt(t *testing.T) {
	b := newBastion(t, "[site.yaml]", "site.yaml", applyWeb+applyWeb, "hosts", "[web]\nweb1")
	b.engine = applying(func(play *action.BoundPlay, s action.Session) (runner.Result, error) {
		b.write("hosts", "[web]\nweb1\nweb2", "secrets/group_vars/web.yaml", "key: too-late")
		return sendsSecrets(play, s)
	})
	b.equal(b.run(Request{}, "web1 unchanged", "web1 unchanged").Hosts[1].Secrets, []string(nil))
}

func TestTheMaskKeepsTheSecretsOfEarlierGenerations(t *testing.T) {
	b := newBastion(t, "[site.yaml]", "site.yaml", pull+"- {hosts: localhost, run: echo old-value; echo new-value; false}",
		"secrets/common.yaml", "key: old-value", "next/secrets/common.yaml", "key: new-value")
	failed := b.run(Request{}, "localhost changed", "localhost failed").Hosts[1]
	b.equal(failed.Reason, "exit status 1: ********")
	b.equal(failed.LastLines, "********\n********")
}

func TestAPulledPlaybookReplacesTheRestOfItself(t *testing.T) {
	b := newBastion(t, "[site.yaml]", "site.yaml", pull+applyWeb, "next/site.yaml", pull+"- {hosts: web2, puppet: {}}")
	b.run(Request{}, "localhost changed", "web2 unchanged")
	b.write("next/site.yaml", applyWeb+pull)
	b.contains(b.run(Request{}, "localhost changed").Errors, "its first plays changed while they ran")
}

func TestLeadingCommandsCanMendABrokenSite(t *testing.T) {
	for file, texts := range map[string][2]string{
		"site.yaml":           {typo, applyWeb},
		"hosts":               {"[web\nweb1", "[web]\nweb1\nweb2"},
		"secrets/common.yaml": {"key: [", "key: value"},
	} {
		t.Run(file, func(t *testing.T) {
			b := newBastion(t, "[update.yaml, first.yaml, site.yaml]", "update.yaml", pull, "first.yaml", "- {hosts: web1, puppet: {}}", "site.yaml", applyWeb)
			b.write("next/"+file, texts[0])
			b.equal(b.run(Request{}, "localhost changed").Status, record.Failed) // the pull brings the fault

			rec, err := b.try(Request{})
			b.contains(err, filepath.Base(file))
			b.entries(rec, "localhost changed")
			b.contains(rec.Errors, "first.yaml did not run")

			for _, req := range []Request{{Noop: true}, {Kind: Kick, Limit: "web1"}} { // neither pulls
				if rec, err := b.try(req); rec != nil || err == nil {
					t.Errorf("%+v ran on a broken site", req)
				}
			}

			b.write("next/"+file, texts[1], "emergency", "[disabled]\nlocalhost")
			rec, _ = b.try(Request{})
			b.entries(rec, "localhost disabled")

			b.write("emergency", "[disabled]")
			b.equal(b.run(Request{}, "localhost changed", "web1 unchanged", "web1 unchanged", "web2 unchanged").Status, record.OK)
		})
	}
}

func TestABrokenSiteWithoutLeadingCommandsRunsNothing(t *testing.T) {
	b := newBastion(t, "[first.yaml, site.yaml]", "first.yaml", applyWeb+pull, "site.yaml", typo)
	rec, err := b.try(Request{})
	b.contains(err, `unknown key "pupet"`)
	b.equal(rec == nil, true)
}

func TestFailedRepeatsAPlaybookThatNeverRan(t *testing.T) {
	b := newBastion(t, "[update.yaml, site.yaml]", "update.yaml", pull, "site.yaml", applyWeb, "next/site.yaml", typo, "hosts", "db\n[web]\nweb1")
	b.run(Request{}, "localhost changed")
	b.write("next/site.yaml", applyWeb)
	only, err := Failed(b.config(), b.warn)
	b.must(err)
	b.equal(only.Empty(), false)
	b.run(Request{Only: only}, "localhost changed", "web1 unchanged")

	only, err = Failed(b.config(), b.warn)
	b.must(err)
	b.equal(only.Empty(), true)
}

// waiting is an engine whose Check lasts until it is cancelled.
type waiting struct {
	applying
	stop chan struct{}
}

func (w waiting) Check(ctx context.Context, _ *action.BoundPlay, _ bool) error {
	close(w.stop)
	<-ctx.Done()
	return ctx.Err()
}

func TestAnInterruptionEndsTheValidation(t *testing.T) {
	b := newBastion(t, "[site.yaml]", "site.yaml", applyWeb)
	stop := make(chan struct{})
	b.engine = waiting{stop: stop}
	if _, err := b.try(Request{Stop: stop}); !errors.Is(err, ErrInterrupted) {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(filepath.Join(b.dir, "logs")); err == nil {
		t.Error("a run was recorded")
	}
}
