package puppet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/record/facts"
	"bridge/internal/secrets"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/playbooks"
)

// Sends implements action.Sender. A play on localhost also receives the files
// under the bastion's own name, which need not be a host of the inventory.
func (Engine) Sends(play *action.BoundPlay) (map[string][]string, error) {
	at := slices.IndexFunc(play.Matched, func(h *inventory.Host) bool { return h.Name == inventory.Localhost })
	if at < 0 {
		return nil, nil
	}
	store, err := play.Generation.OpenSecrets()
	if err != nil {
		return nil, err
	}
	n := &node{host: play.Matched[at]}
	n.options, _ = describePlay(Engine{}, play).optionsOf(n.host) // Lint reports an error
	usual := store.NamesFor(n.host)
	own := slices.DeleteFunc(store.NamesFor(n.secretOwner()), func(name string) bool { return slices.Contains(usual, name) })
	if len(own) == 0 {
		return nil, nil
	}
	return map[string][]string{n.host.ID: own}, nil
}

// Decrypts implements action.Decrypter.
func (Engine) Decrypts(ctx context.Context, play *action.BoundPlay) (map[string][]secrets.File, error) {
	g := play.Generation
	if g.Puppet == nil || g.Secrets.EyamlKey == "" {
		return nil, nil
	}
	s, err := newSurvey(ctx, play)
	if err != nil {
		return nil, err
	}
	for _, text := range slices.Sorted(maps.Keys(s.failed)) {
		g.Warn(fmt.Sprintf("the repository's encrypted values are not listed for %s: %s", plain.Some(s.failed[text]), text))
	}
	files := map[string][]secrets.File{}
	var unasked []string
	for _, n := range s.nodes {
		own, problems := n.encryptedFiles()
		if !n.claimed && s.master != nil {
			files[n.host.ID] = own
		}
		if n.accepted == nil && n.mayReachMore() {
			unasked = append(unasked, n.host.ID)
		}
		for _, err := range problems {
			g.Warn(err.Error())
		}
	}
	if len(unasked) > 0 {
		g.Warn(fmt.Sprintf("%s may receive more, by trusted facts or variables that only a compile shows", plain.Some(unasked)))
	}
	return files, nil
}

// Confides implements action.Confider. It goes by the files that a host's hierarchy reaches.
func (Engine) Confides(ctx context.Context, play *action.BoundPlay, to map[*inventory.Host]action.Confided) error {
	a, err := Engine{}.newAction(ctx, play)
	if err != nil {
		return err
	}
	for _, h := range play.Matched {
		if err := a.confide(h, to[h]); err != nil {
			to[h].Doubt(err)
		}
	}
	return nil
}

func (a *Action) confide(h *inventory.Host, to action.Confided) error {
	n, err := a.describe(h)
	if err != nil {
		return err
	}
	n.facts = n.trusted
	seen, _ := a.Scope.Host(h) // describe has returned any error
	for name, value := range seen.Vars {
		if seen.Secret(name) {
			to["the variable "+name] = fmt.Sprint(value)
		}
	}
	if err := errors.Join(a.setEnvironment(n), a.recall(n)); err != nil {
		return err
	}
	if n.enc != nil {
		to["the ENC's answer"] = string(n.enc.text)
	}
	granted, err := readGrants(a.gen)
	if err != nil {
		return err
	}
	for name, grant := range granted.byType {
		if grant.to[h.ID] {
			to["the exported "+typeName(name)+" resources"] = ""
		}
	}
	if n.hasUndecidedSecrets(n.variable) {
		for _, chooser := range append([]string{n.certname}, a.gen.Trusted(h).Groups...) {
			to["the encrypted files that its manifest may choose for "+chooser] = ""
		}
	}
	p, err := n.env.privacy()
	if err != nil {
		return err
	}
	// A host can take its inventory name at any time, whatever name was accepted.
	for _, n.accepted = range []*facts.Accepted{n.accepted, nil} {
		encrypted, _ := n.encryptedFiles() // its turn reports a problem
		for _, f := range encrypted {
			to[f.Name] = ""
		}
		for _, name := range p.reached(n.given, a.fleetScopes) {
			to[n.env.onBastion(name)] = ""
		}
	}
	return nil
}

// mayReachMore reports whether an encrypted file is chosen by something that a node has not shown yet.
func (n *node) mayReachMore() bool {
	return n.hasUndecidedSecrets(func(name string) (any, bool) {
		value, given := n.fromInventory(name, n.trusted)
		return value, given || slices.Contains(nameFacts, strings.Join(factName(name), "."))
	})
}

// hasUndecidedSecrets reports whether an encrypted file is chosen by a variable that a scope does not know.
func (n *node) hasUndecidedSecrets(variable scope) bool {
	return slices.ContainsFunc(n.env.encrypted().levels, func(l dataLevel) bool {
		return len(l.chosen) > 0 && slices.ContainsFunc(l.variables(), func(name string) bool {
			_, known := variable(name)
			return !known
		})
	})
}

// Conceal implements action.Concealer.
func (e Engine) Conceal(ctx context.Context, play *action.BoundPlay) {
	e.LearnSecrets(ctx, play.Generation)
}

// LearnSecrets implements action.Decrypter. It covers puppet.code, or the
// environments that are the default or that the inventory names.
func (Engine) LearnSecrets(ctx context.Context, g *site.Generation) {
	if g.Puppet == nil || g.Secrets.EyamlKey == "" {
		return
	}
	names := map[string]bool{defaultEnvironment: true}
	for _, h := range g.Fleet.Hosts() {
		if name := h.Var("puppet_environment"); environmentName.MatchString(name) {
			names[name] = true
		}
	}
	for _, play := range g.ConfiguredPlays() {
		if options, ok := play.Action.(*playbooks.Puppet); ok && options.IsRole { // it has variables beyond the inventory's
			a := describePlay(Engine{}, &action.BoundPlay{MatchedPlay: play, Generation: g})
			for _, h := range play.Matched {
				if o, _ := a.optionsOf(h); environmentName.MatchString(o.environment) {
					names[o.environment] = true
				}
			}
		}
	}
	for name := range names {
		if e, err := liveEnvironment(ctx, g, name, nil); err == nil { // a Puppet play reports an error
			e.encrypted()
		}
	}
}
