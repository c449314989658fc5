package puppet

import (
	"fmt"
	"strings"
	"testing"

	"bridge/internal/remote"
)

// These are the outcomes that real Puppet is hard to provoke into; the lab has the rest.
func TestJudgeNeedsBothTheCodeAndTheReport(t *testing.T) {
	const root = "--- !ruby/object:Puppet::Transaction::Report\n"
	for _, test := range []struct {
		code                 int
		report, output, want string
	}{
		{0, root + "status: unchanged", "", "unchanged: "},
		{0, "", "", "failed: puppet exited 0 but wrote no report"},
		{2, root + "status: [", "", "failed: Puppet's report:"},
		{2, root + "status: failed", "Error: Failed to generate additional resources", "failed: Failed to generate"},
		{1, "", "Error: Facter: a fact is invalid\nError: Evaluation Error: no class x on node a", "failed: Evaluation Error: no class x"},
		{137, root + "status: unchanged", "Killed", "failed: puppet exited 137: Killed"},
		{0, root + "status: unchanged\nnoop_pending: true", "", "would-change: "},
		{4, root + "status: failed\nresource_statuses:\n  Service[x]: {failed_to_restart: true}", "", "failed: Service[x]: failed"},
	} {
		var said output
		_, _ = said.Write([]byte(test.output))
		result, _ := judge(remote.Exit{Code: test.code, Report: []byte(test.report)}, said)
		if got := fmt.Sprint(result.Status, ": ", result.Reason); !strings.HasPrefix(got, test.want) {
			t.Errorf("exit %d with %q: got %q, want %q", test.code, test.report, got, test.want)
		}
	}
}
