package report

import (
	"testing"

	"bridge/internal/record"
)

func TestAChangeNamesItsCommitOnce(t *testing.T) {
	const revision, rest = "ff543ef405/0a1b2c3d", "0123456789abcdef0123456789abcd"
	for ref, want := range map[string]string{
		"":                  revision,
		"ff543ef405" + rest: revision,
		"aa543ef405" + rest: revision + " at aa543ef405",
		"ff":                revision + " at ff",
	} {
		if got := revisionOf(record.Change{Revision: revision, Ref: ref}); got != want {
			t.Errorf("the ref %q gives %q, want %q", ref, got, want)
		}
	}
}
