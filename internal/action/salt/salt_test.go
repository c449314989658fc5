package salt

import (
	"errors"
	"io"
	"strings"
	"testing"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/internal/yaml11"
	"bridge/inventory"
	"bridge/lab/contract"
	"bridge/playbooks"
	"bridge/runner"
)

// loadPlay returns the action of a salt play, and the one host of its site.
func loadPlay(t *testing.T, options *playbooks.Salt, masterConfig string) (action.Action, *inventory.Host) {
	t.Helper()
	dir := writeFiles(t, map[string]string{
		"bridge.yaml":              "inventory: {sources: [hosts]}\nsecrets: {dir: secrets}\nstate_dir: state\nsalt: {file_roots: {base: [salt], dev: [dev]}, master_config: '" + masterConfig + "'}\n",
		"hosts":                    "a ansible_host=127.0.0.1 saltenv=dev\n",
		"secrets/host_vars/a.yaml": "word: marked-word\n",
		"salt/master":              "failhard: true\nmydb: {driver: env, password: marked-profile}\n",
		"dev/app.sls":              "",
	})
	cfg, err := config.Load(dir + "/bridge.yaml")
	if err != nil {
		t.Fatal(err)
	}
	gen, err := site.Open(t.Context(), cfg, site.Options{Warn: func(string) {}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(gen.Close)
	play := &action.BoundPlay{Generation: gen, Targets: gen.Fleet.Hosts(), Live: func(*inventory.Host) bool { return true }}
	play.Action = options
	steps, err := Engine{}.Load(t.Context(), play)
	var last action.Step
	if err == nil {
		err = steps(t.Context(), func(s action.Step) []runner.Outcome { last = s; return nil })
	}
	if err != nil {
		t.Fatal(err)
	}
	return last.Action, play.Targets[0]
}

func TestOnlyAWholeResultIsASuccess(t *testing.T) {
	const fine = `{"local": {"test_|-a_|-a_|-nop": {"result": true, "changes": {}}}}`
	a, h := loadPlay(t, &playbooks.Salt{}, "")
	for name, c := range map[string]struct {
		exit remote.Exit
		err  error
		want runner.Status
	}{
		"a result":            {exit: remote.Exit{Report: []byte(fine)}, want: runner.Unchanged},
		"no result":           {want: runner.Failed},
		"half of one":         {exit: remote.Exit{Report: []byte(fine[:40])}, want: runner.Failed},
		"another exit code":   {exit: remote.Exit{Code: 137, Report: []byte(fine)}, want: runner.Failed},
		"a host that stopped": {exit: remote.Exit{Report: []byte(`{"stopped": "why", ` + fine[1:])}, want: runner.Failed},
		"a lost connection":   {exit: remote.Exit{Report: []byte(fine)}, err: runner.Unknown.Errorf("lost"), want: runner.Unknown},
		"another error":       {err: errors.New("broken"), want: runner.Failed},
	} {
		s := &contract.Fake{Target: h, Reply: func(remote.Job, io.Writer) (remote.Exit, error) { return c.exit, c.err }}
		result, err := a.Apply(t.Context(), s)
		if err != nil {
			result.Status = runner.StatusOf(err)
		}
		if result.Status != c.want {
			t.Errorf("%s: got %s (%s, %v)", name, result.Status, result.Reason, err)
		}
	}
}

func TestAnUnknownSaltenvSendsNothing(t *testing.T) {
	a, h := loadPlay(t, &playbooks.Salt{Saltenv: "deb"}, "")
	s := &contract.Fake{Target: h}
	if _, err := a.Apply(t.Context(), s); err == nil || !strings.Contains(err.Error(), `did you mean "dev"`) || s.Sent() {
		t.Errorf("got %v, after %d jobs", err, len(s.Jobs))
	}
}

func TestAnUndefinedPlaceholderStopsAnApplyButNotAReport(t *testing.T) {
	f := newFakeFleet(t, map[string]string{"hosts": "a\n"})
	own, _ := yaml11.Parse("play", []byte(`{version: "{{ registered_later }}"}`))
	f.action.options = &playbooks.Salt{Pillar: own}
	s := &contract.Fake{Target: f.play.Matched[0]}
	if _, err := f.action.Apply(t.Context(), s); err == nil || !strings.Contains(err.Error(), "registered_later") || s.Sent() {
		t.Errorf("an apply gives %v, after %d jobs", err, len(s.Jobs))
	}
	if _, err := f.action.report(t.Context(), s); err != nil || len(s.Jobs) != 1 {
		t.Errorf("a report gives %v, after %d jobs", err, len(s.Jobs))
	}
}
