package host

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"bridge/internal/action/salt/pydata"
	"bridge/runner"
)

// contentKeys are those under which states report the contents of files.
var contentKeys = []string{"diff", "before", "after"}

// writeLog writes a line for each state. Under one that changed or failed, it adds the
// comment and the changes. Values are not quoted or escaped, so that the log's mask
// recognizes any secret in them.
func writeLog(w io.Writer, states []state, diff bool) {
	var log strings.Builder
	for _, s := range states {
		fmt.Fprintf(&log, "%-12s %s in %s\n", s.status, s.name, s.SLS)
		if s.status != runner.Unchanged {
			writeValue(&log, "    ", "name", s.target, diff)
			writeValue(&log, "    ", "comment", s.Comment, diff)
			changes, _ := s.Changes.(map[string]any)
			writeChanges(&log, "    ", changes, diff)
		}
	}
	_, _ = io.WriteString(w, log.String())
}

func writeChanges(log *strings.Builder, indent string, changes map[string]any, diff bool) {
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		value := changes[key]
		if !diff && slices.Contains(contentKeys, key) {
			value = "(shown with --diff)"
		}
		writeValue(log, indent, key, value, diff)
	}
}

func writeValue(log *strings.Builder, indent, key string, value any, diff bool) {
	switch v := value.(type) {
	case map[string]any:
		fmt.Fprintf(log, "%s%s:\n", indent, key)
		writeChanges(log, indent+"  ", v, diff)
	case []any:
		for _, item := range v {
			writeValue(log, indent, key, item, diff)
		}
	default:
		if lines := strings.TrimRight(pydata.Text(v), "\n"); strings.Contains(lines, "\n") {
			fmt.Fprintf(log, "%s%s:\n%[1]s  %[3]s\n", indent, key, strings.ReplaceAll(lines, "\n", "\n  "+indent))
		} else if lines != "" {
			fmt.Fprintf(log, "%s%s: %s\n", indent, key, lines)
		}
	}
}
