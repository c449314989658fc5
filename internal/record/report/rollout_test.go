package report

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"bridge/internal/record"
)

func TestTheRecapOfARollback(t *testing.T) {
	run, err := record.Load("../testdata/rollout")
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	recapRollout(&got, run, Style{})
	const want = `pin ended on 1 host: a
  the pin to v1 ended
rolled back e00c61186d, on which the gate of site.yaml: web closed
  pinned to bd61b5eae5 until the live checkout has a newer commit: a, d
  b: already pinned to v2, and left so
  converged on the old code: d
  not restored: a
  old code does not remove what the new code added
  File[/etc/extra] was changed by the new code and not by the old, on 2 hosts: a, d
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestAPauseCountsDownOnlyOnATerminal(t *testing.T) {
	for _, terminal := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			c := NewConsole(&out, Style{}, terminal)
			c.PlayStarted("site.yaml", "web", 1)
			c.PauseStarted(record.Pause{Seconds: 300, Hosts: []string{"a"}})
			time.Sleep(time.Minute + time.Second)
			c.PauseEnded(record.Pause{})
			c.HostEnded(record.Host{})
			if strings.Contains(out.String(), "paused, 4m0s left") != terminal || !strings.Contains(out.String(), "pausing for 5m0s, until 00:05:00 UTC") {
				t.Errorf("on a terminal: %v\n%q", terminal, out.String())
			}
		})
	}
}
