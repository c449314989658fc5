package checkout

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"bridge/internal/system/fspath"
)

var submodulePath = regexp.MustCompile(`(?m)^\s*path\s*=\s*"?(.*?)"?\s*$`)

// A Watch finds out whether git changed a checkout while some of its files were
// being read. It runs no git command.
type Watch struct {
	paths  []string
	places []string // where each path leads, since a release may land by moving a link
	found  []Checkout
}

// Begin waits until git has finished with the checkouts that hold some paths, and with the
// submodules under those paths. Call it before reading the paths.
func Begin(ctx context.Context, paths []string) (*Watch, error) {
	for _, c := range look(paths).found {
		if _, err := c.Await(ctx); err != nil {
			return nil, err
		}
	}
	return look(paths), nil
}

// Moved returns a checkout or a path that has changed since Begin, or "". Call it after reading
// the paths.
func (w *Watch) Moved(ctx context.Context) (string, error) {
	now, err := Begin(ctx, w.paths)
	if err != nil {
		return "", err
	}
	for i, place := range w.places {
		if now.places[i] != place {
			return w.paths[i], nil
		}
	}
	for _, c := range slices.Concat(w.found, now.found) {
		if !slices.Contains(w.found, c) || !slices.Contains(now.found, c) {
			return c.Top, nil
		}
	}
	return "", nil
}

func look(paths []string) *Watch {
	w := &Watch{paths: paths, places: make([]string, len(paths))}
	// Plain files often share a folder, which is then resolved only once.
	folders := map[string]string{}
	for i, path := range paths {
		if path == "" {
			continue
		}
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			dir, name := filepath.Split(path)
			if folders[dir] != "" {
				w.places[i] = filepath.Join(folders[dir], name)
				continue
			}
			folders[dir] = fspath.Resolve(dir)
		}
		w.places[i] = fspath.Resolve(path) // git may have removed a part of it for a moment
		if c, ok := Holding(w.places[i]); ok {
			w.add(c, w.places[i])
		}
	}
	return w
}

// add notes a checkout, and its submodules under a place.
func (w *Watch) add(c Checkout, place string) {
	if !slices.Contains(w.found, c) {
		w.found = append(w.found, c)
	}
	modules, _ := os.ReadFile(filepath.Join(c.Top, ".gitmodules"))
	for _, match := range submodulePath.FindAllSubmatch(modules, -1) {
		top := filepath.Join(c.Top, string(match[1]))
		sub, ok := At(top)
		if ok && len(top) > len(c.Top) && Within(place, top) {
			w.add(sub, place)
		}
	}
}

// Within reports whether a path is a folder or lies under it, by their names alone.
func Within(folder, path string) bool {
	rel, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rel)
}
