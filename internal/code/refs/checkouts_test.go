package refs

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"bridge/internal/code/checkout"
)

func TestABranchIsMergedForAPlan(t *testing.T) {
	r := newRepository(t)
	shell(t, r.Top, `git checkout -qb behind HEAD~1; echo new >added; git add -A; git commit -qm added; git tag v1; git checkout -q main
		git checkout -qb clash HEAD~1; echo other >version; git commit -qam clash; git checkout -q main`)
	for ref, want := range map[string]string{"behind": "new two behind", "v1": "new one HEAD", "behind~0": "new one HEAD", "fetched": "three fetched"} {
		c, _ := open(t, ref, true, r)
		expect(t, c.Top, "echo $(cat *; git rev-parse --abbrev-ref HEAD)", want)
	}
	c, _ := open(t, "behind", false, r)
	expect(t, c.Top, "cat version", "one")
	if _, err := (Repositories{r}).Open(t.Context(), "clash", true); err == nil || !strings.Contains(err.Error(), "conflicts with the live commit of "+r.Top+", in version") {
		t.Errorf("a conflict gave %v", err)
	}
	expect(t, r.Top, "git status --porcelain; git fsck --unreachable; git branch old HEAD~1", "")
	warnings := collectWarnings(r)
	if open(t, "old", true, r); !strings.Contains(*warnings, "old is merged in "+r.Top+" already") {
		t.Errorf("the warnings are %q", *warnings)
	}
}

func TestADamagedCheckoutIsMadeAgain(t *testing.T) {
	for _, damage := range []string{"cp -p version ../was; echo TWO >version; touch -r ../was version", "rm version", "touch extra", "chmod +x version", "echo junk >.git/HEAD", "rm .git/index", "echo version >" + excludeFile} {
		r := newRepository(t)
		warnings := collectWarnings(r)
		first, _ := open(t, "main", false, r)
		if again, _ := open(t, "main", false, r); again.Dir != first.Dir {
			t.Errorf("a whole checkout was not used again")
		}
		shell(t, first.Top, damage)
		c, _ := open(t, "main", false, r)
		expect(t, c.Top, "echo * $(cat version; git status --porcelain)", "version two")
		if !strings.Contains(*warnings, "has changed since it was checked out") {
			t.Errorf("%s: the warnings are %q", damage, *warnings)
		}
	}
}

func TestPrepare(t *testing.T) {
	r := newRepository(t)
	warnings := collectWarnings(r)
	r.Prepare = "echo $BRIDGE_REF $(git branch --show-current) >told; echo cloning; echo 'WARN -> old module' >&2"
	first, _ := open(t, "origin/fetched", false, r)
	expect(t, first.Top, "cat told", "fetched fetched")
	if again, _ := open(t, "fetched", false, r); again.Dir != first.Dir {
		t.Error("a branch with no modules was prepared again")
	}
	if want := "preparing origin/fetched: WARN -> old module\npreparing fetched: WARN -> old module\n"; *warnings != want {
		t.Errorf("the warnings are %q", *warnings)
	}

	r.Prepare = "git clone -q " + r.Top + "/../origin module"
	for _, version := range []string{"four", "five"} {
		shell(t, r.Top, "cd ../origin; echo "+version+" >version; git commit -qam more")
		branch, _ := open(t, "main", false, r)
		expect(t, branch.Top, "cat module/version", version)
		commit, _ := open(t, "HEAD", false, r)
		expect(t, commit.Top, "cat module/version", "four")
	}
}

func TestAPreparedCheckoutBorrowsAllButModules(t *testing.T) {
	r := newRepository(t)
	shell(t, r.Top, `echo "moduledir 'vendor'" >Puppetfile; printf 'vendor\nprivate\nmade\n' >.gitignore; git add -A; git commit -qm more
		mkdir vendor private made; touch vendor/dropped private/data made/stale`)
	r.Prepare = "mkdir made; touch made/fresh"
	c, _ := open(t, "HEAD", false, r)
	expect(t, c.Top, "echo */*", "made/fresh private/data")
}

func TestModesDoNotDependOnTheOperator(t *testing.T) {
	r := newRepository(t)
	shell(t, r.Top, "chmod 600 .git/config; chmod 640 version; git checkout -qb new; touch added; git add -A; git commit -qm added; git checkout -q main")
	r.Prepare = "touch made"
	for _, umask := range []int{0o077, 0} {
		r.StateDir = t.TempDir()
		was := syscall.Umask(umask)
		c, _ := open(t, "new", false, r)
		syscall.Umask(was)
		expect(t, c.Top, "echo $(stat -c %a added made version .git/config)", "644 644 640 600")
	}
}

