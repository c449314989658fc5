package inventory

import (
	"fmt"
	"slices"
	"strings"

	"bridge/groups"
	"bridge/internal/textfile"
)

// Disabled returns why a host must not be touched, or "" if it may be. It
// reads the emergency file on every call. After an error no host may be touched.
func (inv *Inventory) Disabled(h *Host) (reason string, err error) {
	if inv.opts.Emergency != "" {
		text, err := textfile.Read(inv.opts.Emergency)
		if err != nil {
			return "", fmt.Errorf("cannot read the emergency file: %w; restore it, empty if no host is disabled", err)
		}
		for pos, line := range textfile.Lines(inv.opts.Emergency, text) {
			line, _, _ = strings.Cut(strings.ToLower(line), "#")
			if line == "" || line[0] == '[' {
				continue
			}
			p, err := groups.ParsePattern(line)
			if err != nil {
				return "", pos.Errorf("%w", err)
			}
			ids, _, err := inv.graph.Select(p)
			if err != nil {
				return "", pos.Errorf("%w", err)
			}
			if slices.Contains(ids, h.ID) || strings.TrimSpace(line) == h.ID {
				return "in the emergency file, " + pos.String(), nil
			}
		}
	}
	for _, group := range []string{"disabled", "emergency"} {
		if slices.Contains(h.Groups, group) {
			return "in group " + group, nil
		}
	}
	return "", nil
}
