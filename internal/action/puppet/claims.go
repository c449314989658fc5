package puppet

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/internal/record/facts"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

// nameFacts are those by which a host says who it is.
var nameFacts = []string{"fqdn", "hostname", "networking.fqdn", "networking.hostname"}

func trustedOf(g *site.Generation) facts.Trusted {
	return facts.Trusted{Dir: g.Reports.TrustedFolder(facts.Puppet), Store: g.Reports, Names: g.Puppet.TrustedFacts, Noun: "fact", Setting: "puppet.trusted_facts"}
}

// recall loads the facts that have been accepted for a node.
func (a *Action) recall(n *node) (err error) {
	if n.accepted, err = a.gen.Reports.Accepted(facts.Puppet, n.host); err != nil || len(n.trustedFacts.Names) == 0 {
		return err
	}
	if n.trustedValues, err = n.trustedFacts.Get(n.host); errors.Is(err, facts.ErrNotAsked) {
		return nil
	}
	return err
}

// trustedFact returns a fact that lies under one of puppet.trusted_facts.
func (n *node) trustedFact(fact []string) (any, bool) {
	for _, name := range n.trustedFacts.Names {
		trusted := segments(name)
		if len(trusted) <= len(fact) && slices.Equal(trusted, fact[:len(trusted)]) {
			return dig(n.trustedValues[name], fact[len(trusted):]), true
		}
	}
	return nil, false
}

// acceptedFact returns a trusted fact or one of the nameFacts, as the bastion takes it to be.
func (n *node) acceptedFact(fact []string) (any, bool) {
	name := strings.Join(fact, ".")
	value, trusted := n.trustedFact(fact)
	switch {
	case trusted || !slices.Contains(nameFacts, name):
		return value, trusted
	case n.accepted != nil && n.accepted.Names[name] != nil:
		return n.accepted.Names[name], true
	}
	return fromCertname(name, n.certname)
}

// A report is the facts that a host has just given.
type report struct {
	text   json.RawMessage
	values map[string]any
}

func readReport(text json.RawMessage) (r report, err error) {
	if json.Unmarshal(text, &r.values) != nil || r.values == nil {
		return r, errors.New("its facts are not a mapping")
	}
	r.text = text
	return r, nil
}

func (r report) only(names []string) map[string]any {
	values := map[string]any{}
	for _, name := range names {
		values[name] = dig(r.values, segments(name))
	}
	return values
}

// with returns the report with other values for some facts.
func (r report) with(values map[string]any) report {
	copied, _ := readReport(r.text)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fact, parent := segments(name), copied.values
		for _, key := range fact[:len(fact)-1] {
			if _, isMap := parent[key].(map[string]any); !isMap {
				parent[key] = map[string]any{}
			}
			parent = parent[key].(map[string]any)
		}
		parent[fact[len(fact)-1]] = values[name]
	}
	copied.text, _ = json.Marshal(copied.values)
	return copied
}

func (r report) claim() facts.Claim {
	c := facts.Claim{Names: r.only(nameFacts), Facts: r.text}
	if len(r.text) > facts.MaxFacts {
		c.Facts = []byte("{}")
	}
	return c
}

// acceptFirst accepts a host's facts as it reports them, on first contact or if the operator asks for that. It
// refuses only a name that the inventory gives to another host. The facts are stored later, by settle or hold,
// once a compile has shown which of their values are secrets.
func (a *Action) acceptFirst(n *node, r report) error {
	if len(n.trustedFacts.Names) > 0 && (n.trustedValues == nil || a.refreshFacts) {
		kept := r
		if !a.refreshFacts { // a new name may lie within an old one, or hold it
			kept = r.with(n.trustedFacts.Stored(n.host))
		}
		n.trustedValues = kept.only(n.trustedFacts.Names)
		if err := n.keepTrusted(); err != nil {
			return err
		}
	}
	if n.accepted != nil && !a.refreshFacts {
		for fact, was := range n.accepted.Names {
			if own, _ := fromCertname(fact, n.certname); was != own && dig(r.values, segments(fact)) == own {
				n.accepted.Names[fact], n.unstored = own, true
			}
		}
		return nil
	}
	n.accepted, n.unstored = &facts.Accepted{Claim: r.claim()}, true
	maps.DeleteFunc(n.accepted.Names, func(fact string, value any) bool {
		name, _ := value.(string)
		own, _ := fromCertname(fact, n.certname)
		short, _, _ := strings.Cut(n.certname, ".")
		first, _, _ := strings.Cut(strings.ToLower(name), ".")
		isAnothers := a.fleetNames()[strings.ToLower(name)] || first != short && a.fleetNames()[first]
		return name != own && !a.refreshFacts && isAnothers || leavesItsLevel(name)
	})
	return nil
}

