package launch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"bridge/clouds"
	"bridge/internal/deploy"
	"bridge/internal/launch/layout"
	"bridge/internal/record"
	"bridge/internal/record/journal"
	"bridge/internal/record/report"
	"bridge/internal/secrets/mask"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/runner"
)

const cloudsCommand = "launch-clouds"

// CloudsOptions ask for a layout to be reconciled.
type CloudsOptions struct {
	Layout     string
	CloudsFile string // by default the inventory's
	Noop       bool
	Stop       <-chan struct{}   // once closed, no more changes start
	Progress   func(line string) // receives each change and failure, masked and escaped
	Warn       func(string)
}

// A target is a cloud of the layout, and where it is.
type target struct {
	*layout.Cloud
	region *clouds.Region
	err    error // why region is nil
}

// Clouds reconciles the clouds of a layout in parallel, and logs that as a run
// with an entry for each. An error means that no cloud was touched.
func Clouds(ctx context.Context, cfg *config.Config, opts CloudsOptions) (*record.Run, error) {
	all, err := layout.Load(opts.Layout)
	if err != nil {
		return nil, err
	}
	r := &reconciler{CloudsOptions: opts, messages: site.NewMessages(opts.Warn)}
	if opts.CloudsFile == "" {
		opts.CloudsFile = inventoryCloudsFile(ctx, cfg, r.messages.Warn)
	}
	targets := make([]target, len(all))
	for i, c := range all {
		targets[i].Cloud = c
		if targets[i].region, err = findRegion(cfg, opts.CloudsFile, c.Login, c.Region, r.messages.Mask, r.messages.Warn); err != nil {
			targets[i].err = c.Pos.Errorf("%w", err)
		}
	}
	if !slices.ContainsFunc(targets, func(t target) bool { return t.err == nil }) {
		return nil, targets[0].err
	}
	if r.journal, err = journal.Begin(cfg, r.messages, journal.Options{Run: record.Run{Command: cloudsCommand, Noop: opts.Noop}, Mask: mask.NewMemory(r.messages.Mask, nil)}); err != nil {
		return nil, err
	}
	r.journal.Audit()
	// Entries for the same login and region take turns, or each could create a
	// resource that both list.
	turns := map[string][]int{}
	for i, t := range targets {
		key := ""
		if t.err == nil {
			key = place(t.region)
		}
		turns[key] = append(turns[key], i)
	}
	outcomes := make([]runner.Outcome, len(targets))
	var wg sync.WaitGroup
	for _, indexes := range turns {
		wg.Go(func() {
			for _, i := range indexes {
				outcomes[i] = r.reconcile(ctx, targets[i])
			}
		})
	}
	wg.Wait()
	r.journal.Order(outcomes)
	defer r.journal.Rotate()
	return r.journal.Finish(deploy.Closed(opts.Stop)), nil
}

// A reconciler is launch-clouds under way.
type reconciler struct {
	CloudsOptions
	messages  *site.Messages
	journal   *journal.Journal
	downloads layout.Downloads
	mu        sync.Mutex // so that one cloud at a time writes to the journal and to Progress
}

// reconcile reconciles one cloud, and records the result as a run records a host's.
func (r *reconciler) reconcile(ctx context.Context, t target) runner.Outcome {
	where := journal.Place{Playbook: filepath.Base(r.Layout), Play: t.Login, Action: cloudsCommand}
	o := runner.Outcome{Host: &inventory.Host{ID: t.Name}, Result: runner.Result{Status: runner.Unchanged}, Started: time.Now()}
	log, err := r.journal.OpenHostLog(where, t.Name)
	if err == nil {
		r.converge(ctx, t, &o.Result, log)
		log.Close()
	} else {
		o.Status, o.Reason = runner.Blocked, fmt.Sprint("cannot write its log on the bastion: ", err)
	}
	o.Duration = time.Since(o.Started)
	r.mu.Lock()
	defer r.mu.Unlock()
	if entry := r.journal.Ended(where, o, record.Choice{}); entry.Status.OK() {
		r.progress(t.Name + ": " + report.Outcome(entry))
	}
	return o
}

func (r *reconciler) converge(ctx context.Context, t target, result *runner.Result, log io.Writer) {
	if t.err != nil {
		result.Status, result.Reason = runner.Failed, t.err.Error()
		return
	}
	conn, err := connect(ctx, t.region)
	if err != nil {
		result.Status, result.Reason = runner.Unreachable, err.Error()
		return
	}
	t.Reconcile(ctx, conn, layout.Options{Noop: r.Noop, Stop: r.Stop, Downloads: &r.downloads, Each: func(resource runner.Resource) {
		tally(result, resource)
		fmt.Fprintln(log, plain.Line(r.messages.Mask.String(describe(resource))))
		if resource.Status != runner.Unchanged {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.journal.Note(t.Name + ": " + describe(resource))
			r.progress(t.Name + ": " + describe(resource))
		}
	}})
}

func (r *reconciler) progress(line string) { r.Progress(plain.Line(r.messages.Mask.String(line))) }

// tally adds a resource to a cloud's result. The cloud's status is the worst of its resources'.
func tally(result *runner.Result, r runner.Resource) {
	switch r.Status {
	case runner.Unchanged:
	case runner.Blocked:
		result.Resources = append(result.Resources, r)
		if result.Status != runner.Failed {
			result.Status, result.Reason = runner.Blocked, cmp.Or(result.Reason, r.Message)
		}
	default:
		result.Add(r)
		if result.Status.Converged() || r.Status == runner.Failed {
			result.Status = r.Status
		}
	}
}

func describe(r runner.Resource) string {
	switch r.Status {
	case runner.Unchanged:
		return r.Name + ": unchanged"
	case runner.Changed:
		return r.Name + ": " + r.Message
	case runner.WouldChange:
		return r.Name + ": would " + r.Message
	}
	return fmt.Sprintf("%s: %s: %s", r.Name, r.Status, r.Message)
}

// Brief returns a record without its resources, for a recap after the progress lines have named
// each of them.
func Brief(rec *record.Run) *record.Run {
	brief := *rec
	brief.Hosts = slices.Clone(rec.Hosts)
	for i := range brief.Hosts {
		brief.Hosts[i].Resources = nil
	}
	return &brief
}
