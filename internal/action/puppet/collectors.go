package puppet

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/internal/config"
	"bridge/internal/plain"
	"bridge/internal/site"
)

var collector = newPattern(`([A-Z]\w*(?:::[A-Z]\w*)*)\s*<<\|`, "<<|")

// collectors holds where the code collects each type, by the type in lower case.
type collectors map[string][]string

// add notes the collectors in some code.
func (c collectors) add(code snippet) {
	for pos, word := range collector.find(code) {
		name := strings.ToLower(word)
		if !slices.Contains(c[name], pos.String()) {
			c[name] = append(c[name], pos.String())
		}
	}
}

// describe returns a line for each type, and warns of the types that puppet.exports
// does not mention. It leaves out the lines that an earlier play has returned.
func (c collectors) describe(g *site.Generation) []string {
	returned, _ := site.Part(g, "puppet collectors", func() (map[string]bool, error) { return map[string]bool{}, nil })
	_, allIgnored := g.Puppet.Exports[config.AnyType]
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(c)) {
		grant, listed := g.Puppet.Exports[name]
		state := fmt.Sprintf("from %s to %s", grant.From, grant.To)
		if grant.Ignore || allIgnored {
			state = "ignored"
		} else if !listed {
			state = "not granted"
			g.Warn(fmt.Sprintf("%s collects exported %s resources, and a host that evaluates it fails; add %[2]s: {from: all, to: all} under puppet.exports, or %[2]s: ignore",
				c[name][0], typeName(name)))
		}
		line := fmt.Sprintf("collects %s (%s): %s", typeName(name), state, plain.Some(c[name]))
		if !returned[line] {
			returned[line] = true
			lines = append(lines, line)
		}
	}
	return lines
}
