package inputs_test

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bridge/internal/code/bundle"
	"bridge/internal/record/inputs"
	"bridge/internal/remote"
	"bridge/internal/secrets/mask"
	"bridge/inventory"
)

const secret = "marked-secret-value"

var web1 = &inventory.Host{ID: "web1"}

// A host answers each job with a trace, after it has asked one question.
type host struct {
	inputs.Session
	trace string
}

func (host) Host() *inventory.Host { return web1 }

func (h host) Run(_ context.Context, job remote.Job) (remote.Exit, error) {
	_, err := job.Answer("peers")
	return remote.Exit{Inputs: []byte(strings.ReplaceAll(h.trace, "\n", "\x00"))}, err
}

// A site is a tree of code, and what else an apply depends on.
type site struct {
	t                *testing.T
	dir              string
	password, shared string
	work             func() *inputs.Work
}

func newSite(t *testing.T) *site {
	s := &site{t: t, dir: t.TempDir(), password: secret, shared: "db1", work: func() *inputs.Work { return nil }}
	s.shell(`mkdir -p code/conf/deep; cd code; echo 1 >a; echo 1 >conf/b; echo 1 >conf/deep/c; ln -s conf/b link
		printf 'port=80\nuser=www\n' >data; echo cd /the/tree >script; mkdir -p plugins/deep; cp script plugins/deep`)
	return s
}

func (s *site) shell(script string) {
	s.t.Helper()
	cmd := exec.Command("sh", "-ec", "umask 022; "+script)
	cmd.Dir = s.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) step() *inputs.Step {
	masker := &mask.Masker{}
	masker.Add(secret)
	step := inputs.NewStore(filepath.Join(s.dir, "state"), []string{filepath.Join(s.dir, "identity")}, masker).Step("site.yaml", "site")
	step.Given = func(string) inputs.Given { return nil }
	return step
}

func keysOf(code fs.FS, name string) map[string]string {
	text, _ := fs.ReadFile(code, name)
	values := map[string]string{}
	for line := range strings.Lines(string(text)) {
		key, value, found := strings.Cut(line, "=")
		if !found {
			return nil
		}
		values[key] = value
	}
	return values
}

func (s *site) answer(string) ([]byte, error) { return []byte(s.shared), nil }

// apply is what an engine does in a turn.
func (s *site) apply(session inputs.Session) error {
	sources := []bundle.Source{{Dir: filepath.Join(s.dir, "code"), As: "code"}}
	code, err := bundle.Take(s.t.Context(), bundle.Options{Name: "test", Sources: sources, Cache: s.t.TempDir()})
	s.must(err)
	s.t.Cleanup(func() { code.Close() })
	err = session.Declare(func() (inputs.Declaration, error) {
		return inputs.Declaration{
			Given: inputs.Given{"its secrets": {[]byte(s.password)}}, Code: code, Keys: keysOf, PathWords: []string{"/the/tree"}, Work: s.work(),
			Stamp:   func(string) (string, error) { return s.shared, nil },
			StampOf: func(answer []byte) string { return string(answer) },
		}, nil
	})
	if err == nil {
		_, err = session.Run(s.t.Context(), remote.Job{Answer: s.answer})
	}
	return err
}

func (s *site) record(trace string) {
	recorder := s.step().Record(host{trace: trace})
	s.must(s.apply(recorder))
	s.must(recorder.Save())
}

