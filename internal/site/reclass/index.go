package reclass

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"bridge/internal/text/textfile"
)

// A source is a node or class file that may not have been parsed yet.
type source struct {
	path string
	stem string // the path below the nodes or classes folder, without its extension
	text []byte
	load func() (*file, error)
}

// index finds the node and class files.
func (inv *Inventory) index() (err error) {
	nodes, classes := filepath.Clean(inv.opts.NodesDir)+"/", filepath.Clean(inv.opts.ClassesDir)+"/"
	if strings.HasPrefix(nodes, classes) || strings.HasPrefix(classes, nodes) {
		return fmt.Errorf("the nodes in %s and the classes in %s overlap; give nodes_uri and classes_uri a folder each", nodes, classes)
	}
	inv.nodes, err = inv.find(nodes, inv.nodeName)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s does not exist; set inventory_base_uri to the folder that holds nodes/ and classes/", inv.opts.NodesDir)
	} else if err != nil {
		return err
	}
	inv.classes, err = inv.find(classes, className)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // a model needs no classes
	}
	return err
}

func (inv *Inventory) nodeName(stem string) string {
	if !inv.opts.ComposeNodeName || strings.HasPrefix(stem, "_") {
		return path.Base(stem)
	}
	return strings.ReplaceAll(stem, "/", ".")
}

func className(stem string) string {
	return strings.ReplaceAll(strings.TrimSuffix(stem, "/init"), "/", ".")
}

func (inv *Inventory) find(root string, nameOf func(stem string) string) (map[string]*source, error) {
	found := map[string]*source{}
	return found, walk(root, nil, func(at string) error {
		stem := strings.TrimSuffix(strings.TrimPrefix(at, root), path.Ext(at))
		name := nameOf(stem)
		if other := found[name]; other != nil {
			return fmt.Errorf("%s and %s are both called %s; rename or remove one", other.path, at, name)
		}
		text, err := textfile.Read(at)
		found[name] = &source{at, stem, text, sync.OnceValues(func() (*file, error) {
			if err != nil { // it fails only the nodes that need it
				return nil, err
			}
			return inv.opts.Syntax.parseFile(at, name, text)
		})}
		return nil
	})
}

// walk visits the YAML files under dir. It follows links, which is how models
// take in the classes that formulas ship.
func walk(dir string, above []fs.FileInfo, visit func(path string) error) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, info) }) {
		return fmt.Errorf("%s links to a folder that holds it; remove the link", dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		at, isDir := filepath.Join(dir, e.Name()), e.IsDir()
		if e.Type()&fs.ModeSymlink != 0 {
			target, err := os.Stat(at)
			isDir = err == nil && target.IsDir()
		}
		switch ext := path.Ext(at); {
		case strings.HasPrefix(e.Name(), "."), e.Name() == "CVS", e.Name() == "SCCS":
		case isDir:
			err = walk(at, append(above, info), visit)
		case ext == ".yml", ext == ".yaml":
			err = visit(at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Mentions reports whether a regex matches in a node or class file, as Open read it.
func (inv *Inventory) Mentions(regex *regexp.Regexp) bool {
	for _, sources := range []map[string]*source{inv.nodes, inv.classes} {
		for _, s := range sources {
			if regex.Match(s.text) {
				return true
			}
		}
	}
	return false
}
