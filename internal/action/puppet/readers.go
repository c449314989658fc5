package puppet

import (
	"fmt"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/record/facts"
	"bridge/internal/site"
	"bridge/internal/text/plain"
)

// WarnOfReaders implements action.Sharer. A plan that compiles follows exports and queries itself.
func (Engine) WarnOfReaders(g *site.Generation, reach action.Reach) {
	if !reach.ListOnly {
		return
	}
	hosts, kinds := reach.Readers(g, facts.Puppet)
	var ways []string
	if types := slices.DeleteFunc(slices.Clone(kinds), func(kind string) bool { return kind == facts.CatalogData }); len(types) > 0 {
		ways = append(ways, "exported resources ("+plain.Some(types)+")")
	}
	if slices.Contains(kinds, facts.CatalogData) {
		ways = append(ways, "puppetdb_query")
	}
	if len(hosts) > 0 {
		g.Warn(fmt.Sprintf("the change may also reach %s through %s; plan without --list to find out", plain.Some(hosts), strings.Join(ways, " or ")))
	}
}
