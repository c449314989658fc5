package facts

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"bridge/internal/secrets/mask"
	"bridge/internal/system/store"
	"bridge/inventory"
)

// A Store is the reports in a state_dir. It reads each once, and is safe for
// concurrent use.
type Store struct {
	StateDir string
	KeyFile  string // a private key of the site, from which the key for shared secrets is derived; may be ""
	Mask     *mask.Masker
	// DryRun keeps what hosts report in memory, for this run alone.
	DryRun bool

	mu      sync.Mutex
	reports map[reportKey]*Report
	changed map[Engine][]string // the host of each report that has been replaced, in order
	listed  map[Engine]map[string]*Report
	sealer  sealer
	moving  sync.Mutex // one server at a time follows its name

	dryFacts sync.Map // of a dry run, by file
	derived  sync.Map
}

type reportKey struct{ engine, host string }

// storedFacts are kept as written, so that a reader parses only those it needs.
type storedFacts struct {
	store.Versioned
	Values map[string]json.RawMessage `json:"values"`
}

func (s *Store) file(folder string, e Engine, id string) string {
	return s.fileIn(folder+"/"+e.Name, id)
}

// These start the names of the files in a CatalogFolder.
const (
	QueriedCatalog = "query"    // queries read its resources
	AppliedCatalog = "applied-" // offline plans compare with it
)

// CatalogsWritten returns a text that differs once a catalog that queries read has been replaced.
func (s *Store) CatalogsWritten(e Engine, id string) (times string) {
	entries, _ := os.ReadDir(s.CatalogFolder(e, id)) // there may be none
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), QueriedCatalog+".") {
			times += info.ModTime().String()
		}
	}
	return times
}

// CatalogFolder returns where a host's catalogs are kept. It goes when the host is forgotten.
func (s *Store) CatalogFolder(e Engine, id string) string {
	return filepath.Join(s.StateDir, "catalogs", e.Name, url.PathEscape(id)+".d")
}

// Get returns a host's report, which is empty if there is none. Treat it as read-only.
func (s *Store) Get(e Engine, id string) *Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.get(e, id)
}

func (s *Store) get(e Engine, id string) *Report {
	key := reportKey{e.Name, id}
	if s.reports[key] == nil {
		s.remember(e, id, s.Read(e, id))
	}
	return s.reports[key]
}

func (s *Store) remember(e Engine, id string, r *Report) {
	if s.reports == nil {
		s.reports = map[reportKey]*Report{}
	}
	s.reports[reportKey{e.Name, id}] = r
	if listed := s.listed[e]; listed != nil {
		listed[id] = r
	}
}

// Read is like Get, but reads the file each time and keeps nothing in memory.
func (s *Store) Read(e Engine, id string) *Report {
	r, file := &Report{}, s.file("reports", e, id)
	if err := store.Read(file, r); errors.Is(err, fs.ErrNotExist) {
		return r
	} else if err != nil {
		return &Report{Problem: err}
	}
	for i := range r.Shared {
		if err := s.unseal(&r.Shared[i]); err != nil {
			r.Shared, r.Problem = nil, fmt.Errorf("%s: %w", file, err)
			break
		}
	}
	return r
}

// All returns every report of an engine by host ID, those of hosts that have
// left the inventory included.
func (s *Store) All(e Engine) (map[string]*Report, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listed[e] == nil {
		ids, err := s.Stored(e)
		if err != nil {
			return nil, err
		}
		all := map[string]*Report{}
		for _, id := range ids {
			all[id] = s.get(e, id)
		}
		for key, r := range s.reports { // a dry run's reports are only in memory
			if key.engine == e.Name {
				all[key.host] = r
			}
		}
		if s.listed == nil {
			s.listed = map[Engine]map[string]*Report{}
		}
		s.listed[e] = all
	}
	return maps.Clone(s.listed[e]), nil
}

