package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"bridge/internal/deploy"
	"bridge/internal/record"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/runner"
)

// refresh lists the inventory's clouds again, with the inventory's own credentials.
func (n *node) refresh(ctx context.Context) error {
	fresh, err := n.gen.Refreshed(ctx)
	if err != nil {
		return err
	}
	n.gen.Close()
	n.gen = fresh
	return nil
}

// writeGroups updates generated_groups, unless a part of the inventory is missing, since the file
// would then lose hosts.
func (n *node) writeGroups() error {
	if err := n.gen.Incomplete(); err != nil {
		n.gen.Warn("generated_groups stays as it is: " + err.Error())
		return nil
	}
	return n.gen.WriteGroups()
}

// locate finds the server in the inventory before anything logs in to it, since
// the inventory says how to do that, and whether it may be done at all.
func (n *node) locate(ctx context.Context) (err error) {
	err = n.await(ctx, "the server's address", min(n.Timeout, lookupTime), func(ctx context.Context) error {
		s, err := n.conn.Server(ctx, n.result.ID)
		if err != nil {
			return notYet{err}
		}
		n.server = s
		if len(s.Addresses) == 0 || s.Address == "" && n.FloatingIP {
			return notYet{errors.New("the cloud gives it none")}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := n.find(ctx); err != nil {
		return err
	}
	switch {
	case n.listed:
	case len(n.chosen) > 0:
		return n.errUnlisted()
	default:
		n.gen.Warn(n.errUnlisted().Error())
		n.host = &inventory.Host{ID: n.Name, Name: n.Name, Address: n.server.Address}
	}
	n.result.Host, n.result.Address = n.host.ID, n.host.Address
	if n.host.Address == "" {
		return fmt.Errorf("bridge can use none of the server's addresses, %v; add --floating-ip, or choose another --network", n.server.Addresses)
	}
	return n.enabled(n.host)
}

// find refreshes the inventory, and takes the host from it if it is there.
func (n *node) find(ctx context.Context) error {
	return n.await(ctx, "the inventory", n.Timeout, func(ctx context.Context) error {
		if err := n.refresh(ctx); err != nil {
			return err
		}
		for _, h := range n.gen.Fleet.Hosts() {
			if h.Server != nil && h.Server.ID == n.server.ID {
				n.host, n.listed = h, true
				return nil
			}
		}
		for _, r := range n.gen.Fleet.Regions() {
			if r.State != inventory.RegionFresh && r.Region == n.region.Name {
				return notYet{fmt.Errorf("%s/%s is %s: %s", r.Cloud, r.Region, r.State, r.Reason)}
			}
		}
		return nil
	})
}

// converge writes the groups, and runs the playbooks as kick would.
func (n *node) converge(ctx context.Context) error {
	if err := n.find(ctx); err != nil { // the bootstrap may have taken long
		return err
	}
	if err := n.writeGroups(); err != nil {
		return err
	}
	plays, err := deploy.Validate(ctx, n.gen, n.Engines, n.chosen, 0)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(plays, func(p site.MatchedPlay) bool { return slices.ContainsFunc(p.Matched, n.is) }) {
		if len(n.Playbooks) > 0 {
			return fmt.Errorf("no play of --playbook matches %s; correct its hosts, or the group rules", n.host.ID)
		}
		n.gen.Warn(fmt.Sprintf("no play matches %s, so none was run; bridge explain %[1]s shows its groups", n.host.ID))
		return nil
	}
	n.say("running the playbooks")
	// A scheduled run may have found the new host first.
	return n.await(ctx, "another run to finish with the host", n.Timeout, func(context.Context) (failure error) {
		// The run gets the outer context, without the wait's limit, since playbooks have timeouts
		// of their own.
		n.result.Run, failure = deploy.Run(ctx, n.gen.Config, deploy.Request{
			Kind: deploy.LaunchNode, Playbooks: n.chosen, Engines: n.Engines, Limit: n.host.ID, Only: &deploy.HostSet{IDs: map[string]bool{n.host.ID: true}},
			Stop: n.Stop, Observers: n.Observers, Warn: n.gen.Warn,
		})
		if failure == nil {
			failure = n.verdict(n.result.Run)
		}
		if runner.StatusOf(failure) == runner.Busy {
			return notYet{failure}
		}
		return failure
	})
}

func (n *node) is(h *inventory.Host) bool { return h.ID == n.host.ID }

// verdict returns an error unless the run succeeded. That is a keptError if the server converged
// and the run failed for another reason, as when another region is down, the log cannot be
// written, or another host could not report its exports.
func (n *node) verdict(run *record.Run) error {
	ran, problems := false, slices.Clone(run.Errors)
	for _, h := range run.Hosts {
		ours := h.Host == n.host.ID
		outcome := fmt.Sprintf("%s is %s in %s: %s", h.Host, h.Status, h.Playbook, h.Reason)
		switch {
		case h.Superseded, h.Status == runner.Skipped: // an orchestrate play skips a host that has no role in it
		case ours && h.Status.Converged():
			ran = true
		case ours, h.Bad() && h.Host == inventory.Localhost:
			return h.Status.Errorf("%s", outcome)
		case h.Bad():
			problems = append(problems, outcome)
		}
	}
	switch {
	case len(problems) > 0 && ran && n.finished(run):
		return keptError{fmt.Errorf("the server converged and is kept, but %s", problems[0])}
	case len(problems) > 0:
		return errors.New(problems[0])
	case !ran:
		return fmt.Errorf("no play ran on %s", n.host.ID)
	}
	return nil
}

// finished reports whether a run gave the host a turn in every play that matches it.
func (n *node) finished(run *record.Run) bool {
	for _, book := range n.chosen {
		plays, err := n.gen.Plan(book)
		if err != nil {
			return false
		}
		plays = slices.DeleteFunc(plays, func(p site.MatchedPlay) bool { return !slices.ContainsFunc(p.Matched, n.is) })
		turns := slices.DeleteFunc(slices.Clone(run.Hosts), func(h record.Host) bool { return h.Host != n.host.ID || h.Playbook != book.Name })
		if len(turns) < len(plays) {
			return false
		}
	}
	return true
}