func (s *site) expect(want string) {
	s.t.Helper()
	if got := strings.Join(s.step().Compare(web1, s.apply).Because, "; "); got != want {
		s.t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhichEditsConcernARead(t *testing.T) {
	const anything = "the code changed, and the host may read any of it"
	for _, c := range []struct{ trace, edit, want string }{
		{"file code/a\n", "echo 2 >conf/b", ""},
		{"file code/a\n", "echo 2 >a", "code/a changed"},
		{"file code/a\n", "chmod +x a", "code/a changed"},
		{"file code/a\n", "mv a z", "code/a was removed"},
		{"file code/new/x\n", "mkdir new; touch new/x", "code/new/x was added"},
		{"file code/link\n", "echo 2 >conf/b", "code/link changed"},
		{"file code/link\n", "ln -sf a link", "code/link changed"},
		{"exists code/a\n", "echo 2 >a", ""},
		{"exists code/a\n", "rm a; mkdir a", "code/a changed"},
		{"list code/conf\n", "echo 2 >conf/b; touch conf/deep/d", ""},
		{"list code/conf\n", "touch conf/d", "the list of files in code/conf changed"},
		{"names code/co\n", "echo 2 >conf/b; touch z", ""},
		{"names code/co\n", "touch conf/deep/d", "the list of files like code/co* changed"},
		{"plugins code/conf\n", "mkdir -p conf/puppet/parser/functions conf/puppet/functions; touch conf/puppet/functions/a conf/puppet/parser/functions/a", ""},
		{"plugins code/conf\n", "mkdir -p conf/puppet/type; touch conf/puppet/type/a", "the list of files in code/conf changed"},
		{"plugins code/conf\n", "mkdir conf/functions", "the list of files in code/conf changed"},
		{"all code/conf\n", "echo 2 >conf/deep/c", "something in code/conf changed"},
		{"all code/conf\n", "ln -s . conf/loop", "something in code/conf changed"},
		{"data code/data\nkey port\n", "sed -i s/www/nobody/ data", ""},
		{"data code/data\nkey port\n", "sed -i s/80/81/ data", "port in code/data changed"},
		{"data code/data\nkey group\n", "echo group=www >>data", "group in code/data changed"},
		{"data code/data\nkey port\n", "echo broken >>data", "code/data changed"},
		// Whatever cannot be relied on, or stored, stands for more.
		{"", "touch z", anything},
		{"file code/a\nfile code/con", "touch z", anything},
		{"file code/a\nlater code/b\n", "touch z", anything},
		{"file ../a\n", "touch z", anything},
		{"file code/script\n", "touch z", anything},
		{"all code/plugins\n", "touch z", anything},
		{"file code/conf/" + secret + "\n", "touch conf/z", "something in code/conf changed"},
		{"file code/conf/\xff\n", "touch conf/z", "something in code/conf changed"},
		{"data code/data\nkey " + secret + "\n", "sed -i s/www/nobody/ data", "code/data changed"},
	} {
		t.Run(c.trace+c.edit, func(t *testing.T) {
			s := newSite(t)
			s.record(c.trace)
			s.expect("")
			s.shell("! grep -r " + secret + " state || exit 1; cd code; " + c.edit)
			s.expect(c.want)
		})
	}
}

func TestALargeFileMayLeadIntoTheCode(t *testing.T) {
	const anything = "the code changed, and the host may read any of it"
	for create, want := range map[string]string{
		"truncate -s 2M large":                     "",
		"truncate -s 2M large; cat script >>large": anything,
		"truncate -s 33M large":                    anything,
	} {
		s := newSite(t)
		s.shell("cd code; " + create)
		s.record("file code/large\n")
		s.shell("rm code/a")
		s.expect(want)
	}
}

func TestWhatIsNotCode(t *testing.T) {
	s := newSite(t)
	s.expect("it has no record of a whole apply")
	s.shell("echo private >identity")
	s.record("file code/a\n")
	s.shared = "db1 db2"
	s.expect("what other hosts share with it changed")
	s.password = "another"
	s.expect("its secrets changed")

	// So a copy of state_dir alone cannot confirm a guess at a secret.
	s.shell("rm identity")
	s.expect("the record of its last apply cannot be used")
	s.must(s.step().ForgetHost(web1.ID, nil, nil))
	s.expect("it has no record of a whole apply")
}

// testdata/format1 has a record as it was first stored. It is never changed.
func TestAStoredRecordStillHolds(t *testing.T) {
	s := newSite(t)
	s.must(os.CopyFS(filepath.Join(s.dir, "state"), os.DirFS("testdata/format1")))
	s.shell("echo 2 >code/a")
	s.expect("")
	s.shell("sed -i s/80/81/ code/data")
	s.expect("port in code/data changed")
}

func TestTheTimesOfAnR10kDeployAreNoChange(t *testing.T) {
	const anything = "the code changed, and the host may read any of it"
	for _, c := range []struct{ trace, edit, want string }{
		{"", "sed -i s/noon/night/ .r10k-deploy.json", ""},
		{"", "sed -i s/abc/def/ .r10k-deploy.json", anything},
		{"", "echo 2 >conf/deep/c", anything},
		{"file code/.r10k-deploy.json\n", "sed -i s/noon/night/ .r10k-deploy.json", "code/.r10k-deploy.json changed"},
	} {
		s := newSite(t)
		s.shell(`echo '{"signature": "abc", "finished_at": "noon"}' >code/.r10k-deploy.json`)
		s.record(c.trace)
		s.shell("cd code; " + c.edit)
		s.expect(c.want)
	}
}

func TestAnEditToOneOfBridgesScriptsIsAChange(t *testing.T) {
	declared := func(script string) string {
		given := inputs.Given{}
		given.AddFiles([]remote.File{{Name: "hook.rb", Data: []byte(script), Fixed: true}}, func(string) string { return "bridge itself" })
		return string(slices.Concat(given["bridge itself"]...))
	}
	if first := declared("one"); first != declared("one") || first == declared("two") {
		t.Error("what is declared does not follow the script")
	}
}
