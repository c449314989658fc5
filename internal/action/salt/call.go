package salt

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"bridge/internal/action"
	"bridge/internal/bundle"
	"bridge/internal/lines"
	"bridge/internal/remote"
	"bridge/inventory"
)

// home holds Salt's configuration, pillar and cache on a host. The cache has
// rendered secrets in it, so it goes when the secrets do.
const home = remote.SecretsDir + "/salt"

var (
	//go:embed host/*/*.py
	hostModules embed.FS
	//go:embed call.sh
	callScript string
)

// A call is one run of salt-call on a host.
type call struct {
	host     *inventory.Host
	code     Code
	snapshot *bundle.Snapshot // may be nil
	pillar   *Pillar          // may be nil
	logLevel string
	args     []string
	last     bool // no other call follows in this turn
}

// An outcome is what a call came back with.
type outcome struct {
	Local  json.RawMessage `json:"local"`
	Grains map[string]any  `json:"grains"` // the trusted ones

	code     int
	lastSaid string
}

func (c call) run(ctx context.Context, s remote.Session) (*outcome, error) {
	job, err := c.job()
	if err != nil {
		return nil, err
	}
	o := &outcome{}
	watcher := lines.NewWriter(func(line []byte) { o.lastSaid = cmp.Or(strings.TrimSpace(string(line)), o.lastSaid) })
	job.Output = watcher
	exit, err := s.Run(ctx, job)
	watcher.Flush()
	if o.code = exit.Code; json.Unmarshal(exit.Report, o) != nil {
		o.Local, o.Grains = nil, nil
	}
	return o, err
}

// noResult explains an outcome that has none.
func (o *outcome) noResult() string {
	if o.code == 127 {
		return "salt-call is not installed on the host; install Salt there"
	}
	return strings.TrimSuffix(fmt.Sprintf("salt-call exited %d without a result: %s", o.code, o.lastSaid), ": ")
}

// roots returns the file_roots as they are on the host.
func (c call) roots() []string {
	var roots []string
	if c.snapshot != nil {
		for _, source := range c.code.Sources() {
			roots = append(roots, path.Join(remote.CodeDir(c.snapshot), source.As))
		}
	}
	return roots
}

func (c call) job() (remote.Job, error) {
	args := slices.Concat([]string{"--log-level", cmp.Or(c.logLevel, "warning")}, c.args)
	roots := c.roots()
	slices.Reverse(roots)
	job := remote.Job{
		Code: c.snapshot, Last: c.last,
		Command: fmt.Sprintf("home=%s roots=%s\nset -- %s\n%s",
			home, shellescape.Quote(strings.Join(roots, " ")), shellescape.QuoteCommand(args), callScript),
		Secrets: []remote.File{
			{Name: "salt/etc/grains", Link: "/etc/salt/grains"},
			{Name: "salt/etc/layers/2", Link: "/etc/salt/minion.d"},
		},
	}
	modules, _ := fs.Glob(hostModules, "host/*/*.py")
	for _, name := range modules {
		data, _ := hostModules.ReadFile(name)
		job.Secrets = append(job.Secrets, remote.File{Name: "salt/" + name, Data: data})
	}
	// The host's own settings come first, as layers 1 and 2, and bridge's last.
	settings := c.settings()
	documents := map[string]any{
		"etc/minion":               map[string]any{"default_include": "layers/*/*.conf"},
		"etc/layers/3/bridge.conf": settings,
		"pillar.json":              &Map{},
	}
	if c.pillar != nil {
		documents["pillar.json"] = c.pillar.Data
	}
	if c.pillar != nil && len(c.pillar.Applications) > 0 {
		// As with reclass's top adapter, they follow what the tree's top file gives.
		tops := []string{"bridge_applications"}
		if c.code.has("top.sls") {
			tops = slices.Insert(tops, 0, "top")
		}
		settings["state_top"] = "bridge_top.sls"
		documents["top/bridge_top.sls"] = map[string]any{"include": tops}
		documents["top/bridge_applications.sls"] = map[string]any{"base": map[string]any{"E@.|reclass": c.pillar.Applications}}
	}
	for name, document := range documents {
		data, err := json.Marshal(document)
		if err != nil {
			return job, err
		}
		if path.Ext(name) == ".sls" {
			data = append([]byte("#!json\n"), data...)
		}
		job.Secrets = append(job.Secrets, remote.File{Name: "salt/" + name, Data: data})
	}
	return job, nil
}

// settings spells out whatever a host's minion configuration could otherwise
// turn against the run.
func (c call) settings() map[string]any {
	none := []string{}
	return map[string]any{
		"id":     c.host.Name,
		"bridge": map[string]any{"grains": ownGrains(action.FactOf(c.host)), "trusted": append(none, c.code.TrustedGrains...)},

		"file_client": "local", "use_master_when_local": false, "master_tops": map[string]any{},
		"fileserver_backend": []string{"roots"}, "file_roots": map[string]any{"base": append(c.roots(), home+"/top")},
		"state_top": "top.sls", "pillarenv": nil,

		"pillar_roots": map[string]any{"base": none}, "ext_pillar": []any{map[string]any{"bridge_pillar": home + "/pillar.json"}},
		"exclude_ext_pillar": none, "decrypt_pillar": none, "pillar_cache": false, "pillar_mask_output": false,

		"root_dir": "/", "user": "root", "cachedir": home + "/cache", "pki_dir": home + "/pki", "sock_dir": home + "/sock",
		"log_file": home + "/log", "log_level_logfile": "quiet", "cache_jobs": false, "grains_cache": false,
		"module_dirs": []string{home + "/host"}, "extension_modules": home + "/extmods", "autoload_dynamic_modules": false,

		"test": false, "state_data": "", "state_queue": false, "state_events": false,
	}
}
