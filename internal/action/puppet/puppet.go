// Package puppet is the engine that runs puppet apply, with a catalog that is compiled
// on the host or on the bastion.
package puppet

import (
	"context"
	"fmt"

	"bridge/internal/action"
	"bridge/internal/action/puppet/compiler"
	"bridge/internal/action/puppet/role"
	"bridge/internal/record/facts"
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
	play         *action.BoundPlay
	gen          *site.Generation
	role         role.Role
	unlayered    *site.Scope // Scope without the role's variables
	store        *secrets.Store
	recipient    site.Recipient
	exchange     *exchange
	enc          *classifier                  // nil without an ENC
	environments map[string]loadedEnvironment // by name; puppet.code is under ""
	fleetNames   func() map[string]bool
	fleetScopes  func() []scope

	place     place
	master    *master // nil if hosts compile
	compilers *compiler.Pool

	compileOnly  bool      // stop Puppet before it applies anything
	question     *Question // if set, it is answered in place of a catalog
	refreshFacts bool      // accept the host's facts as they are now
}

// A turn is one host's part of an Action.
type turn struct {
	*Action
	node    *node
	session action.Session
	said    output
	answer  *Answer // to the question
}

// Apply runs Puppet once.
func (a *Action) Apply(ctx context.Context, s action.Session) (runner.Result, error) {
	return (&turn{Action: a, session: s}).take(ctx)
}

func (t *turn) take(ctx context.Context) (_ runner.Result, err error) {
	if t.node, err = t.prepare(ctx, t.session); err != nil {
		return runner.Result{}, err
	}
	if t.master != nil {
		return t.compileOnBastion(ctx)
	}
	return t.compileOnHost(ctx)
}

// keep stores what a compile has shown. A failure to store it is an error only if other hosts depend on it.
func (t *turn) keep(c compiled) error {
	id := t.node.host.ID
	err := t.exchange.store(t.node, c)
	switch {
	case err == nil:
	case t.compileOnly || len(c.exports) > 0 || len(t.gen.Reports.Get(facts.Puppet, id).Shared) > 0:
		return fmt.Errorf("what it reports is not stored, so other hosts collect its old exports: %w", err)
	default:
		t.gen.Warn(fmt.Sprintf("what %s reports is not stored: %v", id, err))
	}
	return nil
}
