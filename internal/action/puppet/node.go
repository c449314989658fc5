package puppet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/record/facts"
	"bridge/internal/remote"
	"bridge/internal/secrets"
	"bridge/inventory"
)

// A node is a host, with everything that the bastion gives Puppet about it.
type node struct {
	options
	host    *inventory.Host
	facts   map[string]any // those that the bastion gives it
	enc     *classification
	secrets []secrets.File

	chooser string // what chose the environment, for messages; empty if nothing has
	claimed bool   // the host chose its environment itself, and the inventory does not agree
	env     *environment
	version []byte // of its catalog, if the environment has a config_version

	ownEnvironment *string // what its puppet.conf asks for, if it has been asked

	trusted       map[string]any // the given facts that may choose its secrets
	trustedFacts  facts.Trusted
	trustedValues map[string]any  // its values of puppet.trusted_facts
	accepted      *facts.Accepted // nil before its first contact
	unstored      bool            // accepted has changed
	absent        bool            // its facts are stored ones, so nothing is stored about them
}

// describe returns what the bastion knows of a host without asking it.
func (a *Action) describe(h *inventory.Host) (*node, error) { return a.describeWith(h, a.enc) }

func (a *Action) describeWith(h *inventory.Host, enc *classifier) (*node, error) {
	o, err := a.optionsOf(h)
	if err != nil {
		return nil, err
	}
	n := &node{options: o, host: h, trustedFacts: trustedOf(a.gen)}
	// What a cloud server claims about itself may choose code, but no secret.
	trustedHost := a.gen.Trusted(h)
	trusted, err := a.optionsOf(trustedHost)
	if err != nil {
		return nil, err
	}
	_, playClaimed := a.recipient(h)
	n.certname, n.extensions = trusted.certname, trusted.extensions
	n.claimed = o.environment != trusted.environment || playClaimed != nil && a.Play.Environment != ""
	n.trusted = map[string]any{}
	if playClaimed == nil {
		// A fact that cannot be worked out, such as a registered value outside a run, is left unset.
		n.trusted, _ = a.factsOf(trustedHost)
	}
	n.trusted["bridge"], n.trusted["clientcert"] = plainValue(action.FactOf(trustedHost)), n.certname
	if enc != nil {
		if n.enc, err = enc.classify(n.certname); err != nil {
			return nil, err
		}
	}
	switch {
	case a.Environment != "":
		n.environment, n.chooser, n.claimed = a.Environment, "--environment", false
		if n.enc != nil && n.enc.environment != "" && n.enc.environment != a.Environment {
			n.enc, err = n.enc.withoutEnvironment()
		}
	case n.enc != nil && n.enc.environment != "":
		n.environment, n.chooser, n.claimed = n.enc.environment, "the ENC", false
	case a.Play.Environment != "":
		n.chooser = "the play"
	case n.environment != "":
		n.chooser = "puppet_environment"
	default:
		n.environment = defaultEnvironment
	}
	return n, err
}

// plainValue returns a value as maps and lists.
func plainValue(value any) (plain any) {
	data, _ := json.Marshal(value)
	_ = json.Unmarshal(data, &plain)
	return plain
}

// describeFleet returns a scope for each host of the inventory. One whose name is short may have any domain.
func (a *Action) describeFleet() (scopes []scope) {
	for _, h := range a.gen.Fleet.Hosts() {
		n, err := a.describeWith(h, nil)
		if err != nil {
			continue
		}
		_ = a.recall(n) // its turn reports an error
		scopes = append(scopes, n.variable)
		if !strings.Contains(n.certname, ".") {
			long := *n
			long.accepted = &facts.Accepted{Claim: facts.Claim{Names: map[string]any{"fqdn": n.certname + "." + wildcard, "networking.fqdn": n.certname + "." + wildcard}}}
			scopes = append(scopes, long.variable)
		}
	}
	return scopes
}

// secretOwner returns the host whose files of the secrets folder a node receives.
// The bastion's are under its own name as well as under localhost.
func (n *node) secretOwner() *inventory.Host {
	if n.host.Name != inventory.Localhost {
		return n.host
	}
	named := *n.host
	named.Name = n.certname
	return &named
}

