//go:build lab

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"bridge/inventory"
	"bridge/lab/cloud"
)

const westServers = "GET /west/v2.1/servers/detail"

// newRegionsSite lists the host e1 in the region east and w1 in west, and
// nowhere else. Its one play touches /ran.
func newRegionsSite(t *testing.T, ssh string) (*site, *cloud.Cloud) {
	s := newSite(t, "e1", "w1")
	c := cloud.Start("east", "west")
	t.Cleanup(c.Close)
	c.Add(cloud.Server{Name: "e1", Region: "east", Address: s.Host("e1").Address})
	c.Add(cloud.Server{Name: "w1", Region: "west", Address: s.Host("w1").Address})
	s.write("clouds.yaml", "clouds:\n"+c.Entry("lab"))
	s.play("- {hosts: all, run: touch /ran}", ssh)
	s.write("bridge.yaml", strings.Replace(s.read("bridge.yaml"), "sources: [hosts]", "openstack: {clouds_file: clouds.yaml, cache_ttl: 0s}", 1))
	return s, c
}

func TestCloudServersThatAreNotRunning(t *testing.T) {
	s, c := newRegionsSite(t, "")
	idle, err := s.Add("idle")
	must(t, err)
	c.Add(cloud.Server{Name: "off", Region: "west", Status: "SHUTOFF", Address: idle.Address})
	s.bridge(0, "run-all", "--json").statuses("e1 changed", "w1 changed", "off stopped")
	c.Add(cloud.Server{Name: "broken", Region: "west", Status: "ERROR", Address: idle.Address})
	c.Add(cloud.Server{Name: "nowhere", Region: "west"})
	s.bridge(2, "run-all", "--json").statuses("e1 changed", "w1 changed", "off stopped", "broken unreachable", "nowhere unreachable")
	if log := idle.Log(); strings.Contains(log, "Connection") || strings.Contains(log, "Accepted") {
		t.Errorf("a connection was tried:\n%s", log)
	}
}

func TestCloudRegionMissing(t *testing.T) {
	s, c := newRegionsSite(t, "")
	s.bridge(0, "expand-groups")
	before := s.read("generated-groups")
	contains(t, before, "w1")
	must(t, os.RemoveAll(s.path("state")))
	c.Break(westServers, cloud.LostRequest)

	contains(t, s.bridge(1, "expand-groups").output(), "region west is down")
	s.bridge(1, "run-all")
	equal(t, s.exists("e1", "/ran"), false)

	s.write("clouds.yaml", s.read("clouds.yaml")+"ansible: {fail_on_errors: false}\n")
	s.bridge(1, "expand-groups")
	run := s.bridge(2, "run-all", "--json")
	run.statuses("e1 changed")
	equal(t, run.record().Regions[1].State, inventory.RegionMissing)
	equal(t, s.read("generated-groups"), before)
}

func TestCloudStaleListingAcceptsNoNewKey(t *testing.T) {
	s, c := newRegionsSite(t, "  host_keys: accept-new")
	s.bridge(0, "expand-groups")
	c.Break(westServers, cloud.Forbidden)
	run := s.bridge(0, "run-all", "--json")
	run.statuses("e1 changed", "w1 changed")
	contains(t, run.stderr.String(), "region west is down", "s ago")
	equal(t, run.record().Regions[1].State, inventory.RegionStale)

	s.write("lab/known_hosts", "")
	s.bridge(2, "run-all", "--json").statuses("e1 changed", "w1 unreachable")
	c.Break(westServers, cloud.None)
	s.bridge(0, "run-all", "--json").statuses("e1 changed", "w1 changed")
	equal(t, holding(cloud.Password, s.path("state"), s.path("logs")), nil)
}

func TestCloudListedByAnotherUser(t *testing.T) {
	s, _ := newRegionsSite(t, "")
	s.bridge(0, "expand-groups")
	binary, err := os.ReadFile(os.Getenv("BRIDGE"))
	must(t, err)
	must(t, os.WriteFile(s.path("bridge"), binary, 0o755))
	must(t, os.Chmod(s.dir, 0o755))
	hosts := func() string {
		cmd := exec.CommandContext(t.Context(), s.path("bridge"), "--config", s.path("bridge.yaml"), "hosts")
		cmd.Dir, cmd.Env = s.dir, []string{"HOME=" + s.dir, "GORACE=atexit_sleep_ms=0"}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		out, err := cmd.CombinedOutput()
		must(t, err)
		return string(out)
	}
	equal(t, hosts(), "e1\nw1\n")

	s.bridge(0, "disable", "w1", "--reason", "test")
	equal(t, hosts(), "bridge: warning: disabled hosts that were renamed are not known: open "+s.path("state/machines/disabled.json")+": permission denied\ne1\n")
}
