package facts

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"bridge/internal/store"
	"bridge/inventory"
)

// A Machine is what stood behind a host's name when bridge last logged in there. All
// that the store knows of the host is about that machine.
type Machine struct {
	store.Versioned
	Server string `json:"server,omitempty"`
	Key    string `json:"key"` // the fingerprint of its host key
}

// A Server is one of a cloud, with what it could claim there without an operator's word.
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

// trusted are the folders of what a machine has said, and bridge has believed.
var trusted = []string{machines, minions, Puppet.pinned, Salt.pinned, "accepted/" + Puppet.Name}

func (s *Store) fileIn(folder, id string) string {
	return filepath.Join(s.StateDir, folder, url.PathEscape(id)+".json")
}

// PinsFolder returns the Dir of an engine's Pins.
func (s *Store) PinsFolder(e Engine) string { return filepath.Join(s.StateDir, e.pinned) }

// MinionsFolder returns where each minion's own settings are kept.
func (s *Store) MinionsFolder() string { return filepath.Join(s.StateDir, minions) }

// Machine returns that of a host, which is empty before the first login.
func (s *Store) Machine(id string) (m Machine, _ error) {
	err := store.Read(s.fileIn(machines, id), &m)
	return m, unlessAbsent(err)
}

// Meet notes the key that a host has just shown. A server's first claim is taken as it is.
func (s *Store) Meet(h *inventory.Host, key string) error {
	if known, err := s.Server(h); h.Server != nil && known == nil && err == nil {
		if err := s.AcceptServer(h); err != nil {
			return err
		}
	}
	return store.Write(s.fileIn(machines, h.ID), &Machine{Server: serverID(h), Key: key})
}

// IsAnotherServer reports whether a host's name has passed from one server to another.
func (m Machine) IsAnotherServer(h *inventory.Host) bool {
	return m.Server != "" && h.Server != nil && m.Server != h.Server.ID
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

// Follow moves what a server has said to the ID that it has now, so that a new name is no first contact.
func (s *Store) Follow(h *inventory.Host) error {
	known, err := s.Server(h)
	if known == nil || known.Host == h.ID {
		return err
	}
	if was, _ := s.Machine(known.Host); was.Server == h.Server.ID {
		for _, folder := range trusted {
			err = errors.Join(err, unlessAbsent(os.Rename(s.fileIn(folder, known.Host), s.fileIn(folder, h.ID))))
		}
	}
	if known.Host = h.ID; err != nil {
		return err
	}
	return store.Write(s.fileIn(servers, h.Server.ID), known)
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
		return problem // the machine stays, so that the next run tries again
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
		if _, newer := errors.AsType[*store.NewerError](r.Problem); newer || !hasLeft(id, r) {
			continue
		}
		gone, problem = append(gone, id), errors.Join(problem, s.Forget(id))
		for _, e := range Engines {
			problem = errors.Join(problem, os.RemoveAll(s.CatalogFolder(e, id)), os.RemoveAll(s.file("facts", e, id)), os.RemoveAll(s.file("reports", e, id)))
		}
	}
	return gone, problem
}

// PruneServers forgets the servers that none of a whole fleet is.
func (s *Store) PruneServers(fleet []*inventory.Host) error {
	listed := map[string]bool{}
	for _, h := range fleet {
		listed[serverID(h)] = true
	}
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