// Stored returns the IDs of the hosts that have a report on disk, and reads none of them.
func (s *Store) Stored(e Engine) ([]string, error) { return s.storedIn("reports/" + e.Name) }

// Put stores what a host has reported. Its facts are a JSON object, or nil to keep
// the last ones. change is given a copy of the last report, to make the new one of.
func (s *Store) Put(e Engine, h *inventory.Host, facts json.RawMessage, change func(*Report)) error {
	if len(facts) > MaxFacts {
		return fmt.Errorf("its %s are larger than the limit of %d MiB; keep the large ones out of them", e.Facts, MaxFacts>>20)
	}
	// The facts go first, so that whoever sees the new report finds them.
	if err := s.putFacts(e, h.ID, facts); err != nil {
		return err
	}
	return s.Update(e, h.ID, func(r *Report) {
		r.Time, r.Accepted, r.Region = time.Now().UTC(), false, ""
		if h.Server != nil {
			r.Region = h.Server.Cloud + "/" + h.Server.Region
		}
		change(r)
	})
}

func (s *Store) putFacts(e Engine, id string, facts json.RawMessage) error {
	newer := store.IsNewer(s.Get(e, id).Problem)
	if newer || facts == nil {
		return nil
	}
	var stored storedFacts
	if err := json.Unmarshal(facts, &stored.Values); err != nil {
		return fmt.Errorf("its %s are not a mapping", e.Facts)
	}
	if s.holdsSecret(facts) {
		stored.Values = s.masked(stored.Values)
	}
	if s.DryRun {
		s.dryFacts.Store(s.file("facts", e, id), stored.Values)
		return nil
	}
	return store.Write(s.file("facts", e, id), &stored)
}

// Update changes a host's report without counting that as the host's reporting.
func (s *Store) Update(e Engine, id string, change func(*Report)) error {
	last := s.Get(e, id)
	if store.IsNewer(last.Problem) {
		return last.Problem
	}
	r := &Report{Region: last.Region, Environment: last.Environment, Applied: map[string][]string{}, Shared: slices.Clone(last.Shared), Tried: last.Tried, Asked: slices.Clone(last.Asked), Accepted: last.Accepted}
	if last.Problem == nil {
		r.Time = last.Time
	}
	maps.Copy(r.Applied, last.Applied)
	change(r)
	if last.Problem != nil && r.Time.IsZero() && !r.Accepted {
		return nil // an unreadable report is replaced only by a new one, or by facts --accept
	}
	stored, err := s.forDisk(r)
	if err == nil && !s.DryRun {
		err = store.Write(s.file("reports", e, id), stored)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remember(e, id, r)
	s.touch(e, id)
	return nil
}

// forDisk returns a report with its names masked and its secret items sealed.
func (s *Store) forDisk(r *Report) (*Report, error) {
	size := 0
	for part, names := range r.Applied {
		r.Applied[part] = slices.Clone(names)
		for i, name := range names {
			r.Applied[part][i] = s.Mask.String(name)
			size += len(name)
		}
	}
	for _, item := range r.Shared {
		size += len(item.Type) + len(item.Name) + len(item.Data)
	}
	if size > MaxShared {
		return nil, fmt.Errorf("what it shares is larger than the limit of %d MiB; share less", MaxShared>>20)
	}
	stored := *r
	stored.Shared = slices.Clone(r.Shared)
	for i := range stored.Shared {
		if err := s.seal(&r.Shared[i], &stored.Shared[i]); err != nil {
			return nil, err
		}
	}
	return &stored, nil
}

// Facts returns a host's facts as they were written, or nil if it has none.
func (s *Store) Facts(e Engine, id string) (map[string]json.RawMessage, error) {
	if values, ok := s.dryFacts.Load(s.file("facts", e, id)); ok {
		return values.(map[string]json.RawMessage), nil
	}
	var stored storedFacts
	err := store.Read(s.file("facts", e, id), &stored)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return stored.Values, nil
}
