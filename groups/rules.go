package groups

import (
	"strings"

	"bridge/internal/textfile"
)

// ApplyRules reads a groups.txt, whose lines hold a group and a pattern, and
// fills those groups. Its lines cannot see each other's groups.
func (g *Graph) ApplyRules(file string, text []byte) error {
	var additions [][]string
	for pos, line := range textfile.Lines(file, text) {
		fields := strings.Fields(line)
		if line == "" || line[0] == '#' {
			continue
		}
		p, err := ParsePattern(strings.Join(fields[1:], " "))
		if err != nil {
			return pos.Errorf("%w", err)
		}
		hosts, _, err := g.Select(p)
		if err != nil {
			return pos.Errorf("%w", err)
		}
		additions = append(additions, append(fields[:1], hosts...))
	}
	for _, names := range additions {
		g.AddGroup(names[0])
		for _, host := range names[1:] {
			g.AddHost(host, names[0])
		}
	}
	return nil
}
