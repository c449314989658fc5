package site

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"bridge/clouds"
	"bridge/internal/ansible/ansiblecfg"
	"bridge/internal/remote/route"
	"bridge/internal/secrets"
	"bridge/internal/secrets/vault"
	"bridge/internal/site/config"
	"bridge/inventory"
)

// inventoryOptions reads clouds.yaml, if bridge.yaml asks for clouds, and says
// how the rest of the inventory is read.
func (s *Site) inventoryOptions() (_ inventory.Options, err error) {
	opts := inventory.Options{
		Sources: s.Inventory.Sources, Emergency: s.Inventory.Emergency, GeneratedGroups: s.Inventory.GeneratedGroups,
		CacheDir: filepath.Join(s.StateDir, "regions"), Refresh: s.opts.Refresh, Offline: s.opts.Offline, Warn: s.Warn,
		MachinesFile: filepath.Join(s.StateDir, "machines", "disabled.json"), NoteOffline: s.opts.NoteDisabled, Jump: s.SSH.Jump, Endpoint: s.endpoint,
		Dir: s.Dir(), ScriptTimeout: s.Inventory.Scripts.Timeout, ScriptMaxStale: *cmp.Or(s.Inventory.Scripts.MaxStale, new(config.DefaultMaxStale)),
		Secret: s.Mask.Add, DistrustClaims: s.Secrets.DistrustsCloudGroups(), Needed: slices.Concat(route.Variables, config.EngineVariables),
		CloudOptions: clouds.Options{CacheDir: filepath.Join(s.StateDir, "profiles"), Offline: s.opts.Offline, Warn: s.Warn},
		CacheTTL:     config.DefaultCacheTTL, MaxStale: config.DefaultMaxStale,
	}
	opts.DecryptAge = secrets.AgeDecrypter(s.Secrets.AgeIdentity)
	for _, ansible := range ansiblecfg.Find(append(s.playbookDirs(), s.Dir())...) {
		if ansible.MergesMappings() {
			opts.MergingConfig = ansible.File
		}
	}
	if s.Secrets.VaultPasswordFile != "" {
		key := vault.NewKey(s.Secrets.VaultPasswordFile)
		key.Recall, opts.Vault = s.recall, key
	}
	if o := s.Inventory.OpenStack; o != nil {
		opts.CloudOptions.File, opts.CloudOptions.Clouds = o.CloudsFile, o.Clouds
		opts.CacheTTL, opts.MaxStale = *o.CacheTTL, *o.MaxStale
		if opts.Clouds, err = clouds.Load(opts.CloudOptions); err != nil {
			return opts, err
		}
		s.Mask.Add(opts.Clouds.Secrets...)
	}
	return opts, nil
}

// playbookDirs returns the folders of the configured playbooks.
func (s *Site) playbookDirs() (dirs []string) {
	for _, book := range s.Playbooks {
		dirs = append(dirs, filepath.Dir(book.File))
	}
	return dirs
}

// routeVars can send a login somewhere other than the host's address and ssh.jump.
var routeVars = []string{"bridge_jump", "ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"}

// endpoint says where a login to a host goes. Once any host is disabled the inventory asks
// this of every host, so the whole route, which is slow, is worked out only where it can differ.
func (s *Site) endpoint(h *inventory.Host) (address, port, jump string) {
	port = cmp.Or(h.Var("ansible_ssh_port"), h.Var("ansible_port"))
	routed := slices.ContainsFunc(routeVars, func(name string) bool {
		_, set := h.Vars[name]
		return set
	})
	if routed || s.SSH.Config != "" || strings.Contains(port, "{") {
		return s.Routes.Endpoint(h)
	}
	return h.Address, port, s.SSH.Jump
}
