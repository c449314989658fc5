//go:build lab

package e2e

import (
	"strings"
	"testing"
)

func TestARestoredStateCatchesUp(t *testing.T) {
	s := newBranchesSite(t, "a")
	good := s.shell("git -C code rev-parse --short=10 HEAD")
	s.shell("cp -a state backup; git -C code merge -q trial")
	bad := s.shell("git -C code rev-parse --short=10 HEAD")
	s.bridge(0, "run-all", "--changed")
	s.shell("rm -r state; mv backup state; git -C code reset -q --hard " + good)

	contains(t, s.bridge(0, "status", "--json").output(), bad)
	equal(t, s.reached(), map[string]string{"a": "state_dir is older than the logs"})
	contains(t, s.bridge(0, "run-all", "--changed").output(), "is older than the logs")
	s.seen("main1 live")
	omits(t, s.bridge(0, "run-all", "--changed").output(), "older", "unchanged")
}

func TestALostPinRefusesTheRun(t *testing.T) {
	s := newBranchesSite(t, "a")
	s.shell("git -C code merge -q trial")
	s.bridge(0, "pin", "all", "--ref", "HEAD~1", "--reason", "trial1 is bad")
	s.shell("rm -r state")
	contains(t, s.bridge(1, "run-all").output(), "all was pinned to", "trial1 is bad", "copy "+s.path("logs/pins.json"))
	s.shell("mkdir -p state; cp logs/pins.json state")
	s.bridge(0, "run-all")
	s.seen("main1 live")
}

func TestALostRollbackRefusesTheRun(t *testing.T) {
	s := newRolloutSite(t, "max_fail_percentage: 0, rollback: true, check: '! grep -x bad /tmp/seen'", "a")
	s.commitVersion("bad")
	s.bridge(2, "run-all")
	s.shell("rm -r state")
	contains(t, s.bridge(1, "kick", "a").output(), "a was pinned to", "until the live checkout has a commit newer")
	contains(t, s.bridge(2, "status", "--check").output(), "a was pinned to")
	s.seen("good")
	s.bridge(0, "unpin", "a")
	s.commitVersion("fixed")
	s.bridge(0, "run-all")
	s.seen("fixed")
}

// This follows docs/backups.md.
func TestMovingToANewBastion(t *testing.T) {
	s := newBranchesSite(t, "a")
	s.bridge(0, "pin", "a", "--ref", "trial", "--reason", "test")
	s.bridge(0, "run-all")
	old := s.read("bridge.yaml")
	s.shell("mkdir new; tar -c --exclude=state/code --exclude=state/refs --exclude=state/salt-git state logs | tar -xp -C new")
	moved := strings.NewReplacer("state_dir: state", "state_dir: new/state", "log_dir: logs", "log_dir: new/logs").Replace(old)
	const warning = "another bastion had applied it last"

	s.write("bridge.yaml", moved)
	s.bridge(0, "check")
	contains(t, s.bridge(0, "run-all", "--noop").output(), warning)
	contains(t, s.bridge(0, "run-all").output(), warning, s.path("state"))
	s.seen("trial1 live")
	contains(t, s.bridge(1, "status", "--check").output(), warning)
	omits(t, s.bridge(0, "run-all").output(), warning)
	s.bridge(0, "status", "--check")

	s.write("bridge.yaml", old) // its timer was left on
	contains(t, s.bridge(0, "run-all").output(), warning, s.path("new/state"))
}
