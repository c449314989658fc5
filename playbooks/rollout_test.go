package playbooks_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestAPauseOrARollbackThatCouldNeverHappenIsRefused(t *testing.T) {
	for keys, want := range map[string]string{
		"puppet: {}, serial: 1, pause: 5m, max_fail_percentage: 0, rollback: true": "<nil>",
		"roles: [puppet], rollback: true":                                          "<nil>",
		"puppet: {}, pause: 5m":                                                    "p.yaml:1: a pause comes between batches",
		"puppet: {}, serial: 1, pause: 5":                                          "p.yaml:1:",
		"puppet: {}, serial: 1, pause: -5m":                                        "p.yaml:1:",
		"puppet: {}, rollback: true":                                               "add max_fail_percentage",
		"run: 'true', max_fail_percentage: 0, rollback: true":                      "no other applies a commit",
	} {
		if _, err := load(t, "- {hosts: all, "+keys+"}"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}
