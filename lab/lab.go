// Package lab makes throwaway hosts on one machine, for the demo, the tests and
// the benchmarks. Each host has its own namespaces, a copy-on-write disk and a
// real sshd, and nothing in the lab has a route off the machine. It needs root.
package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// Tools is where lab/install puts what Debian does not package. Hosts see it too.
const Tools = "/opt/bridge-lab"

const (
	insideVariable = "BRIDGE_LAB_INSIDE"
	facterConfig   = `facts : { blocklist : [ "EC2", "GCE", "az_metadata", "cloud", "augeas" ] }`
)

// Enter starts this program again as the lab's bastion, in network, mount and
// PID namespaces of its own, and returns only in that copy. When the copy ends,
// however it ends, the kernel removes every host and all that they started.
func Enter() error {
	if os.Getenv(insideVariable) != "" {
		// The compiler runs here, and its Facter must not look for a cloud's metadata service.
		return script("", `ip link set lo up; mkdir -p /run/netns; mount -t tmpfs lab /run/netns
			cd /run/netns; mkdir -p .etc/upper/facter .etc/work; echo '%s' >.etc/upper/facter/facter.conf
			mount -t overlay -o lowerdir=/etc,upperdir=.etc/upper,workdir=.etc/work lab /etc`, facterConfig)
	}
	if os.Geteuid() != 0 {
		return errors.New("the lab needs root, to make namespaces; use make, which calls sudo")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return err
	}
	// The shell is process 1, and reaps orphans.
	args := append([]string{"unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c", `trap : INT; "$@"; exit`, "sh", self}, os.Args[1:]...)
	return syscall.Exec(unshare, args, append(os.Environ(), insideVariable+"=1"))
}

// script runs shell commands in a named network namespace, or in the bastion's.
func script(namespace, format string, args ...any) error {
	text := fmt.Sprintf(format, args...)
	cmd := exec.Command("sh", "-ec", text)
	if namespace != "" {
		cmd = exec.Command("nsenter", "--net=/run/netns/"+namespace, "sh", "-ec", text)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", text, err, strings.TrimSpace(string(out)))
	}
	return nil
}
