package refs

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"bridge/internal/code/checkout"
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", `git() { command git -c user.name=t -c user.email=t@localhost -c protocol.file.allow=always "$@"; }; `+script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// newRepository returns a clone of a repository with the branches main and fetched.
func newRepository(t *testing.T) *Repository {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	shell(t, dir, `git init -qb main origin; cd origin; echo one >version; git add -A; git commit -qm one
		echo two >version; git commit -qam two; git checkout -qb fetched; echo three >version; git commit -qam three
		git clone -qb main . ../live`)
	live, _ := checkout.At(filepath.Join(dir, "live"))
	return &Repository{Checkout: live, StateDir: filepath.Join(dir, "state"), Warn: func(text string) { t.Error(text) }}
}

// open returns the main checkout of a ref, and its tree.
func open(t *testing.T, ref string, merge bool, all ...*Repository) (*Checkout, *Tree) {
	t.Helper()
	tree, err := Repositories(all).Open(t.Context(), ref, merge)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tree.Close() })
	return tree.Checkouts[0], tree
}

func expect(t *testing.T, dir, script, want string) {
	t.Helper()
	if got := shell(t, dir, script); got != want {
		t.Errorf("%s: got %q, want %q", script, got, want)
	}
}

func collectWarnings(r *Repository) *string {
	var text string
	r.Warn = func(warning string) { text += warning + "\n" }
	return &text
}

func TestResolve(t *testing.T) {
	r := newRepository(t)
	shell(t, r.Top, "git tag v1 HEAD~1; git tag both; git branch both")
	for ref, want := range map[string]string{
		"main": "two, named main", "v1": "one, named ", "fetched": "three, named fetched", "origin/fetched": "three, named fetched", "refs/tags/both": "two, named ",
		"HEAD": "two", "HEAD~1": "one", "fetched~1": "two", shell(t, r.Top, "git rev-parse --short v1"): "one",
		"both": "more than one branch or tag", "gone": "has no branch, tag or commit gone",
		"--all": "is not a ref", "^main": "is not a ref", "main:version": "is not a ref", "a b": "is not a ref",
	} {
		targets, err := Repositories{r}.Resolve(t.Context(), ref)
		if err != nil {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v, want %s", ref, err, want)
			}
			continue
		}
		got := shell(t, r.Top, "git show "+targets[0].Commit+":version")
		if targets[0].Named {
			got += ", named " + targets[0].Branch
		}
		if got != want {
			t.Errorf("%s is %s, want %s", ref, got, want)
		}
	}
}

func TestACheckoutHasWhatTheLiveOneIgnores(t *testing.T) {
	r := newRepository(t)
	r.StateDir = filepath.Join(r.Top, "state")
	shell(t, r.Top, `git submodule -q add "$PWD/../origin" vendor; printf 'modules\nstate\nlocal\nalias\n' >.gitignore
		mkdir data; echo old >data/common; git add -A; git commit -qm more; git tag old; git rm -qr data; git commit -qm less
		mkdir modules data state; echo module >modules/m; echo own >local; echo private >data/local; ln -s version alias; echo edited >version; echo stray >untracked`)
	c, tree := open(t, "old", false, r)
	expect(t, c.Top, "echo * $(cat version alias vendor/version modules/m local data/*)", "alias data local modules vendor version two two three module own old private")
	shell(t, r.Top, "echo other >local")
	again, same := open(t, "old", false, r)
	expect(t, again.Top, "cat local", "other")
	if same.Close(); again.Dir != c.Dir {
		t.Error("it was checked out again for an edit to what it borrows")
	}
	for _, path := range []string{filepath.Join(r.Top, "untracked"), filepath.Join(c.Top, "modules")} {
		if got := tree.Move(path); got != path {
			t.Errorf("%s is at %s", path, got)
		}
	}
	if got := tree.Move(filepath.Join(r.Top, "vendor")); got != filepath.Join(c.Top, "vendor") {
		t.Errorf("vendor is at %s", got)
	}

	// One that is open stays, however many are used after it.
	for _, ref := range []string{"HEAD", "HEAD~2", "origin/fetched"} {
		_, other := open(t, ref, false, r)
		other.Close()
	}
	shell(t, c.Dir, "touch -d yesterday "+sealFile)
	for _, stays := range []bool{true, false} {
		if err := Prune(r.StateDir, nil); err != nil {
			t.Fatal(err)
		}
		if _, err := os.Stat(c.Top); (err == nil) != stays {
			t.Errorf("after pruning: %v, and it should stay: %t", err, stays)
		}
		tree.Close()
	}
}

// testdata/format1 holds pins in format 1. Never change it.
func TestStoredPinsStillHold(t *testing.T) {
	noon := time.Date(2026, 12, 26, 12, 0, 0, 0, time.UTC)
	want := []*Pin{
		{Pattern: "all", Except: []string{"db1"}, Ref: "v1", Reason: "roll back", By: "root", Since: noon},
		{Pattern: "web1", Ref: "trial", Reason: "ticket 4711", By: "root", Since: noon, Until: noon.Add(4 * time.Hour)},
	}
	for hours, count := range map[time.Duration]int{3: 2, 4: 1} {
		got, err := ReadPins("testdata/format1", t.TempDir())
		got = slices.DeleteFunc(got, func(p *Pin) bool { return p.Ended(noon.Add(hours * time.Hour)) })
		if diff := cmp.Diff(want[:count], got); err != nil || diff != "" {
			t.Errorf("after %d hours: %v\n%s", hours, err, diff)
		}
	}
}

func TestLinksLeadWhereTheLiveOnesDo(t *testing.T) {
	r := newRepository(t)
	shell(t, r.Top, `echo beside >../file; ln -s ../file out; ln -s "$PWD/version" absolute; ln -s ../live/version back
		ln -s version current; git add -A; git commit -qm links; echo edited >version; ln -sfn .git current; ln -s live/current ../way`)
	c, tree := open(t, "HEAD", false, r)
	expect(t, r.Top, "cat "+tree.Move(r.Top+"/../way"), "two")
	expect(t, c.Top, "readlink absolute", "version") // a program that sees it at the live path cannot enter state_dir
	if got, want := shell(t, c.Top, "echo $(cat out absolute back; git status --porcelain)"), "beside two two"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBorrowedModulesOfAnotherPuppetfileAreNamed(t *testing.T) {
	r := newRepository(t)
	shell(t, r.Top, "mkdir modules; touch modules/m Puppetfile; echo modules >.gitignore; git add -A; git commit -qm modules")
	var warnings []string
	r.Warn = func(text string) { warnings = append(warnings, text) }
	for ref, want := range map[string]string{"HEAD": "", "HEAD~1": filepath.Join(r.Top, "Puppetfile")} {
		if _, tree := open(t, ref, false, r); strings.Join(tree.Uninstalled, " ") != want {
			t.Errorf("%s leaves out %q", ref, tree.Uninstalled)
		}
	}
	if len(warnings) != 1 || !strings.Contains(warnings[0], "has another Puppetfile") {
		t.Errorf("got the warnings %q", warnings)
	}
}

func TestTheStoredPinOfARollback(t *testing.T) {
	pins, err := ReadPins("testdata/rollback", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	const want = "the rollback to bd61b5eae5 by run 20270103T020022Z-0fcd ended, since the live checkout has a commit newer than e00c61186d"
	if got := pins[0].Ending(); got != want || !pins[0].Told {
		t.Errorf("%+v: %s", pins[0], got)
	}
}
