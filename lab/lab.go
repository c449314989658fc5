// Package lab makes throwaway hosts on one machine, for the demo, the tests and
// the benchmarks. Each host has its own namespaces, a copy-on-write disk and a
// real sshd, and nothing in the lab has a route off the machine. It needs root.
package lab

import (
	_ "embed"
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

//go:embed bytecode.rb
var bytecodeLoader string

// QuickenRuby makes Ruby load compiled files from the cache that lab/install fills, on the bastion and on
// the hosts that are copies of it. Tests call it after Enter. Benchmarks do not, since real hosts have no such cache.
func QuickenRuby() error {
	const layer = "/run/netns/.bytecode"
	return errors.Join(
		os.MkdirAll(layer+"/site_ruby/rubygems/defaults", 0o755),
		os.WriteFile(layer+"/site_ruby/rubygems/defaults/ruby.rb", []byte(bytecodeLoader), 0o644),
		script("", "mount -t overlay -o lowerdir=%s:/usr/local/lib lab /usr/local/lib", layer))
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
