package launch

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"bridge/clouds"
	"bridge/internal/config"
	"bridge/internal/launch/layout"
	"bridge/internal/plain"
	"bridge/internal/record"
	"bridge/runner"
)

// CloudsOptions ask for a layout to be reconciled.
type CloudsOptions struct {
	Layout     string
	CloudsFile string // by default the inventory's
	Noop       bool
	Stop       <-chan struct{}   // once closed, no more changes start
	Progress   func(line string) // receives each change and failure, masked and inert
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
	j := &journal{CloudsOptions: opts}
	targets := make([]target, len(all))
	for i, c := range all {
		targets[i].Cloud = c
		if targets[i].region, err = findRegion(cfg, opts.CloudsFile, c.Login, c.Region, &j.mask, j.warn); err != nil {
			targets[i].err = c.Pos.Errorf("%w", err)
		}
	}
	if !slices.ContainsFunc(targets, func(t target) bool { return t.err == nil }) {
		return nil, targets[0].err
	}
	if err := j.begin(cfg.LogDir); err != nil {
		return nil, err
	}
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
	entries := make([]record.Host, len(targets))
	var downloads layout.Downloads
	var wg sync.WaitGroup
	for _, indexes := range turns {
		wg.Go(func() {
			for _, i := range indexes {
				entries[i] = j.reconcile(ctx, targets[i], &downloads)
			}
		})
	}
	wg.Wait()
	return j.finish(cfg, entries), nil
}

// reconcile does one cloud.
func (j *journal) reconcile(ctx context.Context, t target, downloads *layout.Downloads) record.Host {
	h := record.Host{
		Host: t.Name, Playbook: filepath.Base(j.Layout), Play: t.Login, Action: cloudsCommand,
		Result: runner.Result{Status: runner.Unchanged}, Started: time.Now().UTC(),
	}
	var conn *clouds.Connection
	if t.err != nil {
		h.Status, h.Reason = runner.Failed, j.text(t.err.Error())
	} else if conn, t.err = connect(ctx, t.region); t.err != nil {
		h.Status, h.Reason = runner.Unreachable, j.text(t.err.Error())
	} else {
		t.Reconcile(ctx, conn, layout.Options{Noop: j.Noop, Stop: j.Stop, Downloads: downloads, Each: func(r runner.Resource) {
			r.Name, r.Message = j.text(r.Name), j.text(r.Message)
			j.log(t.Name, describe(r), r.Status != runner.Unchanged)
			tally(&h.Result, r)
		}})
	}
	h.Seconds = math.Round(time.Since(h.Started).Seconds()*1000) / 1000
	j.ended(&h)
	return h
}

// tally adds a resource to a cloud's result, whose status is that of its worst.
func tally(result *runner.Result, r runner.Resource) {
	switch r.Status {
	case runner.Unchanged:
	case runner.Blocked:
		result.Resources = append(result.Resources, r)
		if result.Status != runner.Failed {
			result.Status, result.Reason = runner.Blocked, cmp.Or(result.Reason, r.Message)
		}
	default:
		if result.Add(r); result.Status.Converged() || r.Status == runner.Failed {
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

// text masks and then shortens free text.
func (j *journal) text(s string) string { return plain.Clip(j.mask.String(s), 2000) }
