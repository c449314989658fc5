// Package host runs salt-call on one host, and judges what comes back. The Python
// modules in the folders below it are sent with each call, and stand in for the master.
package host

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"al.essio.dev/pkg/shellescape"

	"bridge/internal/action"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/action/salt/trees"
	"bridge/internal/code/bundle"
	"bridge/internal/remote"
	"bridge/internal/site/config"
	"bridge/internal/text/lines"
	"bridge/inventory"
	"bridge/runner"
)

var (
	//go:embed executors/*.py grains/*.py modules/*.py output/*.py pillar/*.py utils/*.py
	hostModules embed.FS
	//go:embed call.sh
	callScript string
)

// A Call is one run of salt-call on a host.
type Call struct {
	Host     *inventory.Host
	Code     *trees.Code
	Snapshot *bundle.Snapshot // nil to send no state tree
	Pillar   *Pillar          // nil to send no pillar
	LogLevel string
	Args     []string // for salt-call's command line, starting with the function
	Last     bool     // no other call follows in this turn
	Instructions

	lane remote.Lane
}

// A Pillar is the data that a host is sent, and what the bastion assumed about the host
// in making it. pillar/bridge_guard.py stops Salt if an assumption is wrong.
type Pillar struct {
	Data *pydata.Map
	Tops *pydata.Map // by environment, the states from reclass and master_tops
	// Saltenv and Pillarenv come from the play or the inventory, and may be empty.
	Saltenv, Pillarenv string

	// MadeFrom is the one environment that the data came from, or "" for all of them.
	MadeFrom string
	// Accepted are the values of the trusted grains that the data depends on.
	Accepted map[string]any
	// Untrusted are the other grains that the pillar's files asked for. The host must have none of them.
	Untrusted []string
	// Allowed gives, for some settings of the minion's config, the only value that the host may have.
	Allowed map[string]any
}

// home returns the folder that holds Salt's configuration, pillar and cache on the host.
// The cache has rendered secrets in it, so it goes when the secrets do.
func (c Call) home() string { return c.lane.SecretsDir() + "/salt" }

// A StoppedError says why the host stopped Salt before any state.
type StoppedError string

func (e StoppedError) Error() string { return string(e) }

// Run makes the call. It returns an outcome even with an error, unless it could not
// build the job. Callers can match StoppedError.
func (c Call) Run(ctx context.Context, s remote.Session) (*Outcome, error) {
	c.lane = laneOf(ctx)
	job, err := c.Job()
	if err == nil {
		err = c.addTo(&job)
	}
	if err != nil {
		return nil, err
	}
	o := &Outcome{}
	watcher := lines.NewWriter(func(line []byte) { o.lastLine = cmp.Or(strings.TrimSpace(string(line)), o.lastLine) })
	job.Output = watcher
	exit, err := s.Run(ctx, job)
	watcher.Flush()
	o.Unanswered, o.code = exit.Unanswered, exit.Code
	if json.Unmarshal(exit.Report, o) != nil {
		o.Local, o.Grains, o.Minion, o.Notes = nil, nil, nil, nil
	}
	switch {
	case err != nil:
		return o, err
	case o.Blackout != "":
		return o, runner.Disabled.Errorf("by minion_blackout in %.20s", o.Blackout)
	case o.Busy != "":
		return o, runner.Busy.Errorf("%.200s", o.Busy)
	case o.Stopped != "":
		return o, StoppedError(Summarize(o.Stopped))
	}
	return o, nil
}

// roots returns the file_roots as they are on the host.
func (c Call) roots() config.Roots {
	if c.Snapshot == nil {
		return config.Roots{{Name: "base", Dirs: []string{}}}
	}
	return c.Code.ShippedRoots(c.lane.CodeDir(c.Snapshot))
}

