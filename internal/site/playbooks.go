package site

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/record"
	"bridge/internal/site/config"
	"bridge/internal/text/suggest"
	"bridge/playbooks"
)

// A Playbook is a file of plays to run, with the options that bridge.yaml gives it.
type Playbook struct {
	config.Playbook
	Name string
	// StateKey is what its results are kept under for bridge status: for a
	// configured playbook its path, since two can share a name.
	StateKey string

	plays []playbooks.Play // set if the playbook has no file
	kind  string           // the engine for those plays, if their action does not name it
}

// AdHoc returns a playbook of one play that no file holds, for the engine of a kind.
func AdHoc(name, kind string, play playbooks.Play) Playbook {
	play.Name, play.Source = cmp.Or(play.Name, play.Hosts), name
	return Playbook{Name: name, StateKey: record.Unlisted, plays: []playbooks.Play{play}, kind: kind}
}

// Plays reads the playbook's plays as they are now.
func (b Playbook) Plays() ([]playbooks.Play, error) {
	if b.File == "" {
		return b.plays, nil
	}
	book, err := playbooks.Load(b.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the playbook %s does not exist; write it, or correct playbooks in bridge.yaml", b.File)
	} else if err != nil {
		return nil, err
	}
	return book.Plays, nil
}

// ConfiguredPlaybooks returns the configured playbooks. Without any, a site with one engine
// applies it to all hosts.
func ConfiguredPlaybooks(cfg *config.Config) ([]Playbook, error) {
	var books []Playbook
	for _, p := range cfg.Playbooks {
		books = append(books, Playbook{Playbook: p, Name: filepath.Base(p.File), StateKey: strings.TrimPrefix(p.File, cfg.Dir()+"/")})
	}
	play := playbooks.Play{Name: "all", Hosts: "all", Source: cfg.File, Action: cfg.SoleAction()}
	switch {
	case len(books) > 0:
		return books, nil
	case cfg.NoPlaybooks != nil:
		return nil, cfg.NoPlaybooks
	case play.Action == nil:
		return nil, fmt.Errorf("%s does not say what to run; list playbooks, or configure exactly one of puppet and salt", cfg.File)
	}
	return []Playbook{{Name: "default", StateKey: "default", plays: []playbooks.Play{play}}}, nil
}

// Choose returns the playbooks with the given names. Each is a file, from the
// working directory or else from bridge.yaml's, or the name of a configured
// playbook. A configured one keeps its options.
func Choose(cfg *config.Config, names []string) ([]Playbook, error) {
	configured, _ := ConfiguredPlaybooks(cfg)
	var known []string
	for _, b := range configured {
		known = append(known, b.Name)
	}
	var books []Playbook
	for _, name := range names {
		file := name
		info, err := os.Stat(file)
		if err != nil {
			file = cfg.Abs(name)
			info, err = os.Stat(file)
		}
		i := slices.IndexFunc(configured, func(b Playbook) bool {
			other, _ := os.Stat(b.File)
			return os.SameFile(info, other) || err != nil && b.Name == name
		})
		switch {
		case i >= 0:
			books = append(books, configured[i])
		case err == nil:
			books = append(books, Playbook{Playbook: config.Playbook{File: file}, Name: filepath.Base(file), StateKey: record.Unlisted})
		default:
			return nil, fmt.Errorf("no playbook %s; %s", name, suggest.Or(filepath.Base(name), known, "give its path"))
		}
	}
	return books, nil
}
