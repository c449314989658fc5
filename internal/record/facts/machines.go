package facts

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/system/store"
	"bridge/inventory"
)

// A Machine is what stood behind a host's name when bridge last logged in there. All
// that the store knows of the host is about that machine.
type Machine struct {
	store.Versioned
	Host   string `json:"host"` // the ID that it had then, by which known_hosts had its key
	Server string `json:"server,omitempty"`
	Key    string `json:"key"` // the fingerprint of its host key
}

// A Server is a cloud server, with the name and groups that have been accepted for it.
type Server struct {
	store.Versioned
	Host  string          `json:"host"` // the ID under which the rest is stored
	Claim inventory.Claim `json:"claim"`
}

// The folders that have a file for each host or server.
const (
	machines = "machines/hosts"
	servers  = "machines/servers"
	minions  = "minions"
)

// trusted lists the folders that hold what a machine has said about itself and bridge has accepted.
var trusted = []string{machines, minions, Puppet.trusted, Salt.trusted, "accepted/" + Puppet.Name}

func fileOf(dir, id string) string { return filepath.Join(dir, url.PathEscape(id)+".json") }

func (s *Store) fileIn(folder, id string) string {
	return fileOf(filepath.Join(s.StateDir, folder), id)
}

// An owned file says which server it is about.
type owned[T any] interface {
	*T
	store.Document
	owner() string
}

// readOwn returns a host's file in a folder, or nil if its server has none. Unless s is nil, it finds
// that under the server's other ID too, so that its old and its new name can be compared.
func readOwn[T any, P owned[T]](s *Store, dir string, h *inventory.Host) (*T, error) {
	read := func(id string) (*T, error) {
		doc := P(new(T))
		if err := store.Read(fileOf(dir, id), doc); err != nil || doc.owner() != serverID(h) {
			return nil, unlessAbsent(err)
		}
		return doc, nil
	}
	if doc, err := read(h.ID); doc != nil || err != nil || s == nil {
		return doc, err
	}
	known, err := s.Server(h)
	if known == nil {
		return nil, err
	}
	return read(known.Host)
}

// TrustedFolder returns the Dir of an engine's Trusted values.
func (s *Store) TrustedFolder(e Engine) string { return filepath.Join(s.StateDir, e.trusted) }

// MinionsFolder returns where each minion's own settings are kept.
func (s *Store) MinionsFolder() string { return filepath.Join(s.StateDir, minions) }

// Machine returns that of a host, which is empty before the first login.
func (s *Store) Machine(id string) (m Machine, _ error) {
	err := store.Read(s.fileIn(machines, id), &m)
	return m, unlessAbsent(err)
}

// Meet stores the key that a host has just shown, if anything has changed. It also accepts the name and groups
// of a server that it meets for the first time.
func (s *Store) Meet(h *inventory.Host, last Machine, key string) error {
	if known, err := s.Server(h); h.Server != nil && known == nil && err == nil {
		if err := s.AcceptServer(h); err != nil {
			return err
		}
	}
	now := Machine{last.Versioned, h.ID, serverID(h), key}
	if now == last {
		return nil
	}
	return store.Write(s.fileIn(machines, h.ID), &now)
}

// Server returns what is known of a host's server, under whatever name, or nil.
func (s *Store) Server(h *inventory.Host) (*Server, error) {
	if h.Server == nil {
		return nil, nil
	}
	var known Server
	if err := store.Read(s.fileIn(servers, h.Server.ID), &known); err != nil {
		return nil, unlessAbsent(err)
	}
	return &known, nil
}

// AcceptServer takes a server's claim as it is now.
func (s *Store) AcceptServer(h *inventory.Host) error {
	return store.Write(s.fileIn(servers, h.Server.ID), &Server{Host: h.ID, Claim: inventory.ClaimOf(h.Server)})
}

