package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"bridge/internal/code/refs"
	"bridge/internal/system/sandbox"
	"bridge/internal/system/scratch"
)

// An atRef is a generation that runs from a ref, as a part of the live one.
type atRef struct{ *Generation }

func (a atRef) Close() error {
	a.Generation.Close()
	return errors.Join(a.view.remove(), a.Tree.Close())
}

// At returns this generation with the repositories as of a ref, which is resolved
// once. For "" it returns the live one.
func (g *Generation) At(ctx context.Context, ref string) (*Generation, error) {
	return g.at(ctx, ref, false)
}

// Merged is like At, but merges a branch with the live commit.
func (g *Generation) Merged(ctx context.Context, ref string) (*Generation, error) {
	return g.at(ctx, ref, true)
}

func (g *Generation) at(ctx context.Context, ref string, merge bool) (*Generation, error) {
	g = g.Live()
	if ref == "" {
		return g, nil
	}
	part, err := Part(g, fmt.Sprintln("ref", ref, merge), func() (atRef, error) {
		repositories, err := g.Repositories(ctx)
		if err != nil {
			return atRef{}, err
		}
		tree, err := repositories.Open(ctx, ref, merge)
		if err != nil {
			return atRef{}, err
		}
		moved, at := *g.Site, *g
		moved.Config = g.Config.Moved(tree.Move)
		at.Site, at.parts, at.live, at.Tree, at.view = &moved, &sync.Map{}, g, tree, newRefView(tree)
		return atRef{&at}, nil
	})
	return part.Generation, err
}

// Live returns the generation that runs from the live checkout, which may be g itself.
func (g *Generation) Live() *Generation { return cmp.Or(g.live, g) }

// IsAtRef reports whether the generation runs from a ref.
func (g *Generation) IsAtRef() bool { return g.live != nil }

// Moved returns where this generation has a path of a live checkout.
func (g *Generation) Moved(path string) string {
	if g.Tree == nil {
		return path
	}
	return g.Tree.Move(path)
}

// Unmoved is the reverse of Moved.
func (g *Generation) Unmoved(path string) string {
	if g.Tree == nil {
		return path
	}
	return g.Tree.Unmove(path)
}

// WithLivePaths applies Unmoved to the paths in a message.
func (g *Generation) WithLivePaths(text string) string {
	if g.Tree == nil || !strings.Contains(text, g.StateDir) {
		return text
	}
	folder := regexp.QuoteMeta(filepath.Join(g.StateDir, refs.Folder))
	return regexp.MustCompile(folder+`/[^\s:,;'"]+`).ReplaceAllStringFunc(text, g.Tree.Unmove)
}

// Grafts returns the mounts that put the generation's ref, if it has one, at the live paths in a sandbox.
func (g *Generation) Grafts() []sandbox.Graft {
	if g.Tree == nil {
		return nil
	}
	return g.Tree.Grafts()
}

// ShowRef makes a program find the generation's ref, if it has one, at the live paths.
// It is called last, just before the program starts. It is safe for concurrent use.
func (g *Generation) ShowRef(cmd *exec.Cmd) {
	if g.view == nil {
		return
	}
	file, err := g.view.file()
	sandbox.WithGrafts(cmd, file)
	cmd.Err = cmp.Or(cmd.Err, err)
}

// A refView is a file that lists a ref's Grafts for the programs that ShowRef starts. It is written when the first one does.
type refView struct {
	file func() (string, error)
	dir  *scratch.Dir
}

func newRefView(tree *refs.Tree) *refView {
	v := &refView{}
	v.file = sync.OnceValues(func() (file string, err error) {
		if v.dir, err = scratch.New(os.TempDir(), "bridge-ref-"); err != nil {
			return "", err
		}
		file = filepath.Join(v.dir.Path, "view.json")
		if err := (sandbox.View{Grafts: tree.Grafts()}).Write(file); err != nil {
			return "", err
		}
		if err := sandbox.CanGraft(file); err != nil {
			return "", fmt.Errorf("it would read the live checkout and not the ref, since bridge cannot make a mount namespace (%w); run bridge as root, or allow user namespaces", err)
		}
		return file, nil
	})
	return v
}

func (v *refView) remove() error {
	if v.dir == nil {
		return nil
	}
	return v.dir.Remove()
}

// CodeCache returns the folder for what is kept about the generation's code.
func (g *Generation) CodeCache() string {
	if g.Tree == nil {
		return filepath.Join(g.StateDir, "code")
	}
	return filepath.Join(g.Tree.Checkouts[0].Dir, "code")
}

// privateAtRef adds the live generation's private paths to those of a ref, each with its counterparts in the ref's checkouts.
func (g *Generation) privateAtRef(paths []string) ([]string, error) {
	if g.live == nil {
		return paths, nil
	}
	live, err := g.live.PrivatePaths()
	for _, path := range live {
		paths = append(append(paths, path), g.Tree.Places(path)...) // a checkout borrows untracked files, and a backup of a private file may be among them
	}
	return paths, err
}

// PruneCheckouts removes the checkouts of refs that no pin needs any more.
func (g *Generation) PruneCheckouts(ctx context.Context) error {
	pins, err := g.Pins()
	if err != nil {
		return nil // the run has reported it
	}
	var keep []string
	for _, ref := range pins.Refs() {
		if repositories, err := g.Repositories(ctx); err == nil {
			targets, _ := repositories.Resolve(ctx, ref)
			for _, target := range targets {
				keep = append(keep, target.Commit)
			}
		}
	}
	return refs.Prune(g.StateDir, keep)
}
