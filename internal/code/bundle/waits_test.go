package bundle

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

func TestAStuckLockOrGitCanBeCancelled(t *testing.T) {
	for name, stick := range map[string]func(t *testing.T, dir string) error{
		"lock": func(t *testing.T, dir string) error {
			lock := flock.New(filepath.Join(dir, "cache/tree/lock"))
			t.Cleanup(func() { lock.Close() })
			return lock.Lock()
		},
		"git": func(t *testing.T, dir string) error {
			t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
			return os.WriteFile(filepath.Join(dir, "git"), []byte("#!/bin/sh\nexec sleep 600\n"), 0o700)
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := errors.Join(os.MkdirAll(dir+"/cache/tree", 0o700), os.MkdirAll(dir+"/code/.git", 0o700), stick(t, dir)); err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(100*time.Millisecond, cancel)
			_, err := Take(ctx, Options{Name: "tree", Sources: []Source{{Dir: dir + "/code", As: "code"}}, Cache: dir + "/cache"})
			if !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
		})
	}
}