// moduleRoots returns the roots whose custom modules are put in place before Salt
// starts. The root whose modules win comes last.
func (c Call) moduleRoots() []string {
	saltenv := c.Host.Var("saltenv")
	if c.Pillar != nil {
		saltenv = c.Pillar.Saltenv
	}
	roots := c.roots()
	dirs := slices.Clone(roots.Of("base"))
	if saltenv != "" && saltenv != "base" {
		dirs = slices.Concat(roots.Of(saltenv), dirs)
	}
	slices.Reverse(dirs)
	return dirs
}

// moduleFiles returns bridge's Python modules. All jobs share their data.
var moduleFiles = sync.OnceValue(func() []remote.File {
	files := []remote.File{
		{Name: "salt/host/utils/bridge_data.py", Data: renderer.DataModule, Fixed: true},
		{Name: "salt/host/utils/bridge_hooks.py", Data: renderer.HooksModule, Fixed: true},
		{Name: "salt/host/utils/bridge_speed.py", Data: renderer.SpeedModule, Fixed: true},
	}
	names, _ := fs.Glob(hostModules, "*/*.py")
	for _, name := range names {
		data, _ := hostModules.ReadFile(name)
		files = append(files, remote.File{Name: "salt/host/" + name, Data: data, Fixed: true})
	}
	return files
})

// Job returns the job of the call, without its Instructions.
func (c Call) Job() (remote.Job, error) {
	home := c.home()
	args := slices.Concat([]string{"--log-level", cmp.Or(c.LogLevel, "warning")}, c.Args)
	job := remote.Job{
		Code: c.Snapshot, Last: c.Last, Lane: c.lane,
		Command: fmt.Sprintf("home=%s lane=%s roots=%s\nset -- %s\n%s",
			home, c.lane.Suffix(), shellescape.Quote(strings.Join(c.moduleRoots(), " ")), shellescape.QuoteCommand(args), callScript),
		Secrets: append([]remote.File{{Name: "salt/etc/layers/1", Link: "/etc/salt/minion.d"}}, moduleFiles()...),
	}
	// Salt reads its config in two stages: first the host's main file, and then the
	// layers, whose keys replace those of the first stage. Within a stage, mappings are
	// merged and lists are joined. Layer 1 is the host's minion.d, and layer 3 has
	// bridge's settings. Layer 2 empties those keys, so that the two are not merged.
	settings, emptied := c.settings(), map[string]any{}
	for key := range settings {
		emptied[key] = nil
	}
	documents := map[string]any{
		"etc/minion":               map[string]any{"default_include": home + "/etc/main/*.conf", "include": home + "/etc/layers/*/*.conf"},
		"etc/main/host.conf":       map[string]any{"include": "/etc/salt/minion"},
		"etc/main/modules.conf":    map[string]any{"module_dirs": []string{home + "/host"}},
		"etc/layers/2/bridge.conf": emptied,
		"etc/layers/3/bridge.conf": settings,
		"pillar.json":              &pydata.Map{},
	}
	if c.Pillar != nil {
		documents["pillar.json"] = c.Pillar.Data
	}
	for name, document := range documents {
		data, err := json.Marshal(document)
		if err != nil {
			return job, err
		}
		job.Secrets = append(job.Secrets, remote.File{Name: "salt/" + name, Data: data})
	}
	return job, nil
}

