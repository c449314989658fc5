package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"bridge/groups"
	"bridge/internal/action"
	"bridge/internal/action/salt"
	"bridge/internal/deploy"
	"bridge/internal/record"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/playbooks"
)

type callOptions struct {
	runOptions
	play  playbooks.Play
	kind  string // of Salt's target, or "" for a pattern
	batch string
}

func newCallCommand(a *app) *cobra.Command {
	o := callOptions{runOptions: runOptions{Request: deploy.Request{Kind: deploy.Call}}}
	cmd := &cobra.Command{
		Use:     "call PATTERN FUNCTION [ARG...]",
		Short:   "Run one Salt function on some hosts",
		GroupID: groupRun,
		Long: `Run one Salt function on the hosts of PATTERN, with each host's pillar, the state
tree and the mine. Hosts that give the same answer are listed together, and known
secrets are masked.

Each ARG is read as salt-call reads it: as YAML, or as KEY=VALUE. Put -- before
one that starts with a dash. Only a function that applies states takes the host's
lock. With --noop, a state function reports what would change, and any other
function is skipped.`,
		Example: `  bridge call all pkg.version bash
  bridge call 'web*' state.apply nginx pillar='{version: 1.2.3}' --noop
  bridge call -C 'G@os:Debian and not db*' service.status ssh --json
  bridge call -G roles:web -b 25% service.restart nginx`,
		Args: arguments(2, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			call, err := salt.NewCall(args[1], args[2:])
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("batch") {
				if err := call.Batch.UnmarshalText([]byte(o.batch)); err != nil {
					return fmt.Errorf("--batch: %w", err)
				}
			}
			o.play.Name, o.play.Hosts, o.play.Timeout = args[1], args[0], max(0, o.play.Timeout)
			return a.call(cmd.Context(), call, o)
		},
	}
	targetFlags(cmd, &o.kind)
	cmd.Flags().StringVarP(&o.batch, "batch", "b", "", "keep at most `N` hosts at work, or a share such as 25%")
	cmd.Flags().BoolVar(&o.Noop, "noop", false, "change nothing, and report what a state function would change")
	cmd.Flags().BoolVar(&o.Diff, "diff", false, "show old and new values and lines, with known secrets masked")
	cmd.Flags().DurationVar(&o.play.Timeout, "timeout", 0, "kill the function after this long, instead of the configured timeout")
	o.forksFlag(cmd)
	o.includeDisabledFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) call(ctx context.Context, call *salt.Call, o callOptions) error {
	cfg, err := a.config()
	if err != nil {
		return err
	} else if err := o.validate(); err != nil {
		return err
	}
	o.Limit = o.play.Hosts
	if o.kind != "" {
		if err := a.selectTarget(ctx, &o); err != nil {
			return err
		}
	}
	ctx, stop, release := a.interruptible(ctx, stopNotice)
	defer release()
	o.play.Action = call.Options()
	o.Playbooks, o.Engines = []site.Playbook{site.AdHoc("call", "salt", o.play)}, action.Engines{"salt": call}
	o.Stop = stop
	console := newConsole(a.stderr)
	o.Observers = []record.Observer{console}
	if o.Diff {
		o.Output = hostLines(console)
	}
	rec, err := a.carryOut(ctx, cfg, o.Request)
	if rec == nil {
		return err
	}
	if err := a.printAnswers(rec, call, o.play.Name); err != nil {
		return &exitError{exitFailed, err}
	}
	return cmp.Or(err, failure(rec))
}

// selectTarget narrows a call to the hosts of its Salt target.
func (a *app) selectTarget(ctx context.Context, o *callOptions) error {
	if o.IncludeDisabled {
		return fmt.Errorf("--include-disabled needs literal host names; leave out --%s", o.kind)
	}
	gen, err := a.site(ctx, site.Options{})
	if err != nil {
		return err
	}
	defer gen.Close()
	hosts, err := salt.Select(gen, o.play.Hosts, o.kind)
	if err != nil {
		return err
	} else if len(hosts) == 0 {
		return fmt.Errorf("%q matches no host; bridge facts shows the grains that they have reported", o.play.Hosts)
	}
	o.Only = &deploy.HostSet{IDs: site.IDSet(hosts)}
	o.play.Hosts, o.Limit = groups.All, ""
	return nil
}

// A callEntry is a host's entry in the record, with what the function returned.
type callEntry struct {
	record.Host
	Answer *salt.Answer `json:"answer,omitempty"`
}

func (a *app) printAnswers(rec *record.Run, call *salt.Call, play string) error {
	entries := []callEntry{}
	for _, h := range rec.Hosts {
		entry := callEntry{Host: h}
		if h.Play == play {
			entry.Answer = call.Answer(h.Host)
		} else if h.Status.OK() {
			continue // it only reported, for the mine
		}
		entries = append(entries, entry)
	}
	if a.json {
		return a.printJSON(struct {
			*record.Run
			Hosts []callEntry `json:"hosts"`
		}{rec, entries})
	}
	var texts []string
	hosts := map[string][]string{}
	for _, entry := range entries {
		text := entry.text()
		if hosts[text] == nil {
			texts = append(texts, text)
		}
		hosts[text] = append(hosts[text], entry.Host.Host)
	}
	var out strings.Builder
	for _, text := range texts {
		fmt.Fprintf(&out, "%s:\n    %s\n", plain.Line(strings.Join(hosts[text], ", ")), strings.ReplaceAll(plain.Text(text), "\n", "\n    "))
	}
	for _, problem := range rec.Errors {
		a.say(plain.Line(problem))
	}
	_, err := fmt.Fprint(a.stdout, out.String())
	return err
}

// text returns the function's answer. The host's status comes first, unless the
// function answered and succeeded.
func (e callEntry) text() string {
	var lines []string
	if e.Answer == nil || !e.Status.Converged() {
		lines = append(lines, strings.TrimSuffix(string(e.Status)+": "+e.Reason, ": "))
	}
	for _, r := range e.Resources {
		lines = append(lines, strings.TrimSuffix(fmt.Sprintf("  %s %s: %s", r.Status, r.Name, r.Message), ": "))
	}
	if e.Skipped > 0 {
		lines = append(lines, fmt.Sprintf("  skipped %s: %s", plain.Count(e.Skipped, "state"), strings.Join(e.SkippedResources, ", ")))
	}
	if e.Answer != nil {
		lines = append(lines, e.Answer.String())
	}
	for _, warning := range e.Warnings {
		lines = append(lines, "warning: "+warning)
	}
	return strings.Join(lines, "\n")
}
