// Package master holds a salt master's config, as Salt's own loader read it. It says
// which settings hosts are given, and names those that bridge does not honour.
package master

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/site/config"
)

// Config is a salt master's config, with the files that it includes. The zero
// value has no settings.
type Config struct {
	File     string            // the main file, whether or not it exists
	Found    bool              // the main file or one of master.d exists
	Settings *pydata.Map       // those that the site sets
	Places   map[string]string // for each setting, the file and line that last set it
	MinionID string            // from the file minion_id beside the config, if there is one
}

// Read returns a site's master config. It finds the files, and calls load to have Salt
// read them. If there are none it does not call load, so such a site needs no Salt on
// the bastion. moved translates a path to the one that load will see, which differs at a ref.
func Read(s *config.Salt, moved func(string) string, load func(*Config) error) (Config, error) {
	m := Config{File: s.MasterFile(), Settings: &pydata.Map{}}
	_, mainErr := os.Stat(moved(m.File))
	others, othersErr := os.ReadDir(moved(filepath.Join(filepath.Dir(m.File), "master.d")))
	m.Found = !errors.Is(mainErr, fs.ErrNotExist) || slices.ContainsFunc(others, func(e fs.DirEntry) bool { return filepath.Ext(e.Name()) == ".conf" })
	for _, err := range []error{mainErr, othersErr} {
		if errors.Is(err, fs.ErrPermission) {
			return m, fmt.Errorf("the master's config: %w; let bridge read it, or name a copy in salt.master_config", err)
		}
	}
	if m.Found {
		err := load(&m)
		return m, err
	} else if s.MasterConfig != "" {
		return m, fmt.Errorf("%s does not exist; correct salt.master_config, or remove it if the site has no master's config", m.File)
	}
	return m, nil
}

// Get returns a setting as Go's own maps and lists, or nil.
func (m Config) Get(key string) any { return pydata.Plain(m.Settings.Get(key)) }

// On reports whether Python would take a setting for true.
func (m Config) On(key string) bool {
	switch v := m.Get(key).(type) {
	case []any:
		return len(v) > 0
	case map[string]any:
		return len(v) > 0
	default:
		return !slices.Contains([]any{nil, false, 0, ""}, v)
	}
}

// entries returns a setting that is a mapping, or a list of mappings, as one.
func (m Config) entries(key string) *pydata.Map {
	list, ok := m.Settings.Get(key).([]any)
	if !ok {
		return m.Settings.Child(key)
	}
	var layers []*pydata.Map
	for _, item := range list {
		layer, _ := item.(*pydata.Map)
		layers = append(layers, layer)
	}
	return pydata.Merge(layers...)
}

// Nodegroups returns each nodegroup's target, which is text or a list of words.
func (m Config) Nodegroups() map[string]any { return m.entries("nodegroups").Plain() }

// StateTop returns the name of the top file, which is also that of pillar's.
func (m Config) StateTop() string {
	name := strings.TrimPrefix(pydata.Text(m.Get("state_top")), "salt://")
	return cmp.Or(strings.TrimPrefix(name, "/"), "top.sls")
}

// These are the settings that a master hands to its minions, with its defaults.
// They are those of _master_opts in Salt's master.py, apart from the roots,
// state_top and nodegroups. It hands over state_events too, but there is no bus to send them to.
var (
	topSettings = map[string]any{
		"top_file_merging_strategy": "merge", "env_order": []any{}, "default_top": "base", "state_top_saltenv": nil,
	}
	// RenderSettings are those that a masterless host can set for itself.
	RenderSettings = map[string]any{
		"renderer": "jinja|yaml", "failhard": false, "state_auto_order": true,
		"jinja_env": map[string]any{}, "jinja_sls_env": map[string]any{}, "jinja_lstrip_blocks": false, "jinja_trim_blocks": false,
	}
)

// ForMinions returns the settings that replace a host's own. Where there is no
// master's config, a host keeps its own RenderSettings, as a masterless one does.
func (m Config) ForMinions() map[string]any {
	handed := map[string]any{"state_top": m.StateTop(), "nodegroups": m.Nodegroups()}
	add := func(defaults map[string]any) {
		for key, value := range defaults {
			if set := m.Get(key); set != nil {
				value = set
			}
			handed[key] = value
		}
	}
	add(topSettings)
	if m.Found {
		add(RenderSettings)
	}
	// The host serves the files to itself, so it needs the file server's settings.
	add(map[string]any{"file_ignore_regex": []any{}, "file_ignore_glob": []any{}})
	for _, key := range []string{"file_ignore_regex", "file_ignore_glob"} {
		if one, ok := handed[key].(string); ok {
			handed[key] = []string{one}
		}
	}
	if m.On("state_aggregate") { // otherwise the host may turn it on for itself
		handed["state_aggregate"] = m.Get("state_aggregate")
	}
	return handed
}

// NotRendered are the ext_pillar and master_tops modules that the renderer
// leaves out: bridge reads reclass itself, and fetches only git.
var NotRendered = []string{"reclass", "hg", "svn"}

// Backends returns the file server's backends, of which the first that has a file wins.
func (m Config) Backends() []string {
	backends := strings.Fields(strings.ReplaceAll(cmp.Or(pydata.Text(m.Get("fileserver_backend")), "roots"), ",", " "))
	if i := slices.Index(backends, "git"); i >= 0 {
		backends[i] = "gitfs"
	}
	return backends
}

// UsesGitfs reports whether the master serves files from git remotes.
func (m Config) UsesGitfs() bool {
	return slices.Contains(m.Backends(), "gitfs") && m.On("gitfs_remotes")
}

// Plugins returns the modules of ext_pillar or master_tops that the renderer runs.
func (m Config) Plugins(key string) []string {
	var names []string
	for name := range m.entries(key).All {
		if !slices.Contains(NotRendered, name) {
			names = append(names, name)
		}
	}
	return names
}

// DecryptsReclass reports whether a master would run gpg over reclass's values.
func (m Config) DecryptsReclass() bool {
	return m.On("decrypt_pillar") || m.entries("ext_pillar").Has("gpg")
}

// RunsReclassFirst reports whether a master would run reclass before it renders
// the pillar tree.
func (m Config) RunsReclassFirst() bool {
	return m.On("ext_pillar_first") && m.entries("ext_pillar").Has("reclass")
}

// ID returns the name by which the pillar top file and mine_get know the master
// itself. As in Salt, that is its id setting, or else the id of its own minion
// followed by _master.
func (m Config) ID() string {
	return cmp.Or(pydata.Text(m.Get("id")), cmp.Or(m.MinionID, "bridge")+"_master")
}

// CheckOrchestration returns an error if a setting would make a master read an
// orchestration file differently than bridge does.
func (m Config) CheckOrchestration() error {
	saltenv := pydata.Text(m.Get("saltenv"))
	if saltenv != "" && saltenv != "base" {
		return errors.New(m.at("saltenv", "a master would read orchestration files from %s, and bridge reads them from base; move them there, and remove this setting", saltenv))
	}
	return nil
}
