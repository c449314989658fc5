package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"bridge/runner"
)

// Since adds to a result the resources that differ from those of an older outline.
func (o *Outline) Since(old *Outline, result *runner.Result) {
	sameResources := true
	keys := keysOf(old.Resources, o.Resources)
	name := func(key string) string { return cmp.Or(o.Resources[key].Name, old.Resources[key].Name) }
	slices.SortStableFunc(keys, func(a, b string) int { return strings.Compare(name(a), name(b)) })
	for _, key := range keys {
		was, existed := old.Resources[key]
		now, exists := o.Resources[key]
		change := runner.Resource{Name: name(key), Status: runner.WouldChange, Message: "changed", Diff: now.Values.since(was.Values)}
		switch {
		case existed && exists:
		case strings.HasPrefix(change.Name, "Class["), strings.HasPrefix(change.Name, "Node["):
			continue // its resources are named
		case exists:
			change.Message, sameResources = "added", false
		default:
			change.Message, change.Diff, sameResources = "removed", "", false
		}
		if change.Diff != "" || change.Message != "changed" {
			result.Add(change)
		}
	}
	if sameResources && o.Order != old.Order {
		result.Warn("its resources would be in another order, or in other classes")
	}
}

func keysOf[V any](a, b map[string]V) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

// since returns the lines that show how a resource differs. was is nil if it is new.
func (e values) since(was values) string {
	var lines strings.Builder
	for _, name := range keysOf(was, e) {
		before, after := was[name], e[name]
		withheld := cmp.Or(after.Withheld, before.Withheld)
		switch {
		case before.Sum == after.Sum:
		case withheld != "":
			fmt.Fprintf(&lines, " %s: %s (%s)\n", name, whatBecame(before, after), withheld)
		case before.Sum != "" && after.Sum != "" && before.Text == after.Text:
			fmt.Fprintf(&lines, " %s: changed (%s)\n", name, secret)
		case (before.IsFile || after.IsFile) && before.Text != after.Text:
			fmt.Fprintf(&lines, " %s:\n%s", name, hunks(before.Text, after.Text))
		case before.Sum != "" && after.Sum != "" && len(before.Text+after.Text) > 2*longLine:
			fmt.Fprintf(&lines, " %s:\n%s", name, hunks(itemByItem(before.Text), itemByItem(after.Text)))
		default:
			lines.WriteString(before.line("-", name) + after.line("+", name))
		}
	}
	return lines.String()
}

// longLine is the length beyond which two lists or hashes are hard to compare by eye.
const longLine = 100

// hunks returns the diff of two texts, without the three lines that only name the two sides.
func hunks(before, after string) string {
	if lines := strings.SplitAfterN(string(diff.Diff("", []byte(before), "", []byte(after))), "\n", 4); len(lines) == 4 {
		return lines[3]
	}
	return ""
}

// itemByItem gives each item of some JSON a line.
func itemByItem(text string) string {
	var lines bytes.Buffer
	if json.Indent(&lines, []byte(text), "", "  ") != nil { // the mask has replaced a number
		return text + "\n"
	}
	return lines.String() + "\n"
}

func (v value) line(sign, name string) string {
	if v.Sum == "" {
		return ""
	}
	return sign + name + ": " + cmp.Or(v.Text, `""`) + "\n"
}

func whatBecame(before, after value) string {
	switch "" {
	case before.Sum:
		return "added"
	case after.Sum:
		return "removed"
	}
	return "changed"
}