// Follow moves a server's files to its present host ID, so that a rename does not count as a first contact.
// The files of the last server with that ID are set aside, in case it returns. It returns the IDs that are
// left without a machine.
func (s *Store) Follow(h *inventory.Host) (vacated []string, _ error) {
	if h.Server == nil {
		return nil, nil
	}
	s.moving.Lock()
	defer s.moving.Unlock()
	last, err := s.Machine(h.ID)
	if last.Server != "" && last.Server != h.Server.ID {
		if _, err = s.move(last.Server, last.Server); err == nil {
			vacated, err = []string{h.ID}, s.Forget(h.ID)
		}
	}
	if err != nil {
		return vacated, err
	}
	left, err := s.move(h.Server.ID, h.ID)
	return append(vacated, left...), err
}

// move has a server's files kept under another ID, and returns the one that they have left, if any.
func (s *Store) move(server, to string) (left []string, _ error) {
	var known Server
	err := store.Read(s.fileIn(servers, server), &known)
	if err != nil || known.Host == to {
		return nil, unlessAbsent(err)
	}
	if was, _ := s.Machine(known.Host); was.Server == server {
		for _, folder := range slices.Backward(trusted) { // the machine's own file moves last, so that the next run repeats a move that failed
			if err := unlessAbsent(os.Rename(s.fileIn(folder, known.Host), s.fileIn(folder, to))); err != nil {
				return nil, err
			}
		}
		left, err = []string{known.Host}, s.Forget(known.Host)
	}
	known.Host = to
	return left, errors.Join(err, store.Write(s.fileIn(servers, server), &known))
}

// Forget removes what a host's machine has said. Its report stands until there is
// a new one, so that collectors do not lose it meanwhile.
func (s *Store) Forget(id string) error {
	catalogs := s.CatalogFolder(Puppet, id)
	applied, _ := fs.Glob(os.DirFS(catalogs), AppliedCatalog+"*")
	var problem error
	for _, name := range applied {
		problem = errors.Join(problem, os.Remove(filepath.Join(catalogs, name)))
	}
	for _, folder := range trusted[1:] {
		problem = errors.Join(problem, os.RemoveAll(s.fileIn(folder, id)))
	}
	if problem != nil {
		return problem // the machine's own file stays, so that the next run tries again
	}
	return os.RemoveAll(s.fileIn(machines, id))
}

// Prune forgets all about the hosts that have left the inventory, and returns their IDs.
func (s *Store) Prune(hasLeft func(id string, r *Report) bool) (gone []string, problem error) {
	known := map[string]*Report{}
	for _, folder := range trusted {
		ids, err := s.storedIn(folder)
		for _, id := range ids {
			known[id] = &Report{}
		}
		problem = errors.Join(problem, err)
	}
	for _, e := range Engines {
		all, err := s.All(e)
		for id, r := range all {
			if known[id] == nil || known[id].Problem == nil {
				known[id] = r
			}
		}
		problem = errors.Join(problem, err)
	}
	for id, r := range known {
		if store.IsNewer(r.Problem) || !hasLeft(id, r) {
			continue
		}
		gone, problem = append(gone, id), errors.Join(problem, s.Forget(id))
		for _, e := range Engines {
			problem = errors.Join(problem, os.RemoveAll(s.CatalogFolder(e, id)), os.RemoveAll(s.file("facts", e, id)), os.RemoveAll(s.file("reports", e, id)))
		}
	}
	return gone, problem
}

// PruneServers forgets all servers but those with some IDs.
func (s *Store) PruneServers(listed map[string]bool) error {
	ids, problem := s.storedIn(servers)
	for _, id := range ids {
		if !listed[id] {
			problem = errors.Join(problem, os.Remove(s.fileIn(servers, id)))
		}
	}
	return problem
}

func (s *Store) storedIn(folder string) (ids []string, _ error) {
	entries, err := os.ReadDir(filepath.Join(s.StateDir, folder))
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".json"); ok && name != "" && name[0] != '.' {
			id, _ := url.PathUnescape(name)
			ids = append(ids, id)
		}
	}
	return ids, unlessAbsent(err)
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
