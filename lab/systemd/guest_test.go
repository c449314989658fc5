//go:build lab

package systemd

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/lab/contract"
)

// TestGuest runs in the machine, which is both the bastion and its one host.
func TestGuest(t *testing.T) {
	if os.Getenv(guestVariable) == "" {
		t.Skip("TestBoot runs it")
	}
	sh(t, `dpkg -i /root/bridge.deb
		bridge init
		ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
		cp /root/.ssh/id_ed25519.pub /root/.ssh/authorized_keys
		echo "127.0.0.1 $(cat /etc/ssh/ssh_host_ed25519_key.pub)" >/root/.ssh/known_hosts
		echo web ansible_host=127.0.0.1 >>/etc/bridge/hosts
		sed -i 's/^ssh:/&\n  connect_timeout: 2m/' /etc/bridge/bridge.yaml`)
	t.Run("the timer catches up on a missed run", testTimer)
	t.Run("a stop waits for running hosts", testStop)
	t.Run("files keep their labels", testLabels)
	t.Run("a lock-out is undone", testLockOuts)
	t.Run("the host's timer outlives logind", testTimerOutlivesLogind)
	t.Run("contract", func(t *testing.T) { contract.Run(t, newTarget) })
	t.Run("removal stops the timer", func(t *testing.T) {
		prints(t, "systemctl start bridge-run-all.timer; dpkg -r bridge >/dev/null 2>&1; systemctl is-active bridge-run-all.timer || true", "inactive")
	})
}

func prints(t *testing.T, script, want string) {
	t.Helper()
	if got := sh(t, script); got != want {
		t.Errorf("%s printed:\n%s\nwant:\n%s", script, got, want)
	}
}

func await(t *testing.T, condition string) {
	t.Helper()
	for deadline := time.Now().Add(15 * time.Minute); exec.Command("sh", "-c", condition).Run() != nil; time.Sleep(2 * time.Second) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s\n%s", condition, sh(t, "journalctl -u bridge-run-all"))
		}
	}
}

func play(t *testing.T, plays string) {
	sh(t, `echo "$1" >/etc/bridge/playbooks/site.yaml`, plays)
}

const (
	serviceEnded = "systemctl show -P ActiveState bridge-run-all.service | grep -qxE 'inactive|failed'"
	exitStatus   = "systemctl show -P ExecMainStatus bridge-run-all.service"
)

func testTimer(t *testing.T) {
	prints(t, "systemctl is-enabled bridge-run-all.timer || true", "disabled")
	sh(t, `mkdir -p /var/lib/systemd/timers; touch -d yesterday /var/lib/systemd/timers/stamp-bridge-run-all.timer
		systemctl enable --now bridge-run-all.timer`)
	await(t, "test -e /var/log/bridge/latest")
	sh(t, "systemctl stop bridge-run-all.timer") // or a later run would disturb the other tests
	await(t, serviceEnded)
	prints(t, exitStatus+"; cut -d' ' -f1-3 /etc/bridge-managed", "0\nweb is managed")
	if journal := sh(t, "journalctl --sync; journalctl -u bridge-run-all"); !strings.Contains(journal, "1 changed") {
		t.Errorf("the journal lacks the recap:\n%s", journal)
	}
}

func testStop(t *testing.T) {
	play(t, "- {hosts: web, run: 'touch /root/started; until test -e /root/go; do sleep 1; done; touch /root/finished'}\n- {hosts: web, run: touch /root/second}")
	sh(t, "systemctl start --no-block bridge-run-all.service")
	await(t, "test -e /root/started")
	sh(t, "systemctl stop --no-block bridge-run-all.service")
	await(t, "journalctl -u bridge-run-all | grep -q 'starting no more hosts'")
	sh(t, "touch /root/go")
	await(t, serviceEnded)
	prints(t, exitStatus+"; cd /root; ls finished second 2>/dev/null || true", "2\nfinished")
}

func testLabels(t *testing.T) {
	sh(t, `echo new-secret >/etc/bridge/secrets/key; bridge ca init internal
		mkdir /etc/app; cd /etc/app; touch old tls.crt; chcon -t cert_t old tls.crt; rm -f /etc/gshadow-`)
	play(t, `
- hosts: web
  files: [{src: key, dest: /etc/app/old}, {src: key, dest: /etc/gshadow-}, {src: key, dest: /etc/pki/new/key}]
- hosts: web
  certificate: {ca: internal, key: /etc/app/tls.key, cert: /etc/app/tls.crt}`)
	sh(t, "rm -rf /etc/pki; bridge run-all")
	// The first two keep theirs, the next three are as the policy says, and the last is as its folder.
	prints(t, "stat -c %C /etc/app/old /etc/app/tls.crt /etc/gshadow- /etc/pki /etc/pki/new/key /etc/app/tls.key | cut -d: -f3 | xargs",
		"cert_t cert_t shadow_t cert_t cert_t etc_t")

	// A copied folder is labelled by the policy, and a copied symlink leaves its target's label alone.
	sh(t, `rm -rf /etc/pki; mkdir /root/pki; ln -s /etc/gshadow- /root/pki/link; bridge copy web /root/pki /etc`)
	prints(t, "stat -c %C /etc/pki /etc/pki/link /etc/gshadow- | cut -d: -f3 | xargs", "cert_t cert_t shadow_t")
}

// newTarget returns this machine, through its sshd and logind. Its tests share
// the one lock, so they are not parallel.
func newTarget(t *testing.T) contract.Target {
	client, err := remote.New(remote.Options{
		User: "root", ConnectTimeout: 2 * time.Minute, Abs: func(path string) string { return path }, Warn: func(text string) { t.Log(text) },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return contract.Target{
		Client: client, Host: &inventory.Host{ID: "web", Name: "web", Address: "127.0.0.1"},
		Scratch: sh(t, "mktemp -d"), RunDir: "/run/bridge", CacheDir: "/var/cache/bridge",
		Cut: func() { _ = exec.Command("pkill", "-KILL", "-x", "sshd-session").Run() },
	}
}
