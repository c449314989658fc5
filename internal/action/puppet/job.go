package puppet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"bridge/internal/action"
	"bridge/internal/remote"
)

// run holds the settings of the hooks that are about this run alone. They do not count as inputs for
// --changed.
type run struct {
	Dry         bool           `json:"dry"` // leave the host's own records of its last run alone
	Withholds   bool           `json:"withholds"`
	Assumed     map[string]any `json:"assumed"` // stop before compiling unless the host has these facts
	Question    *Question      `json:"question"`
	CompileOnly bool           `json:"compile_only"`
	Manifest    string         `json:"manifest"` // tells the resources of one play from another's
}

// hookResult is what the hooks add to Puppet's report.
type hookResult struct {
	Version  string                    `json:"version"` // of the host's Puppet; empty if it is a stand-in, which loads no hook
	Refusal  string                    `json:"refusal"`
	Withheld string                    `json:"withheld"` // a file that it looked for
	Agent    string                    `json:"agent"`
	Noop     bool                      `json:"noop"`
	Facts    json.RawMessage           `json:"facts"`
	Classes  []string                  `json:"classes"` // nil unless it compiled
	Stopped  bool                      `json:"stopped"` // its facts are not as assumed
	Answer   json.RawMessage           `json:"answer"`
	Changes  map[string]hookChange     `json:"changes"` // by resource
	Values   map[string][]action.Value `json:"values"`  // by resource, if diffs were asked for
}

// A hookChange is what host/lib/bridge/drift.rb knows of a resource that was out of sync.
type hookChange struct {
	Target     string `json:"target"`
	Corrective bool   `json:"corrective"`
}

func jsonFile(name string, value any) remote.File {
	data, _ := json.Marshal(value) // prepare has checked that the play's facts encode
	return remote.File{Name: name, Data: data}
}

// job returns a node's job, apart from its code and its run.
func (a *Action) job(n *node) remote.Job {
	job := remote.Job{Command: a.command(n), Last: true, Files: []remote.File{
		jsonFile("facts.d/bridge.json", n.facts), jsonFile("node.json", map[string]any{"extensions": n.extensions}), jsonFile("rules.json", a.rules()),
		{Name: "environments/" + n.environment, Link: n.env.onHost("code")},
	}}
	if a.master != nil {
		job.Files = slices.Concat(job.Files, commonHooks, hooksForBastion)
		return job
	}
	job.Files = slices.Concat(job.Files, commonHooks, hooksForHost, []remote.File{{Name: "hiera.yaml", Data: n.globalHiera()}})
	if n.version != nil {
		job.Files = append(job.Files, remote.File{Name: "version", Data: n.version})
	}
	if n.enc != nil {
		job.Files = append(job.Files, remote.File{Name: "enc", Data: []byte(`exec cat "$0.yaml"`)}, remote.File{Name: "enc.yaml", Data: n.enc.text})
	}
	job.Secrets = n.secretFiles()
	return job
}

func (n *node) secretFiles() (files []remote.File) {
	for _, f := range n.secrets {
		files = append(files, remote.File{Name: f.OnHost, Data: f.Data})
	}
	return files
}

// send runs a job. The exit that it returns has Puppet's report alone.
func (t *turn) send(ctx context.Context, job remote.Job, r run) (exit remote.Exit, hooks hookResult, err error) {
	r.Dry, r.Question, r.CompileOnly = t.Noop && (t.play.Noop || t.compileOnly) || t.question != nil, t.question, t.compileOnly
	r.Manifest = t.node.manifest
	rewrite := t.bastionPaths(t.node)
	job.Files, job.Output = append(job.Files, jsonFile("run.json", r)), &t.said
	job.Rewrite = func(lines []byte) []byte { return []byte(rewrite(string(lines))) }
	if exit, err = t.session.Run(ctx, job); err != nil {
		return exit, hooks, err
	}
	report, added, found := bytes.Cut(exit.Report, []byte{0})
	if found && json.Unmarshal(added, &hooks) != nil {
		return exit, hooks, errors.New("its result is cut short or damaged; see whether the host's /run is full")
	}
	exit.Report = report
	return exit, hooks, exit.Unanswered
}

// onHost returns where a host has an entry of the module path, or a path of the shipped tree.
func (e *environment) onHost(dir string) string {
	if !isShipped(dir) {
		return dir
	}
	return path.Join(remote.CodeDir(e.snapshot), dir)
}

// globalHiera returns the global layer, which Hiera consults before the repository's.
func (n *node) globalHiera() []byte {
	if n.env.HieraConfig != "" {
		return n.env.hieraConfig
	}
	levels := []any{}
	for _, f := range n.secrets {
		levels = append(levels, map[string]any{"name": f.OnHost, "datadir": remote.SecretsDir, "data_hash": "yaml_data", "path": f.OnHost})
	}
	config, _ := json.Marshal(map[string]any{"version": 5, "hierarchy": levels})
	return config
}

// command spells out every setting that a host's puppet.conf could otherwise turn against the
// run. Those that some version of Puppet lacks are left to host/lib/bridge/settings.rb.
func (a *Action) command(n *node) string {
	only, skipped := a.tags()
	args := []string{
		"--detailed-exitcodes", "--color=false", "--no-splay", "--report", "--reports=none", "--logdest=console",
		"--certname=" + n.certname, "--node_name_value=" + n.certname, "--node_name_fact=", "--environment=" + n.environment,
		"--facts_terminus=bridge_facts", "--tags=" + strings.Join(only, ","), "--skip_tags=" + strings.Join(skipped, ","),
		map[bool]string{true: "--show_diff", false: "--no-show_diff"}[n.diff],
		map[bool]string{true: "--debug", false: "--log_level=notice"}[n.debug],
		// A cached catalog, a graph and the titles in the state file can hold secrets. schedules.rb and audits.rb keep what must outlast a reboot.
		"--no-storeconfigs", "--catalog_cache_terminus=", "--no-graph", "--statefile=/run/bridge/puppet-state.yaml",
	}
	var dirs []string
	for _, dir := range n.env.modulepath {
		dirs = append(dirs, n.env.onHost(dir))
	}
	if len(dirs) > 0 {
		args = append(args, "--modulepath="+strings.Join(dirs, ":"))
	}
	if a.master != nil {
		args = append(args, "--catalog_terminus=bridge_bastion", "--node_terminus=plain", "--default_file_terminus=rest", "--basemodulepath=", "/dev/null")
	} else {
		args = append(args, "--catalog_terminus=bridge_host", n.env.onHost(path.Join("code", n.manifest)))
	}
	expected := ""
	if n.chooser == "" {
		expected = n.environment
	}
	return fmt.Sprintf("noop=%t expected=%s\nset -- %s\n", n.noop, expected, shellescape.QuoteCommand(args)) + settingScript + applyScript
}
