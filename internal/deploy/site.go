// Package deploy carries a run from start to end: the lock, the inventory,
// each playbook, the record and the notifications.
package deploy

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/renameio/v2"

	"bridge/clouds"
	"bridge/internal/action/salt"
	"bridge/internal/config"
	"bridge/internal/mask"
	"bridge/internal/remote"
	"bridge/internal/secrets"
	"bridge/inventory"
)

// A Site is a configuration with its inventory loaded.
type Site struct {
	*config.Config
	Clouds *clouds.Config // nil for a static fleet
	Fleet  *inventory.Inventory
	// Mask knows every secret that has been read so far.
	Mask *mask.Masker
	// OpenSecrets reads the secrets folder, once.
	OpenSecrets func() (*secrets.Store, error)

	includeDisabled bool // plan as if no play excluded the disabled hosts

	mu       sync.Mutex
	warn     func(string)
	warnings []string
	closers  []func() // for Close

	saltRenderer *salt.Renderer
}

// SiteOptions say how a Site is opened.
type SiteOptions struct {
	Refresh bool         // ask the clouds even if their listings are recent
	Offline bool         // ask no cloud, and use the last listings however old
	Warn    func(string) // receives each warning once, masked
}

// Open reads clouds.yaml and the inventory.
func Open(ctx context.Context, cfg *config.Config, opts SiteOptions) (_ *Site, err error) {
	s := &Site{Config: cfg, Mask: &mask.Masker{}, warn: opts.Warn}
	s.OpenSecrets = sync.OnceValues(func() (*secrets.Store, error) {
		return secrets.Open(secrets.Options{
			Dir: cfg.Secrets.Dir, AgeIdentity: cfg.Secrets.AgeIdentity, EyamlKey: cfg.Secrets.EyamlKey,
			PublicKeys: cfg.Secrets.PublicKeys, TrustCloudGroups: cfg.Secrets.TrustCloudGroups, Mask: s.Mask,
		})
	})
	sources := inventory.Options{
		Sources: cfg.Inventory.Sources, Emergency: cfg.Inventory.Emergency, GeneratedGroups: cfg.Inventory.GeneratedGroups,
		CacheDir: filepath.Join(cfg.StateDir, "regions"), Refresh: opts.Refresh, Offline: opts.Offline, Warn: s.Warn,
	}
	if o := cfg.Inventory.OpenStack; o != nil {
		if s.Clouds, err = clouds.Load(clouds.Options{File: o.CloudsFile, Clouds: o.Clouds, CacheDir: filepath.Join(cfg.StateDir, "profiles"), Offline: opts.Offline, Warn: s.Warn}); err != nil {
			return nil, err
		}
		s.Mask.Add(s.Clouds.Secrets...)
		sources.Clouds, sources.CacheTTL, sources.MaxStale = s.Clouds, *o.CacheTTL, *o.MaxStale
	}
	if s.Fleet, err = inventory.Load(ctx, sources); err != nil {
		return nil, maskedError{err, s.Mask}
	}
	return s, nil
}

// Close ends the processes and connections that the site has started.
func (s *Site) Close() {
	for _, closer := range s.closers {
		closer()
	}
	s.closers = nil
}

// A maskedError quotes text, such as a cloud's reply, that may hold a secret.
type maskedError struct {
	error
	mask *mask.Masker
}

func (e maskedError) Error() string { return e.mask.String(e.error.Error()) }
func (e maskedError) Unwrap() error { return e.error }

// Warn passes a warning on, unless it has been given already.
func (s *Site) Warn(text string) {
	text = s.Mask.String(text)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.warnings, text) {
		s.warnings = append(s.warnings, text)
		s.warn(text)
	}
}

// Warnings returns the warnings so far.
func (s *Site) Warnings() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.warnings)
}

// Connect returns a client for the site's hosts. The caller closes it.
func (s *Site) Connect() (*remote.Client, error) {
	return remote.New(remote.Options{
		User: s.SSH.User, IdentityFile: s.SSH.IdentityFile, KnownHosts: s.SSH.KnownHosts,
		AcceptNew: s.SSH.HostKeys == "accept-new", Jump: s.SSH.Jump, ConnectTimeout: s.SSH.ConnectTimeout,
		Abs: s.Abs, Warn: s.Warn,
	})
}

// private returns everything that must stay out of the code that hosts receive.
func (s *Site) private() ([]string, error) {
	store, err := s.OpenSecrets()
	if err != nil {
		return nil, err
	}
	paths := append(s.Private(), store.Paths()...)
	if s.Clouds != nil {
		paths = append(paths, s.Clouds.Files...)
	}
	for _, h := range s.Fleet.Hosts() {
		if key := h.Var("ansible_ssh_private_key_file"); key != "" {
			paths = append(paths, s.Abs(key))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// MissingRegion returns an error if the servers of some region are unknown.
func (s *Site) MissingRegion() error {
	for _, r := range s.Fleet.Regions() {
		if r.State == inventory.RegionMissing {
			return fmt.Errorf("cloud %s, region %s could not be listed, so its servers are missing", r.Cloud, r.Region)
		}
	}
	return nil
}

// WriteGroups replaces the generated_groups file, if one is configured.
func (s *Site) WriteGroups() error {
	file := s.Inventory.GeneratedGroups
	if file == "" {
		return nil
	}
	var text bytes.Buffer
	if err := s.Fleet.WriteGroups(&text); err != nil {
		return err
	}
	if old, err := os.ReadFile(file); err == nil && bytes.Equal(old, text.Bytes()) {
		return nil
	}
	if err := renameio.WriteFile(file, text.Bytes(), 0o644, renameio.WithTempDir(filepath.Dir(file))); err != nil {
		return fmt.Errorf("cannot write %s: %w; correct inventory.generated_groups", file, err)
	}
	return nil
}
