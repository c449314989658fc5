// Package puppet is the engine that runs puppet apply.
package puppet

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"bridge/internal/action"
	"bridge/internal/inputs"
	"bridge/internal/remote"
	"bridge/internal/secrets"
	"bridge/internal/site"
	"bridge/playbooks"
	"bridge/runner"
)

// An Action applies the code to each host.
type Action struct {
	action.Settings
	Play *playbooks.Puppet

	engine       Engine
	play         *action.Play
	gen          *site.Generation
	store        *secrets.Store
	recipient    site.Recipient
	exchange     *exchange
	enc          *classifier                  // nil without puppet.enc
	environments map[string]loadedEnvironment // by name; puppet.code is under ""
	refreshFacts bool                         // pin the trusted facts anew
}

// Apply ships the code and the host's secrets, and runs Puppet once.
func (a *Action) Apply(ctx context.Context, s remote.Session) (runner.Result, error) {
	n, err := a.prepare(ctx, s)
	if err != nil {
		return runner.Result{}, err
	}
	if err := inputs.Declare(s, func() (inputs.Declaration, error) { return a.declare(n) }); err != nil {
		return runner.Result{}, err
	}
	var said output
	exit, err := a.exchange.run(ctx, s, said.watch(a.job(n, storeconfigsFlags...)))
	var result runner.Result
	if err == nil {
		result = a.result(n, exit, said)
	}
	if s.Sent() {
		result.Secrets = n.secretNames()
	}
	return result, err
}

func (n *node) secretNames() []string {
	return secrets.Names(slices.Concat(n.secrets, n.eyaml.secretFiles()))
}

// job returns the whole of a node's job, with some further settings for Puppet.
func (a *Action) job(n *node, settings ...string) remote.Job {
	facts, _ := json.Marshal(n.facts) // prepare has tried it
	pinned := map[string]any{}
	if n.pinned != nil {
		pinned = n.choosingFacts()
	}
	about, _ := json.Marshal(map[string]any{"extensions": n.extensions, "pinned": pinned})
	job := remote.Job{Command: a.command(n, settings), Code: n.env.snapshot, Last: true, Files: []remote.File{
		{Name: "hiera.yaml", Data: n.globalHiera()},
		{Name: "facts.d/bridge.json", Data: facts},
		{Name: "node.json", Data: about},
		{Name: "environments/" + n.environment, Link: n.env.onHost("code")},
		factsTerminus, inputsLibrary, masterLibrary, schedulesLibrary,
	}}
	rewrite := a.bastionPaths(n)
	job.Rewrite = func(line []byte) []byte { return []byte(rewrite(string(line))) }
	if n.version != nil {
		job.Files = append(job.Files, remote.File{Name: "version", Data: n.version})
	}
	if n.enc != nil {
		job.Files = append(job.Files, remote.File{Name: "enc", Data: []byte(`exec cat "$0.yaml"`)}, remote.File{Name: "enc.yaml", Data: n.enc.text})
	}
	for _, f := range n.secrets {
		job.Secrets = append(job.Secrets, remote.File{Name: f.OnHost, Data: f.Data})
	}
	if n.env.data().usesEyaml() {
		job.Files, job.Secrets = append(job.Files, eyamlLibrary...), append(job.Secrets, n.eyaml.secret())
	}
	return job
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

// command spells out every setting that a host's puppet.conf could otherwise
// turn against the run.
func (a *Action) command(n *node, settings []string) string {
	only, skipped := a.tags()
	args := append([]string{
		"--detailed-exitcodes", "--color=false", "--no-splay", "--report", "--reports=none", "--logdest=console",
		"--certname=" + n.certname, "--node_name_value=" + n.certname, "--node_name_fact=", "--environment=" + n.environment,
		"--facts_terminus=bridge_facts", "--data_binding_terminus=hiera",
		"--tags=" + strings.Join(only, ","), "--skip_tags=" + strings.Join(skipped, ","),
		map[bool]string{true: "--show_diff", false: "--no-show_diff"}[n.diff],
		map[bool]string{true: "--debug", false: "--log_level=notice"}[n.debug],
		// A graph and the titles in the state file can hold secrets. bridge_schedules.rb keeps what must outlast a reboot.
		"--no-graph", "--statefile=/run/bridge/puppet-state.yaml",
	}, settings...)
	if len(n.env.modulepath) > 0 {
		dirs := make([]string, len(n.env.modulepath))
		for i, dir := range n.env.modulepath {
			dirs[i] = n.env.onHost(dir)
		}
		args = append(args, "--modulepath="+strings.Join(dirs, ":"))
	}
	args = append(args, n.env.onHost(path.Join("code", n.manifest)))

	var script strings.Builder
	for _, l := range n.env.hostData {
		missing := l.Errorf("the datadir %s is on the bastion and not on this host, so Hiera would find nothing in it; %s", l.datadir, moveData)
		fmt.Fprintf(&script, "[ -d %s ] || { echo Error: %s; exit 1; }\n", shellescape.Quote(l.datadir), shellescape.Quote(missing.Error()))
	}
	expected := ""
	if n.chooser == "" {
		expected = n.environment
	}
	fmt.Fprintf(&script, "noop=%t expected=%s\nset -- %s\n", n.noop, expected, shellescape.QuoteCommand(args))
	return script.String() + settingScript + applyScript
}
