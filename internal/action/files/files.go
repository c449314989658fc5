// Package files is the engine that puts secret files on hosts.
package files

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"

	"bridge/internal/action"
	"bridge/internal/action/transfer"
	"bridge/internal/ansible/template"
	"bridge/internal/record/inputs"
	"bridge/internal/remote"
	"bridge/internal/secrets"
	"bridge/internal/site"
	"bridge/internal/system/memo"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

//go:embed files.sh
var script string

// An Action puts one play's files on each host.
type Action struct {
	action.Settings
	Play      string // where it is written, which tells its files from those of other plays
	Files     playbooks.Files
	Secrets   *secrets.Store
	Recipient site.Recipient

	largeSources memo.Map[string, *transfer.Source] // by src
}

// Apply puts a host's files in place. Nothing is sent unless all of them can be read.
func (a *Action) Apply(ctx context.Context, s action.Session) (runner.Result, error) {
	h, err := a.Recipient(s.Host())
	if err != nil {
		return runner.Result{}, err
	}
	files, err := a.For(h)
	if err != nil {
		return runner.Result{}, err
	}
	var names []string
	for _, f := range files {
		if f.Absent() {
			continue
		}
		name, err := a.read(f.Src)
		if err != nil {
			return runner.Result{}, err
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if err := s.Declare(func() (inputs.Declaration, error) { return a.declare(files) }); err != nil {
		return runner.Result{}, err
	}
	result := runner.Result{Status: runner.Unchanged}
	files, err = a.putLarge(ctx, s, files, &result)
	if err == nil && len(files) > 0 {
		err = a.putSmall(ctx, s, files, &result)
	}
	if result.Failed > 0 {
		result.Status = runner.Failed
	} else if result.Changed > 0 {
		result.Status = a.changed()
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
		}
		f.Src, err = template.Text(f.Src, a.Vars(h))
		if err != nil {
			return nil, err
		}
		f.Dest, err = template.Text(f.Dest, a.Vars(h))
		if err != nil {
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

// read reads a source, or hashes a large one, and returns its name in the secrets folder.
func (a *Action) read(src string) (string, error) {
	large, err := a.large(src)
	if large == nil && err == nil {
		_, err = a.Secrets.Source(src)
	}
	if err != nil {
		return "", err
	}
	return a.Secrets.Locate(src)
}

func (a *Action) changed() runner.Status {
	if a.Noop {
		return runner.WouldChange
	}
	return runner.Changed
}

// change describes a file that differed. Its diff never has the content, which is secret.
func (a *Action) change(f playbooks.File, message, values string, corrective bool) runner.Resource {
	r := runner.Resource{Name: f.Dest, Status: a.changed(), Message: message, Corrective: corrective}
	if a.Diff {
		r.Diff = action.DiffLines(" ", message) + action.DiffLines("", values)
	}
	return r
}

// putSmall sends files to the host's memory, and has the host put in place those that differ.
func (a *Action) putSmall(ctx context.Context, s remote.Session, files playbooks.Files, result *runner.Result) error {
	job, err := a.job(files)
	if err != nil {
		return err
	}
	exit, err := s.Run(ctx, job)
	if err != nil {
		return err
	}
	return a.readReport(files, exit, result)
}

func (a *Action) job(files playbooks.Files) (job remote.Job, _ error) {
	lines := []string{"noop=", action.PlaceScript, script}
	if a.Noop {
		lines[0] += "1"
	}
	recall := []string{"recall", "-e", digest(a.Play)}
	for _, f := range files {
		recall = append(recall, "-e", digest(path.Clean(f.Dest)))
	}
	lines = append(lines, shellescape.QuoteCommand(recall))
	for i, f := range files {
		call, content := []string{"absent", f.Dest}, ""
		if !f.Absent() {
			source, err := a.Secrets.Source(f.Src)
			if err != nil {
				return job, err
			}
			sent := remote.File{Name: strconv.Itoa(i), Data: source.Data}
			job.Secrets = append(job.Secrets, sent)
			owner := cmp.Or(f.Owner, "0") + ":" + cmp.Or(f.Group, "0")
			call, content = []string{"present", f.Dest, path.Join(remote.SecretsDir, sent.Name), owner, cmp.Or(f.Mode, "600")}, string(source.Data)
		}
		kept := strings.Join([]string{digest(a.Play), digest(path.Clean(f.Dest)), digest(call[0], f.Owner, f.Group, f.Mode, content)}, " ")
		lines = append(lines, shellescape.QuoteCommand(append([]string{"entry", kept}, call...)))
	}
	job.Command, job.Last = strings.Join(lines, "\n"), true
	return job, nil
}

// digest hashes some texts for the record that a host keeps of its files, which must hold no secret.
func digest(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(texts, "\x00")))
	return hex.EncodeToString(sum[:12])
}

// readReport reads the report, which has an outcome for each file.
func (a *Action) readReport(files playbooks.Files, exit remote.Exit, result *runner.Result) error {
	outcomes := strings.Split(string(exit.Report), "\x00")
	if exit.Code != 0 || len(outcomes) != len(files)+1 {
		return fmt.Errorf("the host reported on %d of %d files, and exited %d; see its log", len(outcomes)-1, len(files), exit.Code)
	}
	for i, f := range files {
		switch status, message, _ := strings.Cut(outcomes[i], " "); status {
		case "unchanged":
		case "changed", "corrective":
			message, values, _ := strings.Cut(message, "\n")
			result.Add(a.change(f, message, values, status == "corrective"))
		default:
			result.Add(runner.Resource{Name: f.Dest, Status: runner.Failed, Message: strings.TrimPrefix(outcomes[i], "failed ")})
		}
	}
	return nil
}
