package report

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bridge/internal/record"
	"bridge/runner"
)

// A screen keeps what a terminal would show of a Console's output.
type screen struct{ text string }

func (s *screen) Write(p []byte) (int, error) {
	for i, part := range strings.Split(string(p), ClearLine) {
		if i > 0 {
			s.text = s.text[:strings.LastIndex(s.text, "\n")+1]
		}
		s.text += strings.NewReplacer("\x1b[?7l", "", "\x1b[?7h", "", "\r", "").Replace(part)
	}
	return len(p), nil
}

func TestProgressLeavesOtherLinesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s screen
		c := NewConsole(&s, Style{}, true)
		afterASecond := func(want, warning string) {
			t.Helper()
			time.Sleep(1100 * time.Millisecond)
			c.mu.Lock()
			defer c.mu.Unlock()
			if s.text != want {
				t.Errorf("got:\n%s\nwant:\n%s", s.text, want)
			}
			_, _ = s.Write([]byte(warning))
		}
		c.PlayStarted("site.yaml", "all", 2)
		c.HostStarted("a")
		c.HostStarted("b")
		above := "site.yaml: all (2 hosts)\n"
		afterASecond(above+"  [                    ] 0/2  1s  running a and 1 more", ClearLine+"warning\n")
		c.HostEnded(record.Host{Host: "a", Result: runner.Result{Status: runner.Failed}})
		above += "warning\n  failed       a\n"
		afterASecond(above+"  [==========          ] 1/2  2s  1 not converged  running b", "")
		c.HostEnded(record.Host{Host: "b", Result: runner.Result{Status: runner.Changed}})
		afterASecond(above+"  changed      b\n", "")
	})
}
