package site

import (
	"path/filepath"
	"slices"

	"github.com/sourcegraph/conc/iter"

	"bridge/internal/remote"
	"bridge/inventory"
)

// Connect returns a client for the site's hosts. The caller closes it.
func (s *Site) Connect() (*remote.Client, error) { return remote.New(s.remoteOptions()) }

func (s *Site) remoteOptions() remote.Options {
	return remote.Options{
		User: s.SSH.User, IdentityFile: s.SSH.IdentityFile, KnownHosts: s.SSH.KnownHosts, Config: s.SSH.Config,
		AcceptNew: s.SSH.HostKeys == "accept-new", Jump: s.SSH.Jump, ConnectTimeout: s.SSH.ConnectTimeout, ConfirmWithin: s.SSH.ConfirmWithin,
		Abs: s.Abs, Warn: s.Warn, Dir: s.Dir(), PlaybookDirs: s.playbookDirs(), LocalLock: filepath.Join(s.StateDir, "localhost.lock"), Routes: s.Routes,
		Recall: s.recallUnlessSecret,
	}
}

// recallUnlessSecret caches an answer between commands, unless its key holds a secret, as ssh's arguments may.
func (s *Site) recallUnlessSecret(key string, compute func() ([]byte, error)) ([]byte, error) {
	if s.Mask.String(key) != key {
		return compute()
	}
	return s.recall.Get(key, compute)
}

// KeyFiles returns the SSH keys that are named for any host or jump host.
func (g *Generation) KeyFiles() []string { return g.keyFiles() }

func (s *Site) findKeyFiles(fleet *inventory.Inventory) []string {
	files := slices.Concat(iter.Map(fleet.Hosts(), func(h **inventory.Host) (files []string) {
		r, _ := s.Routes.Of(*h) // even a host that is refused may name a key
		for ; r != nil; r = r.Jump {
			files = append(files, r.Keys.Files...)
		}
		return files
	})...)
	slices.Sort(files)
	return slices.Compact(files)
}