// prepare finds all that a host's job needs. It asks the host only for what the
// bastion cannot know, by jobs that change nothing.
func (a *Action) prepare(ctx context.Context, s action.Session) (*node, error) {
	n, err := a.describe(s.Host())
	if err != nil {
		return nil, err
	}
	if n.facts, err = a.factsOf(n.host); err != nil {
		return nil, err
	}
	n.facts["bridge"], n.facts["clientcert"] = plainValue(action.FactOf(n.host)), n.certname
	if _, err := json.Marshal(n.facts); err != nil {
		return nil, fmt.Errorf("a fact of the play cannot be sent (%w); put it in quotes", err)
	}
	if n.secrets, err = a.store.For(n.secretOwner()); err != nil {
		return nil, err
	}
	if n.chooser == "" && a.gen.Puppet.Environments != "" {
		if err := a.askEnvironment(ctx, s, n); err != nil {
			return nil, err
		}
	}
	if err := a.setEnvironment(n); err != nil {
		return nil, err
	}
	if err := errors.Join(refuseEyamlOnHosts(a.gen, n.env), a.recall(n)); err != nil {
		return nil, err
	}
	a.warnHidden(n)
	switch {
	case n.env.configVersion == "":
	case n.claimed: // a host that chose its own environment must not make the bastion run that branch's script
		n.version = []byte(n.env.snapshot.Revision)
		fmt.Fprintln(s.Log(), "bridge: config_version is not run for an environment that only the host chose, so the catalog's version is the revision")
	default:
		n.version = n.env.version(ctx, n.environment, a.gen.Warn)
	}
	return n, nil
}

// claimedError keeps a host from choosing its secrets by choosing its environment.
func (n *node) claimedError(file string) error {
	return fmt.Errorf("the host itself chose the environment %s, which would give it the encrypted values of %s; if that is right, set puppet_environment: %[1]s for it in the inventory",
		n.environment, file)
}

// askEnvironment takes the environment from the host's own puppet.conf. A question that
// the bastion can answer alone goes by what the host said last.
func (a *Action) askEnvironment(ctx context.Context, s action.Session, n *node) error {
	own, err := s.Setting("environment", func() (string, error) {
		last := a.gen.Reports.Get(facts.Puppet, n.host.ID).Environment
		if last != nil && (a.Offline || a.question != nil && a.master != nil && !a.refreshFacts) {
			return *last, nil
		}
		exit, err := s.Run(ctx, remote.Job{Command: settingScript + `own_setting environment; printf %.200s "$value" >"$BRIDGE_JOB/report"`})
		if err == nil && exit.Code != 0 {
			err = errors.New("cannot read the environment from its puppet.conf; see its output")
		}
		return string(exit.Report), err
	})
	if n.ownEnvironment = &own; err == nil && own != "" {
		n.environment, n.chooser, n.claimed = own, "its puppet.conf", own != defaultEnvironment
	}
	return err
}

// setEnvironment gives a node the code and the manifest of the environment that has been chosen for it.
func (a *Action) setEnvironment(n *node) (err error) {
	chooser := cmp.Or(n.chooser, "Puppet's default")
	if n.env, err = a.environment(n.environment, chooser); err != nil {
		return err
	}
	code := a.gen.Puppet.Code
	if code != "" && n.environment != a.Play.Environment && n.environment != defaultEnvironment && n.environment != filepath.Base(code) {
		a.gen.Warn(fmt.Sprintf("%s gives hosts the environment %s, and they get puppet.code under that name; to give them other code, set puppet.environments in bridge.yaml", chooser, n.environment))
	}
	if tree := a.gen.Tree; tree != nil && tree.Leaves(n.env.Dir) {
		a.gen.Warn(fmt.Sprintf("%s comes from no repository that has the ref, so its hosts get it as it is now", n.env.Dir))
	}
	n.manifest, err = n.env.manifestOf(n.manifest)
	return err
}

// variable is a scope that knows only the variables which may choose the node's secrets.
func (n *node) variable(name string) (any, bool) { return n.variableAmong(name, n.trusted) }

// given is a scope that also knows the facts that follow from the claims of its server.
func (n *node) given(name string) (any, bool) { return n.variableAmong(name, n.facts) }

func (n *node) variableAmong(name string, given map[string]any) (any, bool) {
	if value, known := n.fromInventory(name, given); known {
		return value, true
	}
	return n.acceptedFact(factName(name))
}

// fromInventory returns a variable that the host has no say in.
func (n *node) fromInventory(name string, given map[string]any) (any, bool) {
	parts := segments(name)
	if len(parts) == 0 {
		return nil, true
	}
	switch parts[0] {
	case "trusted":
		hostname, domain, _ := strings.Cut(n.certname, ".")
		trusted := map[string]any{"authenticated": "remote", "certname": n.certname, "hostname": hostname, "domain": domain, "extensions": n.extensions}
		return dig(trusted, parts[1:]), !slices.Contains(parts, "external")
	case "server_facts":
		return n.environment, slices.Equal(parts[1:], []string{"environment"})
	case "environment":
		return n.environment, true
	}
	if n.enc != nil && parts[0] != "facts" {
		if value, ok := n.enc.parameters[parts[0]]; ok {
			return dig(value, parts[1:]), true
		}
	}
	fact := factName(name)
	value, ok := given[fact[0]]
	return dig(value, fact[1:]), ok
}