// settings returns the settings that replace the host's own, so that its minion
// config cannot change the trees, the pillar or where secrets are written.
func (c Call) settings() map[string]any {
	home, none, roots := c.home(), []string{}, map[string]any{}
	for _, env := range c.roots() {
		roots[env.Name] = env.Dirs
	}
	bridge := map[string]any{"grains": OwnGrains(action.FactOf(c.Host)), "trusted": append(none, c.Code.TrustedGrains...), "locked": c.lane == 0}
	settings := map[string]any{
		"id": c.Host.Name, "append_domain": "", "append_minionid_config_dirs": none, "bridge": bridge,

		"file_client": "local", "use_master_when_local": false, "local_state": false, "master_tops": map[string]any{},
		"fileserver_backend": []string{"roots"}, "file_roots": roots,
		"disable_fileservers":       []string{"gitfs", "hgfs", "minionfs", "s3fs", "svnfs"}, // Salt would import them all
		"fileserver_followsymlinks": true, "fileserver_ignoresymlinks": false,

		"pillar_roots": map[string]any{"base": none}, "pillar": map[string]any{}, "pillarenv": nil, "pillarenv_from_saltenv": false,
		"ext_pillar":         []any{map[string]any{"bridge_guard": nil}, map[string]any{"bridge_pillar": home + "/pillar.json"}},
		"exclude_ext_pillar": none, "decrypt_pillar": none, "pillar_opts": false, "pillar_mask_output": false,
		"pillar_cache": false, "minion_pillar_cache": false,

		"conf_file": "/etc/salt/minion", "default_include": "minion.d/*.conf", "module_executors": []string{"bridge_call"},
		"verify_env": false, // or Salt would make root the owner of the host's pki_dir
		"root_dir":   "/", "user": "root", "cachedir": home + "/cache", "sock_dir": home + "/sock",
		"log_file": home + "/log", "log_level_logfile": "quiet", "cache_jobs": false, "grains_cache": false,
		"extension_modules": home + "/extmods",
		// Only the top file can tell which environments' modules a highstate needs.
		// Salt's search for them is slow even where there are none.
		"autoload_dynamic_modules": len(roots) > 1 && c.Code.HasModules(),

		"state_data": "", "state_queue": false, "state_events": false,
	}
	if c.Code.Peer {
		bridge["peer"] = true
	}
	maps.Copy(settings, c.Code.Master.ForMinions())
	if saltenv := c.Host.Var("saltenv"); saltenv != "" {
		settings["saltenv"] = saltenv
	}
	if functions := c.Host.Vars["mine_functions"]; functions != nil {
		settings["mine_functions"] = functions
	}
	if p := c.Pillar; p != nil {
		accepted, _ := json.Marshal(p.Accepted) // as a text, since Salt would read the values as YAML
		bridge["accepted"], bridge["allowed"], bridge["untrusted"], bridge["tops"] = string(accepted), p.Allowed, p.Untrusted, pydata.InOrder(p.Tops)
		if p.Pillarenv != "" {
			settings["pillarenv"] = p.Pillarenv
		}
		if len(c.Code.PillarEnvs()) > 0 { // without pillar_roots, every environment has the same pillar
			bridge["pillarenv"] = p.MadeFrom
		}
	}
	return settings
}

// OwnGrains returns the grains that bridge gives a host.
func OwnGrains(fact action.Fact) map[string]any {
	return map[string]any{"bridge": fact, "cloud": fact.Cloud}
}

// Instructions are what executors/bridge_call.py is told about a call.
type Instructions struct {
	// MoreArgs follow those on the command line. They may hold secrets, which must
	// stay out of an argv.
	MoreArgs []any
	// Typed says that MoreArgs are as an operator typed them, to be read as YAML.
	Typed bool
	// Report has the host update its mine afterwards, and send its grains.
	Report bool
	// Diff has the host note the values that its states replace.
	Diff bool
	// MayHold lets the host's own test setting make the call a dry run.
	MayHold bool
	// Alone refuses the call while the host's own minion or salt-call applies states.
	Alone bool
	Dry   bool
	// Caller is the host that has published the call, if one has.
	Caller string
	Answer func(question string) ([]byte, error) // for mine.get and publish; may be nil
}

func (i Instructions) addTo(job *remote.Job) error {
	told := &pydata.Map{}
	told.Set("args", i.MoreArgs)
	told.Set("typed", i.Typed)
	told.Set("report", i.Report)
	told.Set("diff", i.Diff)
	told.Set("may_hold", i.MayHold)
	told.Set("alone", i.Alone)
	told.Set("dry", i.Dry)
	told.Set("caller", nil)
	if i.Caller != "" {
		told.Set("caller", map[string]string{"id": i.Caller}) // Salt gives it to the function as __pub_id
	}
	data, err := told.MarshalJSON()
	job.Files, job.Answer = append(job.Files, remote.File{Name: "call.json", Data: data}), i.Answer
	return err
}
