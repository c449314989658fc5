// Package puppet is the engine that runs puppet apply.
package puppet

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"bridge/internal/action"
	"bridge/internal/bundle"
	"bridge/internal/lines"
	"bridge/internal/remote"
	"bridge/internal/secrets"
	"bridge/internal/template"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// An Action applies the code to each host.
type Action struct {
	action.Settings
	Play     *playbooks.Puppet
	Layout   *Layout
	Snapshot *bundle.Snapshot // of the layout's Sources
	Secrets  *secrets.Store

	exchange    *exchange
	manifest    string
	environment string
}

// Apply ships the code and the host's secrets, and runs Puppet once.
func (a *Action) Apply(ctx context.Context, s remote.Session) (runner.Result, error) {
	files, err := a.Secrets.For(s.Host())
	if err != nil {
		return runner.Result{}, err
	}
	job, err := a.job(s.Host(), files)
	if err != nil {
		return runner.Result{}, err
	}
	var said output
	watcher := lines.NewWriter(said.read)
	job.Output = watcher
	exit, err := a.exchange.run(ctx, s, job)
	watcher.Flush()
	var result runner.Result
	if err == nil {
		result = judge(exit, said)
		result.Reason = a.bastionPaths(result.Reason)
		result.Revision = a.Snapshot.Revision
	}
	if s.Sent() {
		result.Secrets = secrets.Names(files)
	}
	return result, err
}

func (a *Action) job(h *inventory.Host, files []secrets.File) (remote.Job, error) {
	facts, err := a.facts(h)
	if err != nil {
		return remote.Job{}, err
	}
	job := remote.Job{Command: a.command(h), Code: a.Snapshot, Last: true, Files: []remote.File{
		{Name: "hiera.yaml", Data: a.hiera(files)},
		{Name: "facts.d/bridge.json", Data: facts},
		{Name: "environments/" + a.environment, Link: a.onHost("code")},
	}}
	for _, f := range files {
		job.Secrets = append(job.Secrets, remote.File{Name: f.OnHost, Data: f.Data})
	}
	return job, nil
}

func (a *Action) onHost(dir string) string {
	if path.IsAbs(dir) || strings.HasPrefix(dir, "$") {
		return dir
	}
	return path.Join(remote.CodeDir(a.Snapshot), dir)
}

func (a *Action) facts(h *inventory.Host) ([]byte, error) {
	own, err := template.Value(a.Play.Facts, a.Vars(h))
	if err != nil {
		return nil, err
	}
	facts := map[string]any{"bridge": action.FactOf(h)}
	maps.Copy(facts, own.(map[string]any))
	return json.Marshal(facts)
}

// hiera returns the global layer, which Hiera consults before the repository's.
func (a *Action) hiera(files []secrets.File) []byte {
	if a.Layout.HieraConfig != "" {
		return a.Layout.hieraConfig
	}
	levels := []any{}
	for _, f := range files {
		levels = append(levels, map[string]any{"name": f.OnHost, "datadir": remote.SecretsDir, "data_hash": "yaml_data", "path": f.OnHost})
	}
	config, _ := json.Marshal(map[string]any{"version": 5, "hierarchy": levels})
	return config
}

// command spells out every setting that a host's puppet.conf could otherwise
// turn against the run.
func (a *Action) command(h *inventory.Host) string {
	toggle := map[bool]string{true: "--", false: "--no-"}
	args := []string{
		"--detailed-exitcodes", "--color=false", "--no-splay", toggle[a.Diff] + "show_diff",
		"--report", "--reports=none", "--certname=" + strings.ToLower(h.Name), "--environment=" + a.environment,
		toggle[a.Noop] + "noop", "--tags=", "--skip_tags=",
		// A graph and the titles in the state file can hold secrets.
		"--no-graph", "--statefile=/run/bridge/puppet-state.yaml",
	}
	args = append(args, storeconfigsFlags...)
	if len(a.Layout.modulepath) > 0 {
		dirs := make([]string, len(a.Layout.modulepath))
		for i, dir := range a.Layout.modulepath {
			dirs[i] = a.onHost(dir)
		}
		args = append(args, "--modulepath="+strings.Join(dirs, ":"))
	}
	args = append(args, a.onHost(path.Join("code", a.manifest)))
	return `export LC_ALL=C.UTF-8; cd /; exec puppet apply --environmentpath="$BRIDGE_JOB/environments"` +
		` --hiera_config="$BRIDGE_JOB/hiera.yaml" --pluginfactdest="$BRIDGE_JOB/facts.d"` +
		` --lastrunreport="$BRIDGE_JOB/report" ` + shellescape.QuoteCommand(args)
}

// bastionPaths rewrites the host's paths in a message to the files that the
// operator can edit.
func (a *Action) bastionPaths(message string) string {
	message = environmentPath.ReplaceAllLiteralString(message, a.Layout.Dir+"/")
	for _, source := range a.Layout.Sources() {
		message = strings.ReplaceAll(message, a.onHost(source.As)+"/", source.Dir+"/")
	}
	return message
}
