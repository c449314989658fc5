package table

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"
)

// A Cost is what one command took and printed.
type Cost struct {
	Time, CPU time.Duration
	Megabytes int64 // its peak resident size
	Output    []byte
}

// ResetPeak is called before a child whose memory is measured, because Linux starts
// a child's peak resident size at that of its parent.
func ResetPeak() error {
	debug.FreeOSMemory()
	return os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}

// Bridge runs a binary with the bridge.yaml of a folder.
func Bridge(binary, dir string, args ...string) (Cost, error) {
	if err := ResetPeak(); err != nil {
		return Cost{}, err
	}
	var out bytes.Buffer
	cmd := exec.Command(binary, append(args, "--config", filepath.Join(dir, "bridge.yaml"))...)
	cmd.Stdout, cmd.Stderr = &out, os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return Cost{}, fmt.Errorf("%s: %w", args, err)
	}
	state := cmd.ProcessState
	return Cost{time.Since(start), state.UserTime() + state.SystemTime(), state.SysUsage().(*syscall.Rusage).Maxrss / 1000, out.Bytes()}, nil
}

// String returns the cells for the time, the CPU and the memory.
func (c Cost) String() string {
	return fmt.Sprintf("%.2f s | %.2f s | %d MB", c.Time.Seconds(), c.CPU.Seconds(), c.Megabytes)
}
