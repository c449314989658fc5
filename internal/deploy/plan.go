package deploy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"bridge/groups"
	"bridge/internal/config"
	"bridge/internal/suggest"
	"bridge/inventory"
	"bridge/playbooks"
)

// A Book is a playbook to run, with the options that bridge.yaml gives it.
type Book struct {
	config.Playbook
	Name string

	plays []playbooks.Play // of a book that has no file
	adHoc bool             // its command is not a template, and takes no lock
}

// Plays reads the book's plays as they are now.
func (b Book) Plays() ([]playbooks.Play, error) {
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

// Books returns the configured playbooks. Without any, a site with one engine
// applies it to all hosts.
func Books(cfg *config.Config) ([]Book, error) {
	var books []Book
	for _, p := range cfg.Playbooks {
		books = append(books, Book{Playbook: p, Name: filepath.Base(p.File)})
	}
	play := playbooks.Play{Name: "all", Hosts: "all", Source: cfg.File}
	switch {
	case len(books) > 0:
		return books, nil
	case cfg.Puppet != nil && cfg.Salt == nil:
		play.Action = &playbooks.Puppet{}
	case cfg.Salt != nil && cfg.Puppet == nil:
		play.Action = &playbooks.Salt{}
	default:
		return nil, fmt.Errorf("%s does not say what to run; list playbooks, or configure exactly one of puppet and salt", cfg.File)
	}
	return []Book{{Name: "default", plays: []playbooks.Play{play}}}, nil
}

// Choose returns the playbooks with the given names. Each is a file, from the
// working directory or else from bridge.yaml's, or the name of a configured
// playbook. A configured one keeps its options.
func Choose(cfg *config.Config, names []string) ([]Book, error) {
	configured, _ := Books(cfg)
	var known []string
	for _, b := range configured {
		known = append(known, b.Name)
	}
	var books []Book
	for _, name := range names {
		file := name
		info, err := os.Stat(file)
		if err != nil {
			file = cfg.Abs(name)
			info, err = os.Stat(file)
		}
		i := slices.IndexFunc(configured, func(b Book) bool {
			other, _ := os.Stat(b.File)
			return os.SameFile(info, other) || err != nil && b.Name == name
		})
		switch {
		case i >= 0:
			books = append(books, configured[i])
		case err == nil:
			books = append(books, Book{Playbook: config.Playbook{File: file}, Name: filepath.Base(file)})
		default:
			return nil, fmt.Errorf("no playbook %s; %s", name, suggest.Or(filepath.Base(name), known, "give its path"))
		}
	}
	return books, nil
}

// A Planned play is one with the hosts that it matches.
type Planned struct {
	playbooks.Play
	Matched []*inventory.Host // disabled ones included, and before any limit
}

// OnBastion reports whether the play is for localhost alone. A limit never
// removes such a play.
func (p Planned) OnBastion() bool { return len(p.Matched) == 1 && p.Matched[0].Local }

// Plan reads a book and finds the hosts of each play.
func (s *Site) Plan(book Book) ([]Planned, error) {
	plays, err := book.Plays()
	if err != nil {
		return nil, err
	}
	taken := map[string]bool{} // hosts that an earlier play applies an engine to
	if slices.ContainsFunc(plays, func(p playbooks.Play) bool { return p.Remaining }) {
		// Every configured playbook comes before one that is not configured.
		configured, _ := Books(s.Config)
		for _, earlier := range configured {
			if earlier.File == book.File {
				break
			}
			plays, err := earlier.Plays()
			if err == nil {
				_, err = s.match(plays, taken)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return s.match(plays, taken)
}

func (s *Site) match(plays []playbooks.Play, taken map[string]bool) ([]Planned, error) {
	planned := make([]Planned, len(plays))
	for i, play := range plays {
		hosts, err := s.Fleet.Select(s.pattern(play))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", play.Source, err)
		}
		if play.Remaining {
			hosts = slices.DeleteFunc(hosts, func(h *inventory.Host) bool { return taken[h.ID] })
		}
		for _, h := range hosts {
			taken[h.ID] = taken[h.ID] || play.Applies()
		}
		planned[i] = Planned{play, hosts}
	}
	return planned, nil
}

var notDisabled = regexp.MustCompile(`(?i)(^|[:,\s])!(disabled|emergency)([:,\s]|$)`)

// pattern returns a play's hosts. Plays written for Ansible say :!disabled,
// which must not keep an included host from its own play, nor send it on to a
// remaining one.
func (s *Site) pattern(play playbooks.Play) string {
	pattern := play.Hosts
	for s.includeDisabled && notDisabled.MatchString(pattern) {
		pattern = notDisabled.ReplaceAllString(pattern, "${1}${3}")
	}
	if strings.Trim(pattern, ":, \t") == "" {
		return groups.All
	}
	return pattern
}

// Validate plans each book, and checks that its plays have what they need.
func (s *Site) Validate(books []Book) ([][]Planned, error) {
	if _, err := s.OpenSecrets(); err != nil {
		return nil, err
	}
	plans := make([][]Planned, len(books))
	codeMayChange := false
	for i, book := range books {
		var err error
		if plans[i], err = s.Plan(book); err != nil {
			return nil, err
		}
		for _, play := range plans[i] {
			if err := s.checkPlay(play, !codeMayChange); err != nil {
				return nil, fmt.Errorf("%s: %w", play.Source, err)
			}
			// A command on the bastion may be what fetches the code.
			codeMayChange = codeMayChange || play.OnBastion() && !play.ReadOnly
		}
	}
	return plans, nil
}
