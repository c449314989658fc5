package host

import (
	"encoding/json"
	"testing"

	"bridge/runner"
)

func TestEachShapeOfChangesBecomesADiff(t *testing.T) {
	for result, want := range map[string]string{
		`{"changes": {"nginx": {"old": "1.22", "new": "1.24"}, "curl": {"old": "", "new": "8"}}}`:               "+curl: 8\n-nginx: 1.22\n+nginx: 1.24\n",
		`{"changes": {"old": {"a": 1, "b": [1]}, "new": {"a": 1, "b": [1, 2]}}}`:                                "-b: [1]\n+b: [1,2]\n",
		`{"__values__": {"mode": {"old": "0644", "new": "0600"}, "diff": "--- \n+++ \n@@ -1 +1 @@\n-a\n+b\n"}}`: "-mode: 0644\n+mode: 0600\n@@ -1 +1 @@\n-a\n+b\n",
		`{"changes": {"/etc/d/a": {"diff": "New file", "mode": "0600"}}}`:                                       " /etc/d/a: New file\n+/etc/d/a mode: 0600\n",
		`{"changes": {"password": {"old": "made on the host", "new": "another"}}}`:                              "-password: ********\n+password: ********\n",
		`{"changes": {"retcode": 0, "stdout": "noise"}, "comment": "Command \"ls\" run"}`:                       " Command \"ls\" run\n",
		`{"changes": "not a mapping", "comment": "Service is set to start"}`:                                    " Service is set to start\n",
	} {
		s := state{status: runner.Changed}
		if err := json.Unmarshal([]byte(result), &s); err != nil {
			t.Fatal(err)
		}
		if got := s.diff(); got != want {
			t.Errorf("%s\ngives\n%swant\n%s", result, got, want)
		}
	}
}
