// Package suggest finds the name that someone probably meant.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known name closest to name, or "" if none is close.
func Nearest(name string, known []string) string {
	best, least := "", max(min(2, len(name)-1), len(name)/3)+1
	for _, k := range known {
		// The name may be a short name or a file's stem. The reverse is not tried, because
		// suggesting the group web for web01 would be dangerous.
		if strings.HasPrefix(k, name+".") {
			return k
		}
		d := len(k) - len(name)
		if d >= least || -d >= least {
			continue
		}
		if d := distance(strings.ToLower(name), strings.ToLower(k)); d < least {
			best, least = k, d
		}
	}
	return best
}

// distance counts edits. Two swapped letters count as one edit, since that is a common typo.
func distance(a, b string) int {
	d := levenshtein.ComputeDistance(a, b)
	if d == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b)))) {
		return 1
	}
	return d
}

// Or returns `did you mean "x"?` if a known name is close, and otherwise fallback.
func Or(name string, known []string, fallback string) string {
	if near := Nearest(name, known); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return fallback
}

// OneOf is Or with the list of known names as the fallback.
func OneOf(name string, known []string) string {
	return Or(name, known, "use one of "+strings.Join(known, ", "))
}
