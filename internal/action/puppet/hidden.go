package puppet

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/secrets"
	"bridge/internal/yaml11"
)

// The specificity of a file of data says how few hosts it is for.
const (
	forAll = iota
	forSome
	forOne
)

// fromCertname guesses a fact that usually follows from a host's name.
func fromCertname(fact, certname string) (string, bool) {
	short, domain, _ := strings.Cut(certname, ".")
	switch fact {
	case "fqdn", "networking.fqdn", "trusted.certname", "clientcert":
		return certname, true
	case "hostname", "networking.hostname", "trusted.hostname":
		return short, true
	case "domain", "networking.domain":
		return domain, true
	}
	return "", false
}

func (l *level) specificity() int {
	specificity := forAll
	for _, name := range l.variables() {
		fact := strings.Join(factName(name), ".")
		_, ok := fromCertname(fact, "")
		if ok && !strings.HasSuffix(fact, "domain") || fact == "bridge.name" {
			return forOne
		}
		if fact != "environment" {
			specificity = forSome
		}
	}
	return specificity
}

func secretSpecificity(f secrets.File) int {
	switch owner, isGroup := secrets.Owner(f.Name); {
	case owner == "" || isGroup && owner == "all":
		return forAll
	case isGroup:
		return forSome
	}
	return forOne
}

// warnHidden names each key that the repository sets for a host or its kind,
// and that the host never sees because the secrets folder comes first. It says
// nothing of a secret that overrides a more general value, which is the usual case.
func (a *Action) warnHidden(n *node) {
	data := n.env.overlaps()
	for _, l := range data.levels {
		if len(l.chosen) == 0 {
			continue
		}
		specificity := l.specificity()
		if specificity == forAll {
			continue
		}
		certain, possible := l.reach(l.chosen, n.variable)
		a.warnHiddenIn(data, certain, n.secrets, specificity)
		a.warnHiddenIn(data, possible, n.secrets, forAll)
	}
}

// warnHiddenIn warns of the keys of some files whose value comes from a secret
// file that is no more specific than a limit.
func (a *Action) warnHiddenIn(data *hieraData, files []string, own []secrets.File, limit int) {
	for _, file := range files {
		for _, key := range data.files[file].overlapping {
			winner := slices.IndexFunc(own, func(f secrets.File) bool { return f.Root.Get(key.Text).Kind != yaml11.Null })
			if winner >= 0 && secretSpecificity(own[winner]) <= limit {
				a.gen.Warn(fmt.Sprintf("%s: %s is hidden by the same key in %s, since the secrets folder comes before the repository; keep the key in only one of the two",
					key.Pos, key.Text, filepath.Join(a.gen.Secrets.Dir, own[winner].Name)))
			}
		}
	}
}
