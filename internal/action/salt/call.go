package salt

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"bridge/internal/action"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/code/bundle"
	"bridge/internal/remote"
	"bridge/internal/site/config"
	"bridge/internal/text/lines"
	"bridge/inventory"
	"bridge/runner"
)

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
	lane     remote.Lane

	instructions instructions
}

// home returns the folder that holds Salt's configuration, pillar and cache on the host.
// The cache has rendered secrets in it, so it goes when the secrets do.
func (c call) home() string { return c.lane.SecretsDir() + "/salt" }

// An outcome is what a call came back with.
type outcome struct {
	Local  json.RawMessage `json:"local"`
	Grains map[string]any  `json:"grains"` // the trusted grains
	Minion *hostConfig     `json:"minion"`
	Logged []string        `json:"logged"` // errors that Salt logged and went on from
	// Warnings name the states and functions that would have used a master.
	Warnings []string `json:"warnings"`
	// Stopped is why the host stopped Salt before any state.
	Stopped string `json:"stopped"`
	// Halted says that a state changed what picks the pillar and asked for it again, so no later state ran.
	Halted bool `json:"halted"`
	// Agent says what else applies states on the host.
	Agent string `json:"agent"`
	// Blackout and Held say where the host sets minion_blackout or test, such as
	// "its pillar", if that kept the function from running or made it a dry run.
	Blackout string `json:"blackout"`
	Held     string `json:"held"`
	// Busy says who else is applying states, if that kept the function from running.
	Busy  string `json:"busy"`
	Notes []note `json:"notes"`

	unanswered error // as in remote.Exit
	code       int
	lastLine   string
}

func (c call) run(ctx context.Context, s remote.Session) (*outcome, error) {
	c.lane = laneOf(s)
	job, err := c.job()
	if err == nil {
		err = c.instructions.addTo(&job)
	}
	if err != nil {
		return nil, err
	}
	o := &outcome{}
	watcher := lines.NewWriter(func(line []byte) { o.lastLine = cmp.Or(strings.TrimSpace(string(line)), o.lastLine) })
	job.Output = watcher
	exit, err := s.Run(ctx, job)
	watcher.Flush()
	o.unanswered = exit.Unanswered
	o.code = exit.Code
	if json.Unmarshal(exit.Report, o) != nil {
		o.Local, o.Grains, o.Minion, o.Notes = nil, nil, nil, nil
	}
	if err == nil && o.Blackout != "" {
		return o, runner.Disabled.Errorf("by minion_blackout in %.20s", o.Blackout)
	}
	if err == nil && o.Busy != "" {
		return o, runner.Busy.Errorf("%.200s", o.Busy)
	}
	if err != nil || o.Stopped == "" {
		return o, err
	}
	if err := c.whyStopped(o); err != nil {
		return o, err
	}
	return o, errors.New(summarize(o.Stopped))
}

// whyNoResult explains an outcome that has none.
func (o *outcome) whyNoResult() string {
	if o.code == 127 {
		return "salt-call is not installed on the host; install Salt there"
	}
	return strings.TrimSuffix(fmt.Sprintf("salt-call exited %d without a result: %s", o.code, o.lastLine), ": ")
}

// roots returns the file_roots as they are on the host.
func (c call) roots() config.Roots {
	if c.snapshot == nil {
		return config.Roots{{Name: "base", Dirs: []string{}}}
	}
	sources := c.code.Sources()
	return c.code.FileRoots.Moved(func(i int) string { return path.Join(c.lane.CodeDir(c.snapshot), sources[i].As) })
}

// moduleRoots returns the roots whose custom modules are put in place before Salt
// starts. The root whose modules win comes last.
func (c call) moduleRoots() []string {
	saltenv := c.host.Var("saltenv")
	if c.pillar != nil {
		saltenv = c.pillar.env.saltenv
	}
	roots := c.roots()
	dirs := slices.Clone(roots.Of("base"))
	if saltenv != "" && saltenv != "base" {
		dirs = slices.Concat(roots.Of(saltenv), dirs)
	}
	slices.Reverse(dirs)
	return dirs
}

