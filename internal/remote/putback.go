package remote

import (
	"slices"
	"strings"
)

// maxPutBack is the most things that a host may name.
const maxPutBack = 1000

// PutBack is what a host has put back of the way in, or would put back.
type PutBack struct {
	Things []string
	Failed []string // each thing that could not be put back, and why
	parts  map[string]bool
}

// add reads a line of guard.sh.
func (p *PutBack) add(line string) {
	part, what, _ := strings.Cut(line, " ")
	if p.parts == nil {
		p.parts = map[string]bool{}
	}
	p.parts[part] = true
	list := &p.Things
	if part == "failed" {
		list = &p.Failed
	}
	if what != "" && len(*list) < maxPutBack && !slices.Contains(*list, what) {
		*list = append(*list, what)
	}
}

func (p *PutBack) merge(other PutBack) {
	for part := range other.parts {
		p.add(part)
	}
	for _, what := range other.Things {
		p.add(" " + what)
	}
	for _, what := range other.Failed {
		p.add("failed " + what)
	}
}

func (p PutBack) any() bool { return len(p.Things)+len(p.Failed) > 0 }

// HasFilter reports whether the packet filter is among the things. Nothing else can cut an open connection.
func (p PutBack) HasFilter() bool { return p.parts["filter"] }

// explains reports whether some of the things can have caused an obstacle.
func (p PutBack) explains(o obstacle) bool {
	return p.HasFilter() || p.parts["failed"] || o == closedPort && (p.parts["sshd"] || p.parts["config"]) || o == turnedAway && p.any()
}

// hear reads the lines of guard.sh up to a message.
func (sh *shell) hear(want string) (said PutBack, _ error) {
	var text reportBuffer
	if verb, _, err := sh.next(&text); err != nil {
		return said, err
	} else if verb != want {
		return said, unexpected(verb)
	}
	lines := strings.SplitN(strings.TrimSpace(string(text.data)), "\n", 2*maxPutBack)
	for _, line := range lines {
		said.add(line)
	}
	return said, nil
}
