package record

import (
	"testing"

	"bridge/runner"
)

func TestErrorsAreAlike(t *testing.T) {
	for _, c := range []struct {
		status runner.Status
		a, b   string // as hosts a and b.example.org gave it
		alike  bool
	}{
		{runner.Failed, "no node a.", "no node b.example.org.", true},
		{runner.Failed, "a bad package", "a bad package", true},
		{runner.Failed, "exit status 1", "exit status 2", false},
		{runner.Failed, "cannot reach 10.0.0.1", "cannot reach 10.0.0.2", false},
		{runner.Failed, "in /etc/x20261226-62-19r393t.lock", "in /etc/x20261226-710-9aqxki.lock", true},
		{runner.Failed, "in /etc/x20261226-62-19r393t.lock", "in /etc/y20261226-710-9aqxki.lock", false},
		{runner.Failed, "cannot read /tmp/__salt.tmp.k2_x9abc.sls", "cannot read /tmp/__salt.tmp.0qwe81mz.sls", true},
		{runner.Busy, "run R has held it since 2026-12-26T07:38:04Z", "run R has held it since 2026-12-26T07:38:05Z", true},
		{runner.Busy, "run R has held it since 2026-12-26T07:38:04Z", "run S has held it since 2026-12-26T07:38:04Z", false},
		{runner.Unreachable, "dial tcp 10.0.0.1:22: refused", "dial tcp [2001:db8::2]:2222: refused", true},
		{runner.Unreachable, "dial tcp 10.0.0.1:22: refused", "dial tcp 10.0.0.2:22: timeout", false},
		{runner.Unreachable, "key SHA256:x+y/z; bridge keyscan a", "key SHA256:abc; bridge keyscan b.example.org", true},
	} {
		var g Grouper
		g.AddError("a", c.status, c.a)
		g.AddError("a", c.status, c.a) // in a second play
		g.AddError("b.example.org", c.status, c.b)
		first := g.Groups()[0]
		if alike := len(first.Hosts) == 2; alike != c.alike || first.Reason != c.a || first.Varies != (alike && c.a != c.b) {
			t.Errorf("%q and %q: %+v", c.a, c.b, g.Groups())
		}
	}
}