func (n *node) keepTrusted() error {
	if n.absent {
		return nil
	}
	return n.trustedFacts.Accept(n.host, n.trustedValues)
}

func (a *Action) accept(n *node, accepted facts.Accepted) error {
	if n.absent {
		return nil
	}
	return a.gen.Reports.Accept(facts.Puppet, n.host, accepted)
}

// hasOtherName reports whether a host is known by a name that the inventory does not give it.
func (n *node) hasOtherName() bool {
	return slices.ContainsFunc(nameFacts, func(fact string) bool {
		own, _ := fromCertname(fact, n.certname)
		accepted, _ := n.acceptedFact(segments(fact))
		return accepted != own
	})
}

// namesOf returns the names of some hosts, both whole and without their domains.
func namesOf(hosts []*inventory.Host) map[string]bool {
	names := map[string]bool{}
	for _, h := range hosts {
		short, _, _ := strings.Cut(strings.ToLower(h.Name), ".")
		names[strings.ToLower(h.Name)], names[short] = true, true
	}
	return names
}

// changeOf says how an accepted fact differs from what a host now reports, or returns "".
func (n *node) changeOf(fact []string, r report) string {
	was, _ := n.acceptedFact(fact)
	return facts.DescribeChange(strings.Join(fact, "."), was, dig(r.values, fact))
}

// hold keeps a host's new claim for bridge accept, and returns the error that fails the host.
func (a *Action) hold(n *node, r report, changes, files []string) error {
	accepted := *n.accepted
	accepted.Waiting = &facts.Waiting{Claim: r.claim(), Trusted: r.only(n.trustedFacts.Names), Changes: changes, Files: files}
	if err := a.accept(n, accepted); err != nil {
		return err
	}
	return fmt.Errorf("its facts have changed, and with them whether it gets the data in %s: %s; if that is right, run bridge accept %s",
		plain.Some(files), strings.Join(changes[:min(3, len(changes))], "; "), n.host.ID)
}

// settle notes that a host's facts need no approval, and stores which encrypted files its code has chosen.
func (a *Action) settle(n *node, files []string) error {
	if n.accepted == nil || !n.unstored && (a.gen.Reports.DryRun || n.accepted.Waiting == nil && slices.Equal(files, n.accepted.Files)) {
		return nil
	}
	n.accepted.Files, n.accepted.Waiting, n.unstored = files, nil, false
	return a.accept(n, *n.accepted)
}

// Accept returns the claim for which a host was last refused, or nil. Unless noop is set, it accepts it.
func Accept(g *site.Generation, h *inventory.Host, noop bool) (*facts.Waiting, error) {
	accepted, err := g.Reports.Accepted(facts.Puppet, h)
	if g.Puppet == nil || accepted == nil || accepted.Waiting == nil {
		return nil, err
	}
	waiting, trusted := accepted.Waiting, trustedOf(g)
	if noop {
		return waiting, nil
	}
	// A name that has been added since is asked for at the host's next run.
	trusted.Names = slices.Sorted(maps.Keys(waiting.Trusted))
	if len(trusted.Names) > 0 {
		if err := trusted.Accept(h, waiting.Trusted); err != nil {
			return nil, err
		}
	}
	return waiting, g.Reports.Accept(facts.Puppet, h, facts.Accepted{Claim: waiting.Claim, Files: waiting.Files})
}

// leavesItsLevel reports whether a value, put into a path of the hierarchy, could name a file in another folder.
func leavesItsLevel(value any) bool {
	if list, ok := value.([]any); ok {
		return slices.ContainsFunc(list, leavesItsLevel)
	}
	text, _ := value.(string)
	return strings.ContainsAny(text, `/*?[{\`) || strings.Contains(text, "..")
}
