//go:build lab && soak

package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"bridge/internal/action"
	"bridge/internal/action/puppet"
	"bridge/internal/deploy"
	"bridge/internal/record"
	sitepkg "bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/runner"
)

var soakRuns = flag.Int("runs", 200, "the length of the soak of faults")

// TestSoak strikes each run with one fault at a random moment. Each apply
// writes to a ledger on its host, against which bridge's claims are checked.
// Runs are in this process, so that a leaked goroutine shows.
func TestSoak(t *testing.T) {
	s := newSite(t, "a", "b", "c")
	s.scripted(`n=$(cat number); echo "start $n" >>/tmp/ledger; test "$(cat copy)" = "$n" || echo "mixture $n" >>/tmp/ledger
		sleep 0.1; test ! -e /tmp/fail; test ! -e /tmp/hang || sleep 600; echo "end $n" >>/tmp/ledger`)
	s.configure("  connect_timeout: 700ms\n  confirm_within: 10s\ntimeout: 1s\npuppet: {code: code}")
	cfg, err := config.Load(s.path("bridge.yaml"))
	must(t, err)
	books, err := sitepkg.ConfiguredPlaybooks(cfg)
	must(t, err)
	random, goroutines, counts := rand.New(rand.NewPCG(*soakSeed, 0)), runtime.NumGoroutine(), map[runner.Status]int{}

	for n := range *soakRuns {
		s.write("code/number", fmt.Sprint(n))
		s.write("code/copy", fmt.Sprint(n))
		victim, moment := s.Hosts()[random.IntN(3)], time.Duration(random.IntN(300))*time.Millisecond
		fault := []string{"cut", "reset", "drop", "reboot", "stop", "abort", "kill", "fail", "hang", "edit"}[random.IntN(10)]
		ctx, cancel := context.WithCancel(t.Context())
		stop, done := make(chan struct{}), make(chan *record.Run)
		var process *invocation
		switch fault {
		case "fail", "hang":
			s.on(victim.Name, "touch /tmp/"+fault)
		case "edit":
			s.on(victim.Name, "mkdir -p "+hostCode+"; echo exit >"+hostCode+"/extra; rm -rf "+hostCode+"/manifests")
		case "kill":
			process = s.start("run-all")
		}
		go func() {
			rec := &record.Run{}
			if process == nil {
				if ran, err := deploy.Run(ctx, cfg, deploy.Request{Kind: deploy.RunAll, Engines: action.Engines{"puppet": puppet.Engine{}}, Playbooks: books, Stop: stop, Warn: func(string) {}}); err == nil {
					rec = ran
				} else if fault != "stop" && fault != "abort" {
					t.Error(err)
				}
			}
			done <- rec
		}()
		time.Sleep(moment)
		switch fault {
		case "cut":
			_ = victim.Command(`pkill -KILL -P "$(cat /run/sshd.pid)"`).Run() // there may be no connection just now
		case "reset", "drop":
			s.firewall(victim.Name, map[string]string{"reset": "reject with tcp reset", "drop": "drop"}[fault])
			time.Sleep(moment * 6)
			s.firewall(victim.Name, "")
		case "reboot":
			victim.Stop()
			must(t, victim.Start())
		case "stop":
			close(stop)
		case "abort":
			close(stop)
			cancel()
		case "kill":
			_ = process.Process.Kill()
			_ = process.Wait()
		}
		rec := <-done
		cancel()

		for _, h := range s.Hosts() {
			s.on(h.Name, "mkdir -p /run/bridge; touch /tmp/ledger")
			s.idle(h.Name)
			s.on(h.Name, "rm -f /tmp/fail /tmp/hang")
		}
		for _, h := range rec.Hosts {
			counts[h.Status]++
			ledger := s.on(h.Host, fmt.Sprintf("grep ' %d$' /tmp/ledger | cut -d' ' -f1 | xargs", n))
			allowed := map[runner.Status]string{
				runner.Unchanged: "|start end|", runner.Failed: "|start|", runner.Timeout: "|start|",
				runner.Unknown: "||start|start end|", runner.Unreachable: "||", runner.Blocked: "||",
			}[h.Status]
			spared := fault == "edit" || h.Host != victim.Name && fault != "stop" && fault != "abort"
			if !strings.Contains(allowed, "|"+ledger+"|") || spared && h.Status != runner.Unchanged {
				t.Errorf("run %d, %s on %s at %s: %s is %s (%s), and its ledger has %q", n, fault, victim.Name, moment, h.Host, h.Status, h.Reason, ledger)
			}
		}
	}

	for _, h := range s.Hosts() {
		equal(t, s.on(h.Name, "sort /tmp/ledger | uniq -d; grep mixture /tmp/ledger || true"), "")
	}
	s.recovers("a", "b", "c")
	for i := 0; runtime.NumGoroutine() > goroutines; i++ {
		if time.Sleep(100 * time.Millisecond); i == 100 {
			var stacks strings.Builder
			must(t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
			t.Fatal("leaked goroutines:", stacks.String())
		}
	}
	t.Logf("seed %d, %d runs, outcomes %v", *soakSeed, *soakRuns, counts)
}
