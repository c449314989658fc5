package deploy

import (
	"context"
	"slices"
	"strings"

	"bridge/internal/action/files"
	"bridge/internal/secrets"
	"bridge/playbooks"
)

// checkFiles finds a missing source. One that depends on the host, or that will
// not decrypt, fails only the hosts that need it.
func checkFiles(s *Site, play Planned, code bool) error {
	store, err := s.OpenSecrets()
	if err != nil {
		return err
	}
	for _, f := range *play.Action.(*playbooks.Files) {
		if f.Absent() || strings.Contains(f.Src, "{{") {
			continue
		}
		if _, err := store.Locate(f.Src); err != nil && code {
			return err
		}
		_, _ = store.Source(f.Src) // so that it is masked in earlier plays too
	}
	return nil
}

func filesSteps(_ context.Context, p *playbookRun, play Planned, whole step) ([]step, error) {
	recipient, err := p.site.recipient(play)
	if err != nil {
		return nil, err
	}
	store, err := p.site.OpenSecrets()
	whole.action = &files.Action{Settings: p.settings(), Files: *play.Action.(*playbooks.Files), Secrets: store, Recipient: recipient}
	return []step{whole}, err
}

// FileSources returns, by host ID, the sources that the files plays of the
// configured playbooks send.
func (s *Site) FileSources() (map[string][]string, error) {
	store, err := s.OpenSecrets()
	if err != nil {
		return nil, err
	}
	sources := map[string][]string{}
	books, _ := Books(s.Config) // a site that says nothing of what to run has no such plays
	for _, book := range books {
		plan, err := s.Plan(book)
		if err != nil {
			return nil, err
		}
		for _, play := range plan {
			if err := s.addSources(sources, store, play); err != nil {
				return nil, err
			}
		}
	}
	return sources, nil
}

func (s *Site) addSources(sources map[string][]string, store *secrets.Store, play Planned) error {
	entries, ok := play.Action.(*playbooks.Files)
	if !ok {
		return nil
	}
	recipient, err := s.recipient(play)
	if err != nil {
		return err
	}
	action := files.Action{Files: *entries}
	for _, matched := range play.Matched {
		h, err := recipient(matched)
		if err != nil {
			continue
		}
		own, err := action.For(h)
		if err != nil {
			own = *entries // as written: a registered value is known only in a run
		}
		for _, f := range own {
			name, err := store.Locate(f.Src)
			if err != nil {
				name = f.Src
			}
			if !f.Absent() && !slices.Contains(sources[h.ID], name) {
				sources[h.ID] = append(sources[h.ID], name)
			}
		}
	}
	return nil
}
