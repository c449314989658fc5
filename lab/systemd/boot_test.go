//go:build lab

// Package systemd tests the Debian package on a booted machine, which has
// systemd, logind and SELinux, and no network. Run it with make test-systemd.
package systemd

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bridge/lab"
)

// guestVariable is set in the copy of this program that runs in the machine.
const guestVariable = "BRIDGE_LAB_GUEST"

func TestMain(m *testing.M) {
	if os.Getenv(guestVariable) == "" {
		if err := lab.Enter(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	m.Run()
}

// sh runs a script that must succeed, and returns its output.
func sh(t *testing.T, script string, args ...string) string {
	t.Helper()
	out, err := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

const unit = `[Unit]
After=ssh.service
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=exec
User=root
Environment=` + guestVariable + `=1
ExecStart=/usr/local/bin/guest -test.v -test.timeout 55m -test.run TestGuest
StandardOutput=tty
TTYPath=/dev/ttyS0`

// makeDisk copies an image to a disk, with the package and this program.
const makeDisk = `cd "$1"; mkdir upper work root
mount -t overlay overlay -o "lowerdir=$2,upperdir=upper,workdir=work" root
cp "$3"/bridge_*_amd64.deb root/root/bridge.deb
cp "$4" root/usr/local/bin/guest
echo "$5" >root/etc/systemd/system/guest.service
ln -s ../guest.service root/etc/systemd/system/multi-user.target.wants/
mkdir -p root/etc/facter
echo 'facts : { blocklist : [ "EC2", "GCE", "az_metadata", "cloud", "augeas" ] }' >root/etc/facter/facter.conf
echo machine >root/etc/hostname
echo 127.0.0.1 localhost machine >root/etc/hosts
rm -f root/.autorelabel root/etc/resolv.conf
mke2fs -q -t ext4 -d root disk 2G
umount root`

func TestBoot(t *testing.T) {
	if os.Getenv("BRIDGE_DIST") == "" {
		t.Skip("make test-systemd runs it")
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	dir, image := t.TempDir(), lab.Tools+"/debian13/root"
	sh(t, makeDisk, dir, image, os.Getenv("BRIDGE_DIST"), self, unit)
	qemu := exec.CommandContext(t.Context(), "qemu-system-x86_64", "-accel", "tcg", "-m", "1024", "-nodefaults", "-nic", "none",
		"-display", "none", "-serial", "stdio", "-no-reboot", "-drive", "if=virtio,format=raw,cache=unsafe,file="+filepath.Join(dir, "disk"),
		"-kernel", image+"/vmlinuz", "-initrd", image+"/initrd.img", "-append",
		"root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off security=selinux enforcing=0 audit=0 systemd.show_status=0 "+
			"systemd.mask=serial-getty@ttyS0.service systemd.mask=puppet.service systemd.default_timeout_start_sec=600")
	var console bytes.Buffer
	qemu.Stdout = io.MultiWriter(&console, os.Stdout)
	qemu.Stderr = qemu.Stdout
	if err := qemu.Run(); err != nil || !strings.Contains(console.String(), "--- PASS: TestGuest (") {
		t.Fatalf("the tests in the machine did not pass (%v); its console is above", err)
	}
}
