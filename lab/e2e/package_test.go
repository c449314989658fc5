//go:build lab

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// builtPackage returns the bytes of the Debian package that make deb built.
func builtPackage(t *testing.T) string {
	t.Helper()
	debs, _ := filepath.Glob("../../dist/bridge_*_" + runtime.GOARCH + ".deb")
	if len(debs) != 1 {
		t.Fatalf("dist holds %d packages for this machine, not one; run make deb", len(debs))
	}
	deb, err := os.ReadFile(debs[0])
	must(t, err)
	return string(deb)
}

func TestPackage(t *testing.T) {
	s := newSite(t, "bastion", "web")
	checkout, err := filepath.Abs("../..")
	must(t, err)
	s.writeOn("bastion", "/tmp/bridge.deb", builtPackage(t), 0o644)
	s.promote("bastion")

	// A lab host is a copy of this machine, so the checkout and Go are covered up.
	goEnv, err := exec.Command("go", "env", "GOROOT", "GOPATH").Output()
	must(t, err)
	for dir := range strings.Lines(string(goEnv) + checkout) {
		s.on("bastion", fmt.Sprintf("test ! -d %q || mount -t tmpfs empty %[1]q", strings.TrimSpace(dir)))
	}
	on := func(script string) string { return s.on("bastion", "set -e\n"+script) }
	equal(t, on("go version >/dev/null 2>&1 || echo none"), "none")

	on("rm -f /var/lib/man-db/auto-update; echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/lab") // only for speed
	equal(t, strings.Contains(on("dpkg -i /tmp/bridge.deb"), "eyaml"), false)
	commit, err := exec.Command("git", "-c", "safe.directory=*", "describe", "--always", "--tags", "--long").Output()
	must(t, err)
	for _, bridge := range []string{"bridge", "sudo bridge", "su - root -c 'bridge \"$@\"' -- sh"} {
		contains(t, on(bridge+" --version"), "bridge "+strings.TrimSpace(string(commit)))
	}
	contains(t, on("/usr/sbin/bridge -V"), "bridge utility")
	contains(t, on("zcat /usr/share/man/man1/bridge-run-all.1.gz"), "--failed", "'web*'")
	equal(t, on(`dpkg-deb -x /tmp/bridge.deb /tmp/unpacked; cd /tmp/unpacked/usr/share/doc/bridge
		links=$(grep -ohP '\]\(\K[^)#]+' README.md CHANGELOG.md); ls -L $links docs/report.png >/dev/null`), "")
	contains(t, on("bash -c '. /usr/local/share/bash-completion/completions/bridge; complete -p bridge'; bridge __complete run-"), "-F __start_bridge", "run-all")
	equal(t, on("systemd-analyze verify bridge-run-all.service bridge-run-all.timer"), "")
	equal(t, on("systemctl is-enabled bridge-run-all.timer || true"), "disabled")
	contains(t, on("bridge init 2>&1"), "Add a host to /etc/bridge/hosts")
	equal(t, on("stat -c %a /etc/bridge/secrets"), "700")

	web := "echo web ansible_host=" + s.Host("web").Address
	contains(t, on(`bridge init /root/site; export BRIDGE_CONFIG=/root/site/bridge.yaml
		`+web+` >>/root/site/hosts; bridge check; bridge run-all`), "1 changed")

	// The packaged site and service work too, and an upgrade keeps what was edited.
	contains(t, on(web+" >>/etc/bridge/hosts; dpkg -i /tmp/bridge.deb; bridge check"), "needs puppet-agent or openvox-agent here")
	contains(t, on(`$(sed -n 's/^ExecStart=//p' /lib/systemd/system/bridge-run-all.service)`), "1 unchanged")

	on("dpkg --purge bridge; test -d /var/log/bridge/runs -a ! -e /etc/bridge/bridge.yaml")
	contains(t, on("bridge -V"), "bridge utility")
}
