package site

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"bridge/internal/site/config"
	"bridge/inventory"
)

// A fixture is a site in a folder of its own. Nothing reaches its hosts.
type fixture struct {
	*testing.T
	dir string
}

// newFixture writes a site with some more keys in bridge.yaml. The files are pairs of a name and a text.
func newFixture(t *testing.T, keys string, files ...string) fixture {
	f := fixture{t, t.TempDir()}
	f.write("bridge.yaml", "inventory: {sources: [hosts], emergency: emergency}\nstate_dir: state\nlog_dir: logs\npuppet: {code: code}\n"+keys,
		"hosts", "[web]\nweb1.example.org tier=1\nweb2 tier=2\n[db]\ndb1", "emergency", "[disabled]", "code/manifests/site.pp", "", "state/.keep", "", "logs/.keep", "")
	f.write(files...)
	return f
}

func (f fixture) write(files ...string) {
	f.Helper()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(f.dir, files[i])
		f.must(os.MkdirAll(filepath.Dir(path), 0o700))
		f.must(os.WriteFile(path, []byte(files[i+1]+"\n"), 0o600))
	}
}

func (f fixture) open(opts Options) *Generation {
	f.Helper()
	cfg, err := config.Load(filepath.Join(f.dir, "bridge.yaml"))
	f.must(err)
	opts.Warn = func(string) {}
	g, err := Open(f.Context(), cfg, opts)
	f.must(err)
	f.Cleanup(g.Close)
	return g
}

// commit gives the code a new manifest, and returns the commit.
func (f fixture) commit(manifest string) string {
	f.Helper()
	f.write("code/manifests/site.pp", manifest)
	cmd := exec.Command("sh", "-c", "git init -qb main && git add . && git -c user.name=a -c user.email=a@example.org commit -qm a && git rev-parse HEAD")
	cmd.Dir, cmd.Env = filepath.Join(f.dir, "code"), []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	commit, err := cmd.Output()
	f.must(err)
	return strings.TrimSpace(string(commit))
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) fails(err error, want string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		f.Errorf("got the error %v, want one with %q", err, want)
	}
}

func (f fixture) equal(got, want any) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("(-want +got):\n%s", diff)
	}
}

// warned checks that the warnings so far have some parts, one each.
func (f fixture) warned(warnings []string, parts ...string) {
	f.Helper()
	if len(warnings) != len(parts) {
		f.Fatalf("got the warnings %q, want %q", warnings, parts)
	}
	for i, part := range parts {
		if !strings.Contains(warnings[i], part) {
			f.Errorf("no %q in the warning %q", part, warnings[i])
		}
	}
}

func ids(hosts []*inventory.Host) string {
	var all []string
	for _, h := range hosts {
		all = append(all, h.ID)
	}
	return strings.Join(all, " ")
}