func TestWhereverGitWorks(t *testing.T) {
	for name, c := range map[string]struct{ origin, clone, prepare string }{
		"a partial clone":                {"git config uploadpack.allowFilter true; mkdir part; echo wanted >part/file", "--filter=blob:none", ""},
		"a shallow clone":                {"mkdir part; echo wanted >part/file", "--depth=2 --no-single-branch", ""},
		"LFS":                            {"git lfs track part/file; mkdir part; echo wanted >part/file", "", ""},
		"LFS, prepared":                  {"git lfs track part/file; mkdir part; echo wanted >part/file", "", "git lfs pull"},
		"a relative submodule":           {"git submodule -q add ../module part", "", ""},
		"a relative submodule, prepared": {"git submodule -q add ../module part", "", "git submodule update --init"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath("git-lfs"); err != nil && strings.HasPrefix(name, "LFS") {
				t.Skip("git-lfs is not installed")
			}
			dir := t.TempDir()
			t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(dir, "gitconfig"))
			shell(t, dir, `git config --global protocol.file.allow always; git lfs install --skip-repo || true
				git init -q module; cd module; echo wanted >file; git add -A; git commit -qm one; cd ..
				git init -qb main origin; cd origin; for i in 1 2 3; do git commit -qm $i --allow-empty; done; git checkout -qb topic; `+c.origin+`
				git add -A; git commit -qm two; cd ..; mkdir far; git clone -qb main `+c.clone+` "file://$PWD/origin" far/live`)
			live, _ := checkout.At(filepath.Join(dir, "far/live"))
			r := &Repository{Checkout: live, Prepare: c.prepare, StateDir: filepath.Join(dir, "state"), Warn: func(text string) { t.Error(text) }}
			made, _ := open(t, "topic", true, r)
			expect(t, made.Top, "cat part/file; git status --porcelain", "wanted")
		})
	}
}

func TestASubmoduleThatIsEmptyLiveNeedsNoRemote(t *testing.T) {
	r := newRepository(t)
	shell(t, r.Top, `git submodule -q add "$PWD/../origin" unused; git commit -qm more; git commit -qm last --allow-empty
		git submodule -q deinit unused; rm -r ../origin .git/modules`)
	c, _ := open(t, "HEAD~1", false, r)
	expect(t, c.Top, "ls -A unused; cat version", "two")
}

func TestEachRepositoryWithTheBranchSuppliesIt(t *testing.T) {
	r := newRepository(t)
	shell(t, r.Top, `git submodule -q add "$PWD/../origin" vendor; echo hosts >inventory; git add -A; git commit -qm more
		git checkout -qb topic; echo topic >version; echo more >inventory; git commit -qam topic; git checkout -q main
		for repo in inner ../beside ../formula; do git init -qb main $repo; (cd $repo; echo live >data; git add -A; git commit -qm one); done
		for repo in inner ../beside; do (cd $repo; git checkout -qb topic; echo topic >data; git commit -qam two; git checkout -q main); done
		git -C ../beside branch only topic`)
	at := func(name string) string { return filepath.Join(r.Top, name) }
	r.Live = []string{at("inventory")}
	t.Chdir(at("../origin")) // which is no part of the site
	all, err := r.With(t.Context(), []string{at("vendor"), at("inner"), at("../beside/data"), at("../formula"), at("../absent"), ""})
	if diff := cmp.Diff([]string{r.Top, at("inner"), at("../beside"), at("../formula")}, all.tops()); diff != "" || err != nil {
		t.Fatal(diff, err)
	}
	for ref, want := range map[string]string{"topic": "topic topic topic topic live", "only": "two live live topic live", "HEAD": "two live live live live"} {
		_, tree := open(t, ref, false, all...)
		var got []string
		for _, file := range []string{tree.Move(at("version")), tree.Move(r.Top) + "/inner/data", tree.Move(at("inner/data")), tree.Move(at("../beside/data")), tree.Move(at("../formula/data"))} {
			text, _ := os.ReadFile(file)
			got = append(got, strings.TrimSpace(string(text)))
		}
		withheld, err := tree.Withheld(t.Context())
		if strings.Join(got, " ") != want || err != nil || (len(withheld) == 1) != (ref == "topic") {
			t.Errorf("%s gives %q, and withholds %q: %v", ref, got, withheld, err)
		}
	}
}

func TestChangesToWhatStaysLiveAreNamed(t *testing.T) {
	r := newRepository(t)
	shell(t, r.Top, `git submodule -q add "$PWD/../origin" vendor; ln -s version hosts; git add -A; git commit -qm more
		git checkout -qb fetched; git -C vendor checkout -q HEAD~1; ln -sf other hosts; git commit -qam topic; git checkout -q main
		git clone -qb main ../origin ../secrets; ln -s ../secrets private`)
	secrets := filepath.Join(r.Top, "../secrets")
	r.Live, r.Warn = []string{r.Top + "/hosts", r.Top + "/vendor/version", r.Top + "/private"}, func(string) {}
	all, _ := r.With(t.Context(), r.Live)
	_, tree := open(t, "fetched", false, all...)
	got, err := tree.Withheld(t.Context())
	if diff := cmp.Diff([]string{r.Top + "/hosts", r.Top + "/vendor", secrets + "/version"}, got); diff != "" || err != nil || len(tree.Grafts()) != 1 {
		t.Error(diff, err, tree.Grafts())
	}
}
