//go:build lab && soak

package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"bridge/runner"
)

var lockOutRounds = flag.Int("lockouts", 10, "the rounds of the soak of lock-outs, each with twelve hosts")

// TestSoakOfLockOuts gives each host a turn that shuts bridge out or a harmless one, and
// kills or interrupts some runs at a random moment. No host may stay shut, and a harmless
// change may be undone only if its run was killed, which the next contact must then say.
func TestSoakOfLockOuts(t *testing.T) {
	all := maps.Clone(lockOuts)
	maps.Copy(all, harmless)
	// With no bastion to say so, a host cannot tell these from any other ban.
	delete(all, "banned-network")
	delete(all, "ban-and-key")
	random := rand.New(rand.NewPCG(*soakSeed, 24))
	for round := range *lockOutRounds {
		turns, kinds, faults, moments := map[string]wayInTurn{}, map[string]string{}, map[string]string{}, map[string]time.Duration{}
		for i := range 12 {
			name := fmt.Sprint("h", i)
			kinds[name] = pick(random, slices.Sorted(maps.Keys([]map[string]wayInTurn{lockOuts, harmless}[i%2])))
			if _, usable := all[kinds[name]]; !usable {
				kinds[name] = "keys"
			}
			turn := all[kinds[name]]
			turn.script = "touch /tmp/started; sleep 0.3; " + turn.script
			turns[name], faults[name], moments[name] = turn, pick(random, []string{"none", "kill", "interrupt", "cut"}), time.Duration(random.IntN(900))*time.Millisecond
		}
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			s, done := newWayInSite(t, turns), make(chan struct{}, len(turns))
			for name := range turns {
				go func() {
					defer func() { done <- struct{}{} }()
					s.strike(name, kinds[name], faults[name], moments[name])
				}()
			}
			for range turns {
				<-done
			}
		})
	}
}

func (s *site) strike(host, kind, fault string, moment time.Duration) {
	before, kick := s.on(host, wayIn+"; true"), s.start("kick", host, "--json")
	s.awaitFile(host, "/tmp/started")
	time.Sleep(moment)
	switch fault {
	case "kill":
		_ = kick.Process.Kill()
	case "interrupt":
		_ = kick.Process.Signal(syscall.SIGTERM)
	case "cut":
		_ = s.Host(host).Command("pkill -KILL -f '^sshd: [a-z]'").Run() // there may be no connection just now
	}
	_ = kick.Wait()
	s.await("the timer of "+host, func() bool { return s.timers(host) == 0 })
	about := fmt.Sprintf("%s, with %s at %s", kind, fault, moment)
	turn, good := harmless[kind]
	if strings.Contains(turn.script, rateLimit) {
		time.Sleep(9 * time.Second)
	}
	contact := s.start("exec", host, "--", "true")
	if contact.Wait() != nil {
		s.t.Errorf("%s: the host stays shut: %s\n%s", about, contact.output(), kick.stderr.String())
		return
	}
	killed := !kick.ProcessState.Exited() || kick.stdout.String() == ""
	switch told := strings.Contains(contact.output(), "put back"); {
	case good && (!killed || !told):
		if s.Host(host).Command(turn.stays).Run() != nil || !killed && kick.record().Hosts[0].Status != runner.Changed {
			s.t.Errorf("%s: a good change is undone, or its host failed: %s", about, kick.stderr.String())
		}
	case good:
	case killed:
		if !told {
			s.t.Errorf("%s: the next contact does not say what was put back", about)
		}
	default:
		s.checkRestored(host, lockOuts[kind], kick.record().Hosts[0], before)
	}
	s.t.Log(about)
}