func (c call) job() (remote.Job, error) {
	home := c.home()
	args := slices.Concat([]string{"--log-level", cmp.Or(c.logLevel, "warning")}, c.args)
	job := remote.Job{
		Code: c.snapshot, Last: c.last,
		Command: fmt.Sprintf("home=%s lane=%s roots=%s\nset -- %s\n%s",
			home, c.lane.Suffix(), shellescape.Quote(strings.Join(c.moduleRoots(), " ")), shellescape.QuoteCommand(args), callScript),
		Secrets: []remote.File{
			{Name: "salt/etc/layers/1", Link: "/etc/salt/minion.d"},
			{Name: "salt/host/utils/bridge_data.py", Data: renderer.DataModule, Fixed: true},
			{Name: "salt/host/utils/bridge_hooks.py", Data: renderer.HooksModule, Fixed: true},
			{Name: "salt/host/utils/bridge_speed.py", Data: renderer.SpeedModule, Fixed: true},
		},
	}
	modules, _ := fs.Glob(hostModules, "host/*/*.py")
	for _, name := range modules {
		data, _ := hostModules.ReadFile(name)
		job.Secrets = append(job.Secrets, remote.File{Name: "salt/" + name, Data: data, Fixed: true})
	}
	// Salt reads the host's main file, and then the layers, whose keys replace its
	// own. Within each of those two stages, mappings merge and lists are joined. So
	// after layer 1, the host's minion.d, layer 2 empties what layer 3 will set.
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
	if c.pillar != nil {
		documents["pillar.json"] = c.pillar.Data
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
func (c call) settings() map[string]any {
	home, none, roots := c.home(), []string{}, map[string]any{}
	for _, env := range c.roots() {
		roots[env.Name] = env.Dirs
	}
	bridge := map[string]any{"grains": ownGrains(action.FactOf(c.host)), "trusted": append(none, c.code.TrustedGrains...), "locked": c.lane == 0}
	settings := map[string]any{
		"id": c.host.Name, "append_domain": "", "append_minionid_config_dirs": none, "bridge": bridge,

		"file_client": "local", "use_master_when_local": false, "local_state": false, "master_tops": map[string]any{},
		"fileserver_backend": []string{"roots"}, "file_roots": roots,
		"disable_fileservers":       []string{"gitfs", "hgfs", "minionfs", "s3fs", "svnfs"}, // Salt would import them all
		"fileserver_followsymlinks": true, "fileserver_ignoresymlinks": false,

		"pillar_roots": map[string]any{"base": none}, "pillar": map[string]any{}, "pillarenv": nil, "pillarenv_from_saltenv": false,
		"ext_pillar":         []any{map[string]any{"bridge_guard": nil}, map[string]any{"bridge_pillar": home + "/pillar.json"}},
		"exclude_ext_pillar": none, "decrypt_pillar": none, "pillar_opts": false, "pillar_mask_output": false,
		"pillar_cache": false, "minion_pillar_cache": false,

		"conf_file": "/etc/salt/minion", "default_include": "minion.d/*.conf", "module_executors": []string{"bridge_call"},
		"verify_env": false, // which would give the host's pki_dir to root
		"root_dir":   "/", "user": "root", "cachedir": home + "/cache", "sock_dir": home + "/sock",
		"log_file": home + "/log", "log_level_logfile": "quiet", "cache_jobs": false, "grains_cache": false,
		"extension_modules": home + "/extmods",
		// Only the top file can tell which environments' modules a highstate needs.
		// Salt's search for them is slow even where there are none.
		"autoload_dynamic_modules": len(roots) > 1 && c.code.hasModules(),

		"state_data": "", "state_queue": false, "state_events": false,
	}
	if c.code.Peer {
		bridge["peer"] = true
	}
	maps.Copy(settings, c.code.Master.ForMinions())
	if saltenv := c.host.Var("saltenv"); saltenv != "" {
		settings["saltenv"] = saltenv
	}
	if functions := c.host.Vars["mine_functions"]; functions != nil {
		settings["mine_functions"] = functions
	}
	if c.pillar != nil {
		bridge["pinned"] = c.pillar.pinned()
		bridge["allowed"], bridge["untrusted"], bridge["tops"] = c.pillar.env.allowed, grainNames(c.pillar.reads), pydata.InOrder(c.pillar.tops)
		if name := c.pillar.env.pillarenv; name != "" {
			settings["pillarenv"] = name
		}
		if len(c.code.pillarEnvs()) > 0 { // without pillar_roots, every environment has the same pillar
			bridge["pillarenv"] = c.code.canonicalPillarenv(c.code.pickedPillarenv(c.pillar.env))
		}
	}
	return settings
}

// instructions are what host/executors/bridge_call.py is told about a call.
type instructions struct {
	// args follow those on the command line. They may hold secrets, which must
	// stay out of an argv.
	args []any
	// typed says that args are as an operator typed them, to be read as YAML.
	typed bool
	// report has the host update its mine afterwards, and send its grains.
	report bool
	// diff has the host note the values that its states replace.
	diff bool
	// mayHold lets the host's own test setting make the call a dry run.
	mayHold bool
	// alone refuses the call while the host's own minion or salt-call applies states.
	alone bool
	dry   bool
	// caller is the host that has published the call, if one has.
	caller string
	answer func(question string) ([]byte, error) // for mine.get and publish; may be nil
}

func (i instructions) addTo(job *remote.Job) error {
	told := &pydata.Map{}
	told.Set("args", i.args)
	told.Set("typed", i.typed)
	told.Set("report", i.report)
	told.Set("diff", i.diff)
	told.Set("may_hold", i.mayHold)
	told.Set("alone", i.alone)
	told.Set("dry", i.dry)
	told.Set("caller", nil)
	if i.caller != "" {
		told.Set("caller", map[string]string{"id": i.caller}) // Salt gives it to the function as __pub_id
	}
	data, err := told.MarshalJSON()
	job.Files, job.Answer = append(job.Files, remote.File{Name: "call.json", Data: data}), i.answer
	return err
}
