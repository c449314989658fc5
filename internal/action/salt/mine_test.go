package salt

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bridge/internal/action"
	"bridge/internal/record/facts"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/inventory"
	"bridge/lab/contract"
	"bridge/runner"
)

// A fakeFleet is a site with one highstate play, whose hosts say what a test
// tells them to. The lab tests show that Salt says the same.
type fakeFleet struct {
	t      testing.TB
	play   *action.BoundPlay
	action *Action
}

func newFakeFleet(t testing.TB, files map[string]string) *fakeFleet {
	t.Helper()
	dir := t.TempDir()
	files["bridge.yaml"] = `{inventory: {sources: [hosts], emergency: emergency}, secrets: {dir: secrets}, state_dir: state, log_dir: logs,
salt: {file_roots: [salt], trusted_grains: [os]}, playbooks: [site.yaml]}`
	files["site.yaml"], files["salt/top.sls"], files["emergency"] = "- {hosts: all, salt: {}}", "", "[disabled]\n"
	files["secrets/group_vars/all.yaml"] = "{}"
	if files["master"] != "" {
		files["bridge.yaml"] = strings.Replace(files["bridge.yaml"], "salt: {", "salt: {master_config: master, ", 1)
	}
	for name, text := range files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	cfg, err := config.Load(filepath.Join(dir, "bridge.yaml"))
	check(t, err)
	return loadFakeFleet(t, cfg)
}

