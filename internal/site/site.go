// Package site reads what a playbook runs from: the inventory, the secrets, the
// playbooks and each engine's code and data, one generation at a time.
package site

import (
	"cmp"
	"context"
	"path/filepath"

	"bridge/internal/record/facts"
	"bridge/internal/record/inputs"
	"bridge/internal/record/notify"
	"bridge/internal/remote"
	"bridge/internal/remote/route"
	"bridge/internal/secrets"
	"bridge/internal/secrets/given"
	"bridge/internal/secrets/mask"
	"bridge/internal/site/config"
	"bridge/internal/system/recall"
	"bridge/inventory"
)

// A Site is what stays the same for the length of one command.
type Site struct {
	*config.Config
	*Messages
	Reports *facts.Store
	Inputs  *inputs.Store
	Routes  *route.Resolver
	recall  *recall.Cache
	secrets *secrets.Folder
	opts    Options
	kept    map[string]bool // by host ID, whether Options.Where holds
}

// Options say how a Site is read.
type Options struct {
	Refresh         bool         // ask the clouds even if their listings are recent
	Offline         bool         // ask no cloud, run no script, and use the last listings however old
	NoteDisabled    bool         // note which machines are disabled, even when Offline
	IncludeDisabled bool         // plan as if no play excluded the disabled hosts
	Where           string       // an expression that narrows what an operator's pattern matches
	DryRun          bool         // store nothing that hosts report, as in a dry run or the trial of a ref
	Preview         bool         // leave the code that hosts have in place, and send them a copy
	Warn            func(string) // receives each warning once, masked
}

// New returns a site of which nothing has been read yet.
func New(cfg *config.Config, opts Options) *Site {
	s := &Site{Config: cfg, Messages: NewMessages(opts.Warn), opts: opts, kept: map[string]bool{}}
	s.recall = recall.New(filepath.Join(cfg.StateDir, "recall-1"))
	s.secrets = &secrets.Folder{Options: secrets.Options{
		Dir: cfg.Secrets.Dir, AgeIdentity: cfg.Secrets.AgeIdentity, EyamlKey: cfg.Secrets.EyamlKey, VaultPasswordFile: cfg.Secrets.VaultPasswordFile,
		PublicKeys: cfg.Secrets.PublicKeys, Mask: s.Mask, Recall: s.recall,
	}}
	s.Routes = remote.NewRoutes(s.remoteOptions())
	s.Reports = &facts.Store{StateDir: cfg.StateDir, KeyFile: cmp.Or(cfg.Secrets.AgeIdentity, cfg.Secrets.EyamlKey), Mask: s.Mask, DryRun: opts.DryRun}
	keys := append([]string{cfg.Secrets.AgeIdentity, cfg.Secrets.EyamlKey, cfg.SSH.IdentityFile}, remote.DefaultIdentities()...)
	s.Inputs = inputs.NewStore(cfg.StateDir, keys, s.Mask)
	return s
}

// Memory returns a mask that also recognises the secrets of earlier runs. Unless this
// is a dry run, the secrets of this run are noted for later ones.
func (s *Site) Memory(dryRun bool) (*mask.Memory, error) {
	return given.Open(s.Mask, given.Options{StateDir: s.StateDir, DryRun: dryRun, Warn: s.Warn, Keys: given.Keys{
		Secrets: []string{s.Secrets.AgeIdentity, s.Secrets.EyamlKey, s.Secrets.VaultPasswordFile},
		Spare:   append([]string{s.SSH.IdentityFile}, remote.DefaultIdentities()...),
	}})
}

// Open reads the first generation of a new site. The caller closes it.
func Open(ctx context.Context, cfg *config.Config, opts Options) (*Generation, error) {
	return New(cfg, opts).Read(ctx)
}

// Read reads clouds.yaml and the inventory, and so begins a generation.
func (s *Site) Read(ctx context.Context) (_ *Generation, err error) {
	sources, err := s.inventoryOptions()
	if err != nil {
		return nil, err
	}
	fleet, err := inventory.Load(ctx, sources)
	return s.generation(fleet, err)
}

// ReadBastionOnly takes the place of Read for a site whose inventory does not load. The only
// host is localhost, and only the emergency file can disable it.
func (s *Site) ReadBastionOnly(ctx context.Context) (*Generation, error) {
	fleet, err := inventory.Load(ctx, inventory.Options{Emergency: s.Inventory.Emergency})
	g, err := s.generation(fleet, err)
	if err == nil {
		g.bastionOnly = true
	}
	return g, err
}

// Broker reads the file that notify.mqtt names, if any, and masks its password.
func (s *Site) Broker() (*notify.Broker, error) {
	if s.Notify.MQTT == "" {
		return nil, nil
	}
	broker, err := notify.LoadBroker(s.Notify.MQTT)
	if broker != nil {
		s.Mask.Add(broker.Password)
	}
	return broker, err
}
