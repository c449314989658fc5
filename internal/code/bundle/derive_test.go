package bundle

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestAHostMovesBetweenATreeAndItsParts(t *testing.T) {
	dir, opts := site(t, map[string]string{"code/vendor/m/lib/a.rb": "a", "code/vendor/m/files/run": "run", "code/vendor/m/files/big": "big", "code/data/db": "secret"})
	shell(t, dir+"/code", "mkdir modules; ln -s ../vendor/m modules/m; ln -s ../files/run vendor/m/lib/run")
	whole := take(t, opts)
	host := tree{}
	host.apply(t, whole, "none")

	withheld, err := whole.Derive([]string{"."}, map[string]string{"code/data/db": "/sent/db"})
	must(t, err)
	equal(t, host.apply(t, withheld, whole.Hash), []string{"code/data/db"})
	equal(t, host["code/data/db"], "Lrwxrwxrwx /sent/db")

	plugins, err := whole.Derive([]string{"code/modules/m/lib"}, map[string]string{"code/vendor/m/files": "/sent/files"})
	must(t, err)
	equal(t, host.apply(t, plugins, withheld.Hash), nil)
	equal(t, strings.ReplaceAll(strings.Join(slices.Sorted(maps.Keys(host)), " "), "code/", ""),
		"code modules modules/m vendor vendor/m vendor/m/files vendor/m/files/run vendor/m/lib vendor/m/lib/a.rb vendor/m/lib/run")

	host.apply(t, whole, plugins.Hash)
	equal(t, host, readTree(t, dir+"/code"))
}

func TestExtractGivesTheTreeAsItWasTaken(t *testing.T) {
	dir, opts := site(t, map[string]string{"code/a/b": "b", "code/run": "run"})
	shell(t, dir+"/code", "chmod 750 run a; ln -s a/b link")
	s, want := take(t, opts), readTree(t, dir+"/code")
	shell(t, dir+"/code", "echo later >a/b")
	root, err := os.OpenRoot(t.TempDir())
	must(t, err)
	defer root.Close()
	must(t, s.Extract("code", root, "deep/copy", os.Getuid(), os.Getgid()))
	equal(t, readTree(t, root.Name()+"/deep/copy"), want)
}