// loadFakeFleet begins a generation of a site.
func loadFakeFleet(t testing.TB, cfg *config.Config) *fakeFleet {
	t.Helper()
	gen, err := site.Open(t.Context(), cfg, site.Options{Warn: func(string) {}})
	check(t, err)
	t.Cleanup(gen.Close)
	planned := gen.ConfiguredPlays()[0]
	f := &fakeFleet{t: t, play: &action.BoundPlay{
		MatchedPlay: planned, Generation: gen, Targets: planned.Matched, Sharing: &action.Sharing{}, Live: func(*inventory.Host) bool { return true },
	}}
	f.action, err = newAction(t.Context(), f.play)
	check(t, err)
	return f
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const oneState = `{"test_|-a_|-a_|-nop": {"result": true, "changes": {}, "__sls__": "web"}}`

// reports applies a host that gives some notes, and then its grains.
func (f *fakeFleet) reports(host, grains string, notes ...string) runner.Result {
	notes = append(notes, `{"tried": [], "grains": `+grains+`}`)
	result, _ := f.apply(host, func(remote.Job) string {
		return `{"local": ` + oneState + `, "notes": [` + strings.Join(notes, ",") + `]}`
	})
	return result
}

func (f *fakeFleet) apply(host string, report func(remote.Job) string) (runner.Result, *contract.Fake) {
	f.t.Helper()
	session := &contract.Fake{Target: f.play.Generation.Fleet.Host(host), Reply: func(job remote.Job, _ io.Writer) (remote.Exit, error) {
		return remote.Exit{Report: []byte(report(job))}, nil
	}}
	result, err := f.action.Apply(f.t.Context(), session)
	if err != nil {
		f.t.Fatal(err)
	}
	return result, session
}

// gets applies a host that calls mine.get and hides any error. It returns what
// the host was sent, or else its status and reason.
func (f *fakeFleet) gets(host, tgt, kind, function string) string {
	var found struct{ Found map[string]json.RawMessage }
	result, _ := f.apply(host, func(job remote.Job) string {
		line, _ := json.Marshal(map[string]string{"tgt": tgt, "tgt_type": kind, "fun": function})
		data, _ := job.Answer(string(line))
		_ = json.Unmarshal(data, &found)
		return `{"local": ` + oneState + `}`
	})
	if !result.Status.Converged() {
		return fmt.Sprintf("%s: %s", result.Status, result.Reason)
	}
	return string(found.Found[function])
}

func (f *fakeFleet) expect(got, want string) {
	f.t.Helper()
	if got != want {
		f.t.Errorf("got %s\nwant %s", got, want)
	}
}

// gathers describes the steps that the play would take for the mine. No host can be reached in them.
func (f *fakeFleet) gathers() string {
	var steps []string
	f.action.sharing.Gathering(f.t.Context(), func(step action.Step) []runner.Outcome {
		steps = append(steps, fmt.Sprint(step.Name, " ", len(step.Hosts), " ", step.Hosts[0].ID))
		return nil
	})
	return fmt.Sprint(steps)
}

func TestAFirstReaderWaitsForHostsWhosePillarGainedTheFunction(t *testing.T) {
	f := newFakeFleet(t, map[string]string{"hosts": "lb\nweb1 mine_functions=\"{'ip': []}\"\n"})
	f.reports("lb", "{}")
	f.reports("web1", "{}")
	f.expect(f.gathers(), "[]")

	formula, cfg := writeFiles(t, map[string]string{"init.sls": "{{ salt.mine.get('*', 'ip') }}"}), f.play.Generation.Config
	check(t, os.Symlink(formula, cfg.Salt.FileRoots.Dirs()[0]+"/formula"))
	f = loadFakeFleet(t, cfg)
	f.expect(f.gathers(), "[all, gathering 1 web1]")
	wantParts(t, f.gets("lb", "*", "glob", "ip"), "blocked: it would collect ip for the first time, and these hosts have not reported since their pillar gained it: web1")
	f.reports("web1", "{}", `{"set": {"ip": {"value": 1}}}`)
	f.expect(f.gets("lb", "*", "glob", "ip"), `{"web1":1}`)
}

func TestAnEditDuringARunDoesNotChangeWhetherItGathers(t *testing.T) {
	const reads, readsNot = "{{ salt.mine.get('*', 'ip') }}", "# nothing"
	for _, c := range []struct{ loaded, edited, want string }{{reads, readsNot, "[all, gathering 1 a]"}, {readsNot, reads, "[]"}} {
		f := newFakeFleet(t, map[string]string{"hosts": "a\n", "salt/web.sls": c.loaded})
		check(t, os.WriteFile(f.play.Generation.Salt.FileRoots.Dirs()[0]+"/web.sls", []byte(c.edited), 0o600))
		f.expect(f.gathers(), c.want)
	}
}

func TestTheTopFileIsReadAgainFromTheSnapshot(t *testing.T) {
	f := newFakeFleet(t, map[string]string{"hosts": "a\n", "salt/web.sls": "as loaded"})
	code := f.action.pillars.Code
	check(t, os.WriteFile(code.FileRoots.Dirs()[0]+"/web.sls", []byte("edited"), 0o600))
	check(t, code.UnpackStates(f.action.snapshot))
	text, err := os.ReadFile(code.Find("base", "web.sls"))
	f.expect(fmt.Sprint(string(text), err), "as loaded<nil>")
}

func TestAHostCannotReadTheMastersStores(t *testing.T) {
	f := newFakeFleet(t, map[string]string{"hosts": "a\nb\n", "secrets/host_vars/b.yaml": "word: marked-word"})
	answer, err := f.action.sharing.Asker(f.play.Matched[0]).Answer(`{"tgt": "b", "store": "pillar"}`)
	if err != nil || strings.Contains(string(answer), "marked-word") {
		t.Errorf("got %s, %v", answer, err)
	}
}

func TestAChangedAnswerRepeatsAPlayButNoOrchestrationStep(t *testing.T) {
	f := newFakeFleet(t, map[string]string{"hosts": "a\n"})
	host := f.play.Matched[0]
	result, _ := f.apply("a", func(job remote.Job) string {
		_, _ = job.Answer(`{"tgt": "*", "fun": "ip"}`)
		return `{"local": ` + oneState + `}`
	})
	wantParts(t, fmt.Sprint(result.Warnings), "no host has ip in the mine")
	changed := f.play.Sharing.EndTurn(host)
	f.reports("a", "{}", `{"set": {"other": {"value": 1}}}`)
	f.expect(fmt.Sprint(changed()), "false")
	f.reports("a", "{}", `{"set": {"ip": {"value": 1}}}`)
	f.expect(fmt.Sprint(changed()), "true")

	f.action.sharing.NeverRepeat = true
	f.expect(f.gets("a", "*", "glob", "ip"), `{"a":1}`)
	if f.play.Sharing.EndTurn(host) != nil {
		t.Error("the step may be repeated")
	}
}

func TestAnEntryStaysUntilItIsReplacedOrDeleted(t *testing.T) {
	f := newFakeFleet(t, map[string]string{"hosts": "a\n"})
	const set = `{"set": {"x": {"value": 1}, "y": {"value": 2}}}`
	both := func() string { return f.gets("a", "*", "glob", "x") + f.gets("a", "*", "glob", "y") }
	f.reports("a", "{}", set)
	f.reports("a", "{}", `{"set": {"y": {"value": 3}}}`)
	f.expect(both(), `{"a":1}{"a":3}`)

	f.apply("a", func(remote.Job) string { return `{"local": ["Rendering failed"], "notes": [{"clear": true}]}` })
	f.action.Noop = true
	f.reports("a", "{}", `{"clear": true}`)
	f.action.Noop = false
	f.expect(both(), `{"a":1}{"a":3}`)

	f.reports("a", "{}", `{"delete": "x"}`)
	f.expect(both(), `{}{"a":3}`)
	f.reports("a", "{}", set, `{"clear": true, "set": {"x": {"value": 4}}}`)
	f.expect(both(), `{"a":4}{}`)
	f.expect(fmt.Sprint(f.play.Generation.Reports.Read(facts.Salt, "a").Applied), "map[highstate:[web]]")

	huge := `{"set": {"x": {"value": "` + strings.Repeat("x", facts.MaxShared) + `"}}}`
	wantParts(t, f.reports("a", "{}", huge).Reason, "larger than the limit of 16 MiB")
	f.expect(both(), `{"a":4}{}`)
}

func manyHosts(t testing.TB, count int) *fakeFleet {
	f := newFakeFleet(t, map[string]string{"hosts": fmt.Sprintf("h[001:%03d]\n", count)})
	for _, h := range f.play.Matched {
		f.reports(h.ID, `{"role": "web"}`, `{"set": {"keys": {"value": "`+strings.Repeat("k", 800)+`"}}}`)
	}
	return f
}

func TestAHostThatAsksNothingIsSentNothingOfTheFleet(t *testing.T) {
	sent := func(count int) (size int) {
		_, session := manyHosts(t, count).apply("h001", func(remote.Job) string { return `{"local": ` + oneState + `}` })
		for _, job := range session.Jobs {
			size += len(job.Command)
			for _, file := range append(job.Files, job.Secrets...) {
				size += len(file.Data)
			}
		}
		return size
	}
	if one, many := sent(1), sent(20); one != many || one == 0 {
		t.Errorf("%d bytes alone, and %d among 20 hosts", one, many)
	}
}
