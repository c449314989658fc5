//go:build lab

package systemd

import (
	"strings"
	"testing"
)

const (
	toSocket  = "systemctl -q disable --now ssh.service; systemctl -q enable --now ssh.socket"
	toService = "systemctl -q disable --now ssh.socket ssh.service; systemctl -q enable --now ssh.service"
	sshUnits  = "{ systemctl is-enabled ssh.socket ssh.service; systemctl is-active ssh.socket; true; } | xargs"
)

// locksOut runs a script that shuts bridge out, and checks that some things are put back.
func locksOut(t *testing.T, script string, putBack ...string) {
	t.Helper()
	before := sh(t, sshUnits)
	sh(t, `echo "$1" >/root/turn`, script)
	recap := sh(t, "! bridge kick web 2>&1")
	for _, part := range append(putBack, "bridge is in again") {
		if !strings.Contains(recap, part) {
			t.Errorf("no %q in:\n%s", part, recap)
		}
	}
	prints(t, sshUnits, before)
}

func testLockOuts(t *testing.T) {
	play(t, "- {hosts: web, run: sh -e /root/turn}")
	locksOut(t, "echo Port 2222 >/etc/ssh/sshd_config.d/port.conf; systemctl restart ssh; systemctl -q disable ssh", "/etc/ssh/sshd_config.d/port.conf")
	locksOut(t, "systemctl -q disable --now ssh; systemctl -q mask ssh", "/etc/systemd/system/ssh.service", "the sshd on port 22")
	locksOut(t, `echo 'table inet bad { chain in { type filter hook input priority 0; tcp dport 22 ct state new reject with tcp reset; }; }' >/etc/nftables.conf
		systemctl -q enable --now nftables`, "/etc/nftables.conf", "wants/nftables.service", "the nft table inet bad")
	prints(t, "stat -c %C /etc/nftables.conf | cut -d: -f3", sh(t, "matchpathcon -n /etc/nftables.conf | cut -d: -f3"))

	sh(t, `echo "$1" >/root/turn; bridge kick web`, toSocket) // which is no lock-out
	defer sh(t, toService)
	locksOut(t, `mkdir /etc/systemd/system/ssh.socket.d; printf '[Socket]\nListenStream=\nListenStream=2222\n' >/etc/systemd/system/ssh.socket.d/port.conf
		systemctl daemon-reload; systemctl stop ssh.service; systemctl restart ssh.socket`, "/etc/systemd/system/ssh.socket.d/port.conf")
	locksOut(t, "echo DenyUsers root >/etc/ssh/sshd_config.d/deny.conf; systemctl restart ssh", "/etc/ssh/sshd_config.d/deny.conf")
}

// testTimerOutlivesLogind kills bridge after a lock-out, where logind then ends all that the login started.
func testTimerOutlivesLogind(t *testing.T) {
	sh(t, `useradd -m -p '*' deploy; echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/deploy
		install -D -o deploy /root/.ssh/authorized_keys /home/deploy/.ssh/authorized_keys
		echo KillUserProcesses=yes >>/etc/systemd/logind.conf; systemctl restart systemd-logind
		sed -i 's/^web .*/& ansible_user=deploy/' /etc/bridge/hosts
		echo 'rm /etc/sudoers.d/deploy; pkill -KILL -x bridge' >/root/turn; ! bridge kick web`)
	defer sh(t, "sed -i 's/ ansible_user=deploy//' /etc/bridge/hosts")
	await(t, "systemctl list-units --no-legend | grep -q 'run/bridge/scripts.*watch'")
	await(t, "test -e /etc/sudoers.d/deploy")
	if said := sh(t, "echo true >/root/turn; bridge kick web 2>&1"); !strings.Contains(said, "web put back /etc/sudoers.d/deploy") {
		t.Errorf("the next contact said:\n%s", said)
	}
}
