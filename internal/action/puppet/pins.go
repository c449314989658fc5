package puppet

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/facts"
	"bridge/internal/remote"
	"bridge/internal/store"
)

func (a *Action) pins() facts.Pins {
	return facts.Pins{
		Dir: filepath.Join(a.gen.StateDir, "trusted-facts"), Names: a.gen.Puppet.TrustedFacts, Noun: "fact", Setting: "puppet.trusted_facts",
	}
}

// pinnedFact returns a fact that lies under one of puppet.trusted_facts.
func (n *node) pinnedFact(fact []string) (any, bool) {
	for _, name := range n.pins.Names {
		trusted := segments(name)
		if len(trusted) <= len(fact) && slices.Equal(trusted, fact[:len(trusted)]) {
			return dig(n.pinned[name], fact[len(trusted):]), true
		}
	}
	return nil, false
}

// choosingFacts returns the pinned facts that choose among the environment's encrypted files.
func (n *node) choosingFacts() map[string]any {
	choosing, unpinned := map[string]any{}, *n
	unpinned.pins.Names = nil
	for _, name := range n.env.data().encryptedBy() {
		_, given := unpinned.variable(name)
		value, trusted := n.variable(name)
		if trusted && !given {
			choosing[strings.Join(factName(name), ".")] = value
		}
	}
	return choosing
}

// pinFacts gives a node its trusted facts, if they choose any of its secrets. The
// host is asked for them once, by a job that has no secrets.
func (a *Action) pinFacts(ctx context.Context, s remote.Session, n *node) (err error) {
	if len(n.choosingFacts()) == 0 {
		return nil
	}
	n.pinned, err = n.pins.Get(n.host)
	if errors.Is(err, facts.ErrNotPinned) || a.refreshFacts && !errors.As(err, new(*store.NewerError)) {
		err = a.fetchFacts(ctx, s, n)
	}
	if err != nil {
		return err
	}
	for name, value := range n.choosingFacts() {
		if leavesItsLevel(value) {
			return fmt.Errorf("its fact %s holds a slash, two dots or a wildcard, which could lead to another host's encrypted values; "+
				"correct it on the host, and run bridge lookup %s KEY --refresh-facts", name, n.host.ID)
		}
	}
	return nil
}

func (a *Action) fetchFacts(ctx context.Context, s remote.Session, n *node) error {
	var all map[string]any
	if err := a.ask(ctx, s, n, Question{}, &all); err != nil {
		return fmt.Errorf("cannot fetch its trusted facts: %w", err)
	}
	reported := map[string]any{}
	for _, name := range n.pins.Names {
		reported[name] = dig(all, segments(name))
	}
	if err := n.pins.Pin(n.host, reported); err != nil {
		return err
	}
	n.pinned = reported
	return nil
}

// leavesItsLevel reports whether a value, put into a path of the hierarchy, could name a file in another folder.
func leavesItsLevel(value any) bool {
	if list, ok := value.([]any); ok {
		return slices.ContainsFunc(list, leavesItsLevel)
	}
	text, _ := value.(string)
	return strings.ContainsAny(text, `/*?[{\`) || strings.Contains(text, "..")
}
