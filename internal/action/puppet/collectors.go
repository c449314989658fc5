package puppet

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/record/facts"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/internal/text/plain"
	"bridge/internal/text/textfile"
)

var (
	// collector also matches whole comments, so that a collector inside a comment is passed over.
	collector  = regexp.MustCompile(`(?m)^\s*#.*|([A-Z]\w*(?:::[A-Z]\w*)*)\s*<<\|`)
	queryCall  = regexp.MustCompile(`(?m)^\s*#.*|\b(puppetdb_query|query_puppetdb)\b`)
	testFolder = regexp.MustCompile(`/(spec|examples|tests)/`)
)

// collectors holds where the code may collect each type, by the type in lower case, and under
// facts.CatalogData where it may make a query. It only tells bridge whom to ask first: a
// compile finds out what a host does collect.
type collectors map[string][]string

func (e *environment) findCollectors() collectors {
	found := collectors{}
	for _, source := range e.Sources() {
		walkFiles(e.tree, source.As, 0, func(name string) {
			if !slices.Contains([]string{".pp", ".epp", ".erb", ".rb"}, path.Ext(name)) || testFolder.MatchString(name) {
				return
			}
			text, _ := fs.ReadFile(e.tree, name)
			note := func(pattern *regexp.Regexp, kind string) {
				for _, m := range pattern.FindAllSubmatchIndex(text, -1) {
					if m[2] >= 0 {
						kind, at := cmp.Or(kind, strings.ToLower(string(text[m[2]:m[3]]))), textfile.Pos{File: e.onBastion(name), Line: 1 + bytes.Count(text[:m[2]], []byte("\n"))}
						found[kind] = append(found[kind], at.String())
					}
				}
			}
			if path.Ext(name) == ".pp" && bytes.Contains(text, []byte("<<|")) {
				note(collector, "")
			}
			if bytes.Contains(text, []byte("puppetdb")) {
				note(queryCall, facts.CatalogData)
			}
		})
	}
	return found
}

// describe returns a line for each type.
func (c collectors) describe(g *site.Generation, p place) (lines []string) {
	_, allIgnored := g.Puppet.Exports[config.AnyType]
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if name == facts.CatalogData {
			lines = append(lines, describeQueries(g, p, c[name]))
			continue
		}
		grant, listed := g.Puppet.Exports[name]
		state := fmt.Sprintf("from %s to %s", grant.From, grant.To)
		switch {
		case grant.Ignore || allIgnored:
			state = "ignored"
		case !p.onBastion:
			state = "refused"
			g.Warn(fmt.Sprintf("%s collects exported %s resources, and a host that evaluates it fails; set puppet.compile: bastion in bridge.yaml, or write %[2]s: ignore under puppet.exports",
				c[name][0], typeName(name)))
		case !listed:
			state = "from all to all"
		}
		lines = append(lines, fmt.Sprintf("collects %s (%s): %s", typeName(name), state, plain.Some(c[name])))
	}
	return lines
}

func describeQueries(g *site.Generation, p place, places []string) string {
	if p.onBastion {
		return "queries the stored catalogs: " + plain.Some(places)
	}
	g.Warn(places[0] + " calls puppetdb_query, and a host that evaluates it fails; set puppet.compile: bastion in bridge.yaml")
	return "queries the stored catalogs (refused): " + plain.Some(places)
}
