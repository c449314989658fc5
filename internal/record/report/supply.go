package report

import (
	"fmt"
	"io"

	"bridge/internal/record"
	"bridge/internal/text/plain"
)

// Supply prints where a ref comes from, and which of its changes have no effect. done is
// what is done with the rest, such as "planned".
func Supply(w io.Writer, s record.Supply, done string) {
	for _, line := range supplyLines(s, plain.Line) {
		fmt.Fprintln(w, line)
	}
	if len(s.Withheld) > 0 {
		fmt.Fprintf(w, "not %s, since %s: %s\n", done, staysLive, plain.Line(plain.Some(s.Withheld)))
	}
}

const staysLive = "bridge.yaml, playbooks, the inventory and the secrets folder stay live"

func supplyOf(w io.Writer, run *record.Run) {
	Supply(w, run.Supply, map[bool]string{true: "planned", false: "applied"}[run.Noop])
}

func supplyLines(s record.Supply, quote func(string) string) (lines []string) {
	for _, from := range s.From {
		line := fmt.Sprintf("the ref is %.10s in %s", from.Commit, quote(from.Repository))
		if from.MergedWith != "" {
			line += fmt.Sprintf(", merged with its live commit %.10s", from.MergedWith)
		}
		lines = append(lines, line)
	}
	for _, repository := range s.Lacking {
		lines = append(lines, quote(repository)+" does not have the ref, and stays as it is")
	}
	return lines
}
