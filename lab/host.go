package lab

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
)

//go:embed boot.sh
var bootScript string

// A Host is a copy of this machine, or of an image, that can be changed freely. Its sshd also
// reads /etc/lab/sshd.d/*.conf, at each Start.
type Host struct {
	Name     string
	Address  string
	Address6 string
	Key      ssh.PublicKey

	dir, namespace, authorized, image string
	init                              atomic.Pointer[exec.Cmd] // process 1, while the host is up
}

// Start boots the host, with its disk as it was left, and waits for sshd.
func (h *Host) Start() error {
	log, err := os.Create(filepath.Join(h.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	boot := exec.Command("nsenter", "--net=/run/netns/"+h.namespace, "bash", "-c", bootScript, "boot", h.dir, h.Name, h.Address, h.authorized, Tools, h.image)
	boot.Stdout, boot.Stderr = log, log
	boot.SysProcAttr = &syscall.SysProcAttr{
		Setsid: true, Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC, Unshareflags: syscall.CLONE_NEWNS,
	}
	if err := boot.Start(); err != nil {
		return err
	}
	h.init.Store(boot)
	for range 3000 {
		if strings.Contains(h.Log(), "listening") {
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return fmt.Errorf("%s did not start: %s", h.Name, h.Log())
}

// Stop cuts the host's power.
func (h *Host) Stop() {
	if boot := h.init.Swap(nil); boot != nil {
		_ = boot.Process.Kill()
		_ = boot.Wait()
	}
}

// pid returns that of process 1, or 0, which is no process, if the host is down.
func (h *Host) pid() int {
	if boot := h.init.Load(); boot != nil {
		return boot.Process.Pid
	}
	return 0
}

// Command returns a shell command to run on the host as root, without SSH.
func (h *Host) Command(script string) *exec.Cmd {
	cmd := exec.Command("nsenter", "--target", strconv.Itoa(h.pid()), "--mount", "--uts", "--ipc", "--pid", "--net", "sh", "-c", script)
	cmd.Env = []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "LC_ALL=C.UTF-8"}
	return cmd
}

// Path returns where the bastion can see a file of the running host.
func (h *Host) Path(name string) string {
	return fmt.Sprintf("/proc/%d/root%s", h.pid(), name)
}

// Disk returns the folder that holds all that has been written to the host's
// disk and its /tmp, and nothing else.
func (h *Host) Disk() string { return filepath.Join(h.dir, "disk") }

// Log returns what sshd has logged since the host started.
func (h *Host) Log() string {
	text, _ := os.ReadFile(filepath.Join(h.dir, "log"))
	return string(text)
}

// Connections returns how many connections sshd has had since the host started.
func (h *Host) Connections() int { return strings.Count(h.Log(), "Connection from") }
