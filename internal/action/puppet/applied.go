package puppet

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"bridge/internal/action/puppet/catalog"
	"bridge/internal/record/facts"
	"bridge/internal/secrets/mask"
	"bridge/internal/system/store"
	"bridge/runner"
)

// made is the outcome of a successful compile.
type made struct {
	compiled
	asked hostQuestion
	whole *catalog.Whole
}

// applied is the last catalog that a play applied to a host in full, with what it was compiled from.
type applied struct {
	Asked   hostQuestion     `json:"asked"`
	Outline *catalog.Outline `json:"outline"`
}

func (s *service) appliedFile() string {
	id := sha256.Sum256([]byte(s.play.ID))
	return filepath.Join(s.gen.Reports.CatalogFolder(facts.Puppet, s.node.host.ID), fmt.Sprintf("%s%x.json", facts.AppliedCatalog, id[:8]))
}

// lastApplied reads the host's last applied catalog. With an error, which callers can match as for store.Read,
// it returns an empty one.
func (s *service) lastApplied() (last applied, _ error) {
	key, err := s.gen.Reports.Cipher()
	if err != nil {
		return last, err
	}
	if err := store.ReadSealed(s.appliedFile(), key, &last); err != nil {
		return applied{}, err
	}
	return last, nil
}

// keepApplied stores the catalog, if all of it has been applied.
func (s *service) keepApplied(result runner.Result) {
	if s.made == nil || s.made.noop || s.Noop || !result.Status.Converged() || result.Partial {
		return
	}
	last, err := s.lastApplied()
	if store.IsNewer(err) {
		s.gen.Warn(err.Error())
		return
	}
	if last.Asked = s.made.asked; last.Outline == nil || last.Outline.Sum != s.made.whole.Sum {
		last.Outline = s.outline(s.hider())
	}
	key, err := s.gen.Reports.Cipher()
	if err == nil {
		err = store.WriteSealed(s.appliedFile(), key, last)
	}
	if err != nil {
		s.gen.Warn(fmt.Sprintf("the catalog of %s is not stored, so an offline plan will compare with an older one: %v", s.node.host.ID, err))
	}
}

// hider returns a function that masks the known secrets, and what the compile took from private files.
func (s *service) hider() func(string) string {
	private := &mask.Masker{}
	for _, text := range s.made.reply.Private {
		private.Add(string(text))
	}
	return func(text string) string { return private.String(s.gen.Mask.String(text)) }
}

// outline returns as much of the catalog as may be shown.
func (s *service) outline(hide func(string) string) *catalog.Outline {
	env := s.node.env
	suspects := sync.OnceValues(env.snapshot.Suspects)
	return s.made.whole.Outline(hide, func(name string) ([]byte, error) {
		if signs, err := suspects(); err != nil || signs[env.snapshot.Follow(name).Path] != "" || !env.mayShow(name) {
			return nil, fs.ErrPermission
		}
		return env.snapshot.ReadFile(name)
	})
}

// lastQuestion returns the request that the host would send for its catalog, as far as the bastion knows. Its
// Facts are nil if the host has never reported.
func (s *service) lastQuestion(last applied) (hostQuestion, error) {
	q := last.Asked
	stored, err := s.gen.Reports.Facts(facts.Puppet, s.node.host.ID)
	if err != nil || stored == nil {
		return q, err
	}
	// The facts of the last apply keep their order and their secrets, so the reported ones replace them only if
	// they differ and hold no masked value.
	var then map[string]json.RawMessage
	_ = json.Unmarshal(q.Facts, &then) // there may be none
	newest, _ := json.Marshal(stored)
	if same, _ := json.Marshal(then); then == nil || string(same) != string(newest) && !bytes.Contains(newest, []byte(mask.Hidden)) {
		q.Facts = newest
	}
	return q, nil
}
