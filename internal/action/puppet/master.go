package puppet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/action/puppet/compiler"
	"bridge/internal/site"
)

// A master is what the bastion needs to stand in for a Puppet master: its settings, its own files and its
// user.
type master struct {
	*compiler.Settings
	files map[string][]byte // by their paths
	user  compiler.User
}

// masterOf returns the master of a play, or nil if that compiles on its hosts.
func masterOf(ctx context.Context, g *site.Generation, p place) (*master, error) {
	if !p.onBastion {
		return nil, nil
	}
	m, err := site.Part(g, "puppet master", func() (*master, error) { return readMaster(ctx, g) })
	if err != nil {
		return nil, cannotCompile(p, err)
	}
	return m, m.checkSettings(g, p)
}

func cannotCompile(p place, err error) error {
	return fmt.Errorf("the bastion compiles this play's catalogs, since %s, but %w", p.because, err)
}

func readMaster(ctx context.Context, g *site.Generation) (_ *master, err error) {
	own := compiler.Master{Config: g.Puppet.MasterConfig, Name: bastionName()}
	if _, err := os.Stat(g.Moved(own.Config)); err != nil && own.Config != "" {
		return nil, fmt.Errorf("it cannot read the master's config: %w; correct puppet.master_config in bridge.yaml", err)
	}
	// A master keeps its shared modules and its global hiera.yaml beside its environments.
	environments := cmp.Or(g.Unmoved(g.Puppet.Environments), filepath.Dir(g.Unmoved(g.Puppet.Code)))
	if filepath.Base(environments) == "environments" {
		own.Codedir = filepath.Dir(environments)
	}
	memo := filepath.Join(g.CodeCache(), "puppet.json")
	if g.Checking {
		memo = ""
	}
	m := &master{}
	if m.Settings, err = compiler.ReadSettings(ctx, own, g, memo); err != nil {
		return nil, err
	}
	if m.files, err = m.Files(g); err != nil {
		return nil, fmt.Errorf("it cannot read the master's files: %w", err)
	}
	if m.user, err = compiler.FindUser(g.Puppet.CompileUser); err != nil {
		return nil, fmt.Errorf("it has no user for that: %w", err)
	}
	return m, nil
}

// changeCatalogs are the master's settings that can change a host's catalog without causing an error. The
// global hiera.yaml and the file server's mounts are not listed, since they are checked when they are used.
var changeCatalogs = []string{
	"external_nodes", "default_manifest", "disable_per_environment_manifest", "trusted_external_command", "strict_hostname_checking", "data_binding_terminus",
}

// checkSettings refuses a classifier that bridge cannot run, and settings that would change catalogs although
// bridge.yaml names no master_config.
func (m *master) checkSettings(g *site.Generation, p place) error {
	if g.Puppet.ENC == "" && m.NodeTerminus != "plain" && m.NodeTerminus != "exec" {
		return fmt.Errorf("%s sets node_terminus = %s, which bridge cannot run; set puppet.enc in bridge.yaml to a program that prints each host's classes", m.Config, m.NodeTerminus)
	}
	replaced := map[string]bool{"external_nodes": g.Puppet.ENC != "" || m.NodeTerminus != "exec", "default_manifest": g.Puppet.Manifest != ""}
	for _, name := range changeCatalogs {
		if p.guarded && g.Puppet.MasterConfig == "" && slices.Contains(m.Named, name) && !replaced[name] {
			return fmt.Errorf("%s sets %s, which only a compile on the bastion reads; in bridge.yaml, set puppet.compile: bastion to use it, or puppet.compile: host to do without", m.Config, name)
		}
	}
	return nil
}

// encOf returns the site's ENC, which may be the master's.
func encOf(g *site.Generation, m *master) string {
	if g.Puppet.ENC == "" && m != nil && m.NodeTerminus == "exec" {
		return m.ExternalNodes
	}
	return g.Puppet.ENC
}

// expand fills in the settings that an entry of an environment's module path names, and returns its folders.
func (m *master) expand(entry, environment string) (dirs []string, err error) {
	settings := map[string]string{
		"basemodulepath": m.Basemodulepath, "codedir": m.Codedir, "confdir": m.Confdir, "vardir": m.Vardir,
		"environmentpath": filepath.Dir(environment), "environment": filepath.Base(environment),
	}
	entry = os.Expand(entry, func(name string) string {
		value, known := settings[name]
		if !known {
			err = fmt.Errorf("its modulepath names the setting $%s, which bridge cannot fill in; write the folder out", name)
		}
		return value
	})
	for _, pattern := range filepath.SplitList(entry) {
		matches, _ := filepath.Glob(within(environment, pattern))
		dirs = append(dirs, matches...)
	}
	return dirs, err
}

// openCompilers returns the compilers that see a play's environments. Plays with the same folders share them.
func (a *Action) openCompilers() (*compiler.Pool, error) {
	g, files := a.gen, maps.Clone(a.master.files)
	folders := []string{g.Unmoved(cmp.Or(g.Puppet.Environments, g.Puppet.Code))}
	for _, e := range a.environments {
		if e.environment == nil {
			continue
		}
		for _, dir := range e.Modules {
			folders = append(folders, g.Unmoved(dir))
		}
		if e.HieraConfig != "" {
			files[g.Unmoved(e.HieraConfig)] = e.hieraConfig
		}
	}
	slices.Sort(folders)
	folders = slices.Compact(folders)
	return site.Part(g, "puppet compilers of "+strings.Join(folders, ":"), func() (*compiler.Pool, error) {
		hidden, err := g.PrivatePaths()
		setup := compiler.Setup{Settings: a.master.Settings, User: a.master.user, Size: g.Puppet.Compilers, Files: files, Folders: folders, Hidden: hidden, Grafts: g.Grafts(), Discard: a.play.Preview}
		return compiler.NewPool(setup), err
	})
}
