package puppet

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/action/puppet/compiler"
	"bridge/internal/record/facts"
)

// restless matches the facts that differ in every run, such as the uptime.
var restless = regexp.MustCompile(`uptime|^load_averages|^memory\.|^(memory|swap)free|^mountpoints\..*\.(available|used|capacity)`)

// A recompile returns the choices of the same compile with other facts.
type recompile func(facts json.RawMessage) ([]compiler.Choice, error)

// checkChoices returns an error if a compile on the bastion took data that the host chose for itself.
func (a *Action) checkChoices(n *node, r report, choices []compiler.Choice, withFacts recompile) error {
	var changes, files, byCode []string
	missed := map[string]string{} // by the name of a fact that has led to no file, how it has changed
	for _, c := range choices {
		if c.Encrypted && n.claimed {
			return n.claimedError(c.File)
		}
		for _, fact := range c.Facts {
			change, err := a.checkFact(n, r, c, fact)
			switch {
			case err != nil:
				return err
			case change != "" && c.File == "":
				missed[strings.Join(fact, ".")] = change
			case change != "":
				changes, files = append(changes, change), append(files, c.File)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(c.Variables)) {
			if err := a.checkValue(n, c.File, "the variable $"+strings.TrimPrefix(name, "::"), c.Variables[name]); err != nil {
				return err
			}
		}
		if c.Encrypted && len(c.Variables) > 0 {
			byCode = append(byCode, c.File)
		}
	}
	if len(changes) == 0 && len(missed) > 0 {
		earlier, err := withFacts(n.withAccepted(r, slices.Collect(maps.Keys(missed))))
		if err != nil {
			return err
		}
		changes, files = lostFiles(earlier, missed)
	}
	if len(changes) > 0 {
		return a.hold(n, r, unique(changes), unique(files))
	}
	return a.checkChosenByCode(n, r, unique(byCode), withFacts)
}

// checkChosenByCode holds a host if its facts have brought it a new encrypted file through a
// variable of the manifest. Such a variable may come from any fact, so the host is compiled
// again with its accepted facts. If those lead to the same files, the code chose them.
func (a *Action) checkChosenByCode(n *node, r report, chosen []string, withFacts recompile) error {
	files := slices.DeleteFunc(slices.Clone(chosen), func(file string) bool { return slices.Contains(n.accepted.Files, file) })
	if len(files) == 0 || slices.Equal(n.accepted.Facts, r.text) {
		return a.settle(n, chosen)
	}
	earlier, err := withFacts(n.accepted.Facts)
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(file string) bool {
		return slices.ContainsFunc(earlier, func(c compiler.Choice) bool { return c.File == file && c.Encrypted })
	})
	if len(files) > 0 {
		return a.hold(n, r, changedFacts(n.accepted.Facts, r, files), files)
	}
	return a.settle(n, chosen)
}

// withAccepted returns a host's facts, with some of them as they were accepted.
func (n *node) withAccepted(r report, names []string) json.RawMessage {
	values := map[string]any{}
	for _, name := range names {
		values[name], _ = n.acceptedFact(segments(name))
	}
	return r.with(values).text
}

// lostFiles returns the files that some changed facts used to choose, and those changes.
func lostFiles(earlier []compiler.Choice, missed map[string]string) (changes, files []string) {
	for _, c := range earlier {
		for _, fact := range c.Facts {
			if change := missed[strings.Join(fact, ".")]; change != "" && c.File != "" {
				changes, files = append(changes, change), append(files, c.File)
			}
		}
	}
	return changes, files
}

