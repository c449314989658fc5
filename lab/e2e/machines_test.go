//go:build lab

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestADisableBelongsToTheMachine(t *testing.T) {
	const db, web = "db1.lab.test", "web1.lab.test"
	s := newSite(t, db, web)
	s.play("- {hosts: all, run: touch /tmp/applied}\n", "")
	s.bridge(0, "disable", "db1", "--reason", "bad disk")
	hosts := s.read("hosts")
	s.write("hosts", fmt.Sprintf("db9.lab.test ansible_host=%s\n%s", s.Host(db).Address, hosts))
	s.bridge(0, "run-all", "--json").statusSet("db9.lab.test disabled", db+" disabled", web+" changed")
	s.write("hosts", strings.ReplaceAll(hosts, db, "db1-old.lab.test"))
	s.bridge(0, "run-all", "--json").statusSet("db1-old.lab.test disabled", web+" changed")
	equal(t, s.Host(db).Connections(), 0)

	s.bridge(0, "kick", "web1", "--json").statuses(web + " changed")
	s.bridge(0, "exec", "WEB1", "--json", "--", "true").statuses(web + " changed")
}

func TestLaunchKeepsAServerWhoseLogCannotBeWritten(t *testing.T) {
	s, stand := launchSite(t, "", nil)
	s.write("site.yaml", "- {hosts: web, run: 'true'}\n- {hosts: localhost, read_only: true, run: 'cd "+s.path("logs")+"/runs/* && rm run.json && mkdir -p run.json/x'}\n")
	i := s.bridge(2, launchArgs()...)
	contains(t, i.output(), "the server converged and is kept, but cannot store the record", newborn+". IN A ")
	equal(t, strings.Contains(i.output(), "was not launched"), false)
	equal(t, len(stand.Servers("east")), 1)
	equal(t, stand.Keypairs(), nil)
	contains(t, s.read("lab/known_hosts"), newborn)
}
