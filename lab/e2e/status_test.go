//go:build lab

package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"bridge/internal/record"
	"bridge/lab/cloud"
	"bridge/runner"
)

func (s *site) overview() *record.Overview {
	s.t.Helper()
	var o record.Overview
	must(s.t, json.Unmarshal(s.bridge(0, "status", "--json").stdout.Bytes(), &o))
	return &o
}

func TestStatusAndMetrics(t *testing.T) {
	s := newSite(t, "a", "b")
	s.write("code/manifests/site.pp", "notify { 'always': }\n")
	s.write("apply.yaml", "- {hosts: a, puppet: {}}\n")
	s.write("command.yaml", "- {hosts: all, run: test ! -e /tmp/broken}\n")
	s.configure("puppet: {code: code}\nplaybooks: [apply.yaml, command.yaml]\nnotify: {prometheus: bridge.prom}")
	s.on("b", "touch /tmp/broken")

	first := s.bridge(2, "run-all", "--json").record()
	equal(t, first.Groups[1].Resource, "Notify[always]")
	before := s.overview()
	equal(t, before.Hosts[0].Revision, first.Hosts[0].Revision)

	// A run on one host does not count for another host, or as a scheduled run.
	s.bridge(0, "exec", "all", "--", "rm -f /tmp/broken")
	contains(t, s.bridge(0, "kick", "a").output(), "Notify[always] changed on 1 host: a")
	s.bridge(0, "run-all", "--limit", "a")
	after := s.overview()
	equal(t, after.Hosts[0].LastSuccess.After(before.Hosts[0].LastSuccess), true)
	equal(t, after.Hosts[1], before.Hosts[1])
	equal(t, after.LastRun.ID, first.ID)
	contains(t, s.bridge(0, "status").output(), "Notify[always] changes on every run on 1 host: a", "failed b\n  exit status 1")
	contains(t, s.bridge(1, "status", "--check").output(), "WARNING - 1 host failing (b)")

	equal(t, s.tool("promtool check metrics <bridge.prom"), "")
	contains(t, s.read("bridge.prom"), `bridge_host_last_success_timestamp_seconds{host="b"} 0`, `bridge_hosts{status="failed"} 1`, "bridge_last_run_success 0", "bridge_restless_resources 1")
	info, err := os.Stat(s.path("bridge.prom"))
	must(t, err)
	equal(t, info.Mode(), 0o644) // node_exporter is not root

	// A host that has disabled its agent is disabled.
	s.on("a", "puppet agent --disable 'db restore'")
	s.bridge(0, "run-all")
	a := s.overview().Hosts[0]
	equal(t, a.Status, runner.Disabled)
	equal(t, a.LastSuccess, after.Hosts[0].LastSuccess)
	contains(t, a.Disabled.Reason, "db restore")
	contains(t, s.bridge(0, "explain", "a").output(), "at its last run, on the host, by puppet agent --disable: db restore")
}

func TestStatusAsksNoCloud(t *testing.T) {
	s := newSite(t, "a")
	c := s.cloud()
	c.Add(cloud.Server{Name: "a", Region: "east", Address: s.Host("a").Address})
	c.Add(cloud.Server{Name: "off", Region: "east", Status: "SHUTOFF"})
	s.write("clouds.yaml", "clouds:\n"+c.Entry("lab"))
	s.play("- {hosts: all, run: 'true'}", "")
	s.write("bridge.yaml", strings.Replace(s.read("bridge.yaml"), "sources: [hosts]", "openstack: {clouds_file: clouds.yaml, cache_ttl: 0s}", 1))
	status := func(code int, args ...string) string {
		t.Helper()
		before := c.Count("GET /") + c.Count("POST /")
		out := s.bridge(code, append([]string{"status"}, args...)...).output()
		equal(t, c.Count("GET /")+c.Count("POST /"), before)
		return out
	}
	contains(t, status(2, "--check"), "no run-all has ever finished | hosts=0")
	s.bridge(0, "run-all")
	contains(t, status(0, "--check"), "OK - 1 of 2 hosts converged")

	c.Break("GET /east/v2.1/servers/detail", cloud.Forbidden)
	s.bridge(0, "run-all")
	contains(t, status(1, "--check"), "WARNING - region lab/east is stale |")
	contains(t, status(0), "region lab/east is stale, last listed", "2 hosts: 1 changed, 1 stopped")

	// Without a listing, the hosts that runs have seen are not taken to have left.
	must(t, os.RemoveAll(s.path("state/regions")))
	contains(t, status(0), "2 hosts: 1 changed, 1 stopped")
}
