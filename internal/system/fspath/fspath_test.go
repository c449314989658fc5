package fspath

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestWalk(t *testing.T) {
	links := map[string]string{"/a/near": "b/c", "/a/far": "/x/y", "/a/chain": "near", "/loop": "loop", "a/up": "../../out"}
	for _, test := range []struct{ path, end, places string }{
		{"/a/b", "/a/b", "/ /a /a/b"},
		{"/a/near/d", "/a/b/c/d", "/ /a /a/near /a/b /a/b/c /a/b/c/d"},
		{"/a/far/../z", "/x/z", "/ /a /a/far / /x /x/y /x /x/z"},
		{"/a/chain", "/a/b/c", "/ /a /a/chain /a/near /a/b /a/b/c"},
		{"a/up", "../out", "a a/up . .. ../out"},
		{"/loop", "", "/" + strings.Repeat(" /loop", maxLinks+1)},
	} {
		var places []string
		end, err := Walk(test.path, func(place, _ string) (string, error) {
			places = append(places, place)
			return links[place], nil
		})
		if got := strings.Join(places, " "); end != test.end || got != test.places || errors.Is(err, syscall.ELOOP) != (test.end == "") {
			t.Errorf("%s: got %q, %v by way of %s; want %q by way of %s", test.path, end, err, got, test.end, test.places)
		}
	}
}

func TestResolve(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err := errors.Join(err, os.Mkdir(dir+"/real", 0o700), os.Symlink("real", dir+"/link"), os.Symlink("absent", dir+"/dangling")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"/link": "/real", "/link/not/there": "/real/not/there", "/dangling/x": "/dangling/x"} {
		if got := Resolve(dir + path); got != dir+want {
			t.Errorf("%s: got %s, want %s", path, got, dir+want)
		}
	}
}

func TestAbs(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for path, want := range map[string]string{"~/a": "/home/me/a", "~you/a": "/site/~you/a", "/a": "/a", "../a": "/a", "a": "/site/a"} {
		if got := Abs("/site", path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