func unique(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

// checkFact refuses a fact that may not choose a file, and says how one that may has changed.
func (a *Action) checkFact(n *node, r report, c compiler.Choice, fact []string) (change string, _ error) {
	name := strings.Join(fact, ".")
	if given, isGiven := n.facts[fact[0]]; isGiven {
		if c.Encrypted && !reflect.DeepEqual(dig(plainValue(given), fact[1:]), dig(plainValue(n.trusted[fact[0]]), fact[1:])) {
			return "", fmt.Errorf("its fact %s follows from its server's metadata or tags, and would give it the encrypted values of %s; "+
				"set it in the inventory's files, or set secrets.trust_cloud_groups", name, c.File)
		}
		return "", nil
	}
	value := dig(r.values, fact)
	_, trusted := n.trustedFact(fact)
	own, isName := fromCertname(name, n.certname)
	switch {
	case leadsAnywhere(value) && c.File != "", c.Encrypted && leavesItsLevel(value):
		return "", leadsAnywhereError("its fact "+name, c.File)
	case isName && value == own && !trusted:
		return "", nil
	case trusted, slices.Contains(nameFacts, name) && !c.Encrypted:
		return n.changeOf(fact, r), nil
	case c.Encrypted:
		return "", untrustedFact(name, c.File)
	}
	return "", a.checkValue(n, c.File, "its fact "+name, value)
}

// checkValue refuses a value that the host may have made up, if it has led Hiera to a file that may belong to
// another host.
func (a *Action) checkValue(n *node, file, holder string, value any) error {
	switch {
	case file == "":
	case leadsAnywhere(value):
		return leadsAnywhereError(holder, file)
	case a.namesAnother(n, value) && a.isAnothers(n, file):
		return fmt.Errorf("%s leads to %s, which by the inventory is another host's; correct it on the host", holder, file)
	}
	return nil
}

func leadsAnywhere(value any) bool {
	return slices.ContainsFunc(listOf(value), func(item any) bool {
		text, _ := item.(string)
		return strings.ContainsAny(text, "*?[{") || strings.Contains(text, "..") || strings.HasPrefix(text, "/")
	})
}

func leadsAnywhereError(holder, file string) error {
	return fmt.Errorf("%s holds a slash, two dots or a wildcard, and leads to %s, which may be another host's; correct it on the host", holder, file)
}

func untrustedFact(name, file string) error {
	remedy := fmt.Sprintf("add %s to puppet.trusted_facts in bridge.yaml, or set it in the play's facts or by the ENC", name)
	if _, isName := fromCertname(name, ""); isName {
		remedy = "it is not as in the inventory, so use %{trusted.certname}, or " + remedy
	}
	return fmt.Errorf("the fact %s, which a host could forge, chooses the encrypted values of %s; %s", name, file, remedy)
}

// namesAnother reports whether a value ends in the name of another host.
func (a *Action) namesAnother(n *node, value any) bool {
	return slices.ContainsFunc(listOf(value), func(item any) bool {
		text := strings.ToLower(fmt.Sprint(item))
		name, _, _ := strings.Cut(text[strings.LastIndex(text, "/")+1:], ".")
		return a.fleetNames()[name] && !strings.HasPrefix(n.certname+".", name+".")
	})
}

// isAnothers reports whether a file of the bastion is private to other hosts, so that this one would not have
// been sent it.
func (a *Action) isAnothers(n *node, file string) bool {
	name, inTree := n.env.inTree(a.gen.Moved(file))
	if !inTree {
		return false
	}
	p, err := n.env.privacy()
	if err != nil {
		return false
	}
	d, err := p.divide(n.given, a.fleetScopes)
	return err == nil && d.private[n.env.snapshot.Follow(name).Path] && p.untracked[name] == "" && !slices.Contains(p.reached(n.given, a.fleetScopes), name)
}

// changedFacts says how a host's facts differ from the accepted ones. Many always do, such as its
// uptime, so those come first whose new values show in the names of some files.
func changedFacts(accepted json.RawMessage, r report, files []string) []string {
	var was any
	_ = json.Unmarshal(accepted, &was)
	var likely, others []string
	var compare func(name string, was, now any)
	compare = func(name string, was, now any) {
		before, wasMap := was.(map[string]any)
		after, isMap := now.(map[string]any)
		if wasMap && isMap {
			for _, key := range unique(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))) {
				compare(strings.TrimPrefix(name+"."+key, "."), before[key], after[key])
			}
			return
		}
		text, _ := now.(string)
		switch change := facts.DescribeChange(name, was, now); {
		case change == "":
		case len(text) > 1 && strings.Contains(strings.Join(files, "\n"), text):
			likely = append(likely, change)
		case !restless.MatchString(name):
			others = append(others, change)
		}
	}
	compare("", was, r.values)
	return append(likely, others...)
}
