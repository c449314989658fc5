// Package files is the engine that puts secret files on hosts.
package files

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/internal/secrets"
	"bridge/internal/site"
	"bridge/internal/template"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

//go:embed files.sh
var script string

// An Action puts one play's files on each host.
type Action struct {
	action.Settings
	Files     playbooks.Files
	Secrets   *secrets.Store
	Recipient site.Recipient
}

// Apply sends the files to the host's memory, and has the host put in place
// those that differ. Nothing is sent unless all of them can be read.
func (a *Action) Apply(ctx context.Context, s remote.Session) (runner.Result, error) {
	h, err := a.Recipient(s.Host())
	if err != nil {
		return runner.Result{}, err
	}
	files, err := a.For(h)
	if err != nil {
		return runner.Result{}, err
	}
	job, names, err := a.job(files)
	if err != nil {
		return runner.Result{}, err
	}
	exit, err := s.Run(ctx, job)
	var result runner.Result
	if err == nil {
		result, err = a.judge(files, exit)
	}
	for _, r := range result.Resources {
		fmt.Fprintf(s.Log(), "%s: %s: %s\n", r.Name, r.Status, r.Message)
	}
	if s.Sent() {
		result.Secrets = names
	}
	return result, err
}

// For returns the play's files with a host's variables filled in.
func (a *Action) For(h *inventory.Host) (files playbooks.Files, err error) {
	for _, f := range a.Files {
		if f.Absent() {
			f.Src = ""
		} else if f.Src, err = template.Text(f.Src, a.Vars(h)); err != nil {
			return nil, err
		}
		if f.Dest, err = template.Text(f.Dest, a.Vars(h)); err != nil {
			return nil, err
		}
		_, name := path.Split(f.Dest)
		if !path.IsAbs(f.Dest) || name == "" || name == "." ||
			slices.Contains(strings.Split(f.Dest, "/"), "..") || strings.ContainsFunc(f.Dest, unicode.IsControl) {
			return nil, fmt.Errorf("dest is %q; give an absolute path that ends in the file's name, without .. or control characters", f.Dest)
		}
		files = append(files, f)
	}
	return files, nil
}

// job also returns the names of the sources.
func (a *Action) job(files playbooks.Files) (job remote.Job, names []string, _ error) {
	lines := []string{"noop=", action.PlaceScript, script}
	if a.Noop {
		lines[0] += "1"
	}
	for i, f := range files {
		call := []string{"entry", "absent", f.Dest}
		if !f.Absent() {
			source, err := a.Secrets.Source(f.Src)
			if err != nil {
				return job, nil, err
			}
			if !slices.Contains(names, source.Name) {
				names = append(names, source.Name)
			}
			sent := remote.File{Name: strconv.Itoa(i), Data: source.Data}
			job.Secrets = append(job.Secrets, sent)
			owner := cmp.Or(f.Owner, "0") + ":" + cmp.Or(f.Group, "0")
			call = []string{"entry", "present", f.Dest, path.Join(remote.SecretsDir, sent.Name), owner, cmp.Or(f.Mode, "600")}
		}
		lines = append(lines, shellescape.QuoteCommand(call))
	}
	job.Command, job.Last = strings.Join(lines, "\n"), true
	return job, names, nil
}

// judge reads the report, which has an outcome for each file.
func (a *Action) judge(files playbooks.Files, exit remote.Exit) (runner.Result, error) {
	outcomes := strings.Split(string(exit.Report), "\x00")
	if exit.Code != 0 || len(outcomes) != len(files)+1 {
		return runner.Result{}, fmt.Errorf("the host reported on %d of %d files, and exited %d; see its log", len(outcomes)-1, len(files), exit.Code)
	}
	changed := runner.Changed
	if a.Noop {
		changed = runner.WouldChange
	}
	result := runner.Result{Status: runner.Unchanged}
	for i, f := range files {
		switch status, message, _ := strings.Cut(outcomes[i], " "); status {
		case "unchanged":
		case "changed":
			result.Add(runner.Resource{Name: f.Dest, Status: changed, Message: message})
			result.Status = changed
		default:
			result.Add(runner.Resource{Name: f.Dest, Status: runner.Failed, Message: strings.TrimPrefix(outcomes[i], "failed ")})
		}
	}
	if result.Failed > 0 {
		result.Status = runner.Failed
	}
	return result, nil
}
