package launch

import (
	"errors"
	"strings"
	"testing"

	"bridge/internal/record"
	"bridge/inventory"
	"bridge/runner"
)

func TestOnlyItsOwnFailureCostsANewServer(t *testing.T) {
	for entries, want := range map[string]string{
		"new changed":                        "launched",
		"new failed superseded, new changed": "launched",
		"new changed, new skipped":           "launched",
		"peer unreachable, new changed":      "kept",
		"peer unreachable, new blocked":      "deleted",
		"new changed, new failed":            "deleted",
		"new disabled":                       "deleted",
		"new skipped":                        "deleted",
		"localhost failed, new changed":      "deleted",
	} {
		run := &record.Run{}
		for entry := range strings.SplitSeq(entries, ", ") {
			words := strings.Fields(entry)
			run.Hosts = append(run.Hosts, record.Host{Host: words[0], Result: runner.Result{Status: runner.Status(words[1])}, Superseded: len(words) > 2})
		}
		err := (&node{host: &inventory.Host{ID: "new"}}).verdict(run)
		got := "deleted"
		if err == nil {
			got = "launched"
		} else if errors.As(err, new(keptError)) {
			got = "kept"
		}
		if got != want {
			t.Errorf("%s: the server is %s (%v), want %s", entries, got, err, want)
		}
	}
}
