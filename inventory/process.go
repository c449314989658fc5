package inventory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"bridge/internal/text/plain"
	"bridge/internal/text/textfile"
)

// runningScripts lists, in a script's environment, the scripts that it runs under.
const runningScripts = "BRIDGE_INVENTORY_SCRIPTS"

// maxNesting is how many bridge processes may stand above one that runs a script.
const maxNesting = 4

var errLoop = errors.New("this inventory script runs bridge, which would run it again; take it out of inventory.sources, and give it only to Ansible")

// checkNoLoop refuses a script that is bridge, or that bridge is running under.
func checkNoLoop(script string) error {
	self, _ := os.Stat("/proc/self/exe")
	info, _ := os.Stat(script)
	if os.SameFile(self, info) || slices.Contains(filepath.SplitList(os.Getenv(runningScripts)), script) || nesting() > maxNesting {
		return errLoop
	}
	return nil
}

// nesting counts the ancestors of this process that have its name. That finds
// a loop through sudo or env -i, which clear the environment.
func nesting() int {
	own, count := "", 0
	for pid := os.Getpid(); pid > 1; {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // PID (NAME) STATE PARENT ...
		start, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
		fields := strings.Fields(string(stat[end+1:]))
		if start < 0 || len(fields) < 2 {
			break
		}
		if name := string(stat[start:end]); own == "" {
			own = name
		} else if name == own {
			count++
		}
		pid, _ = strconv.Atoi(fields[1])
	}
	return count
}

// A limitedBuffer calls full at each write that would take it past its limit.
type limitedBuffer struct {
	text  []byte
	limit int
	full  func()
}

func (c *limitedBuffer) Write(p []byte) (int, error) {
	c.text = append(c.text, p...)
	if len(c.text) > c.limit {
		c.text = c.text[len(c.text)-c.limit:]
		c.full()
	}
	return len(p), nil
}

// hasWindowsFirstLine reports whether a script's #! line ends in a carriage
// return, which /usr/bin/env takes for part of the interpreter's name.
func hasWindowsFirstLine(script string) bool {
	text, _ := textfile.Read(script)
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return bytes.HasPrefix(line, []byte("#!")) && bytes.HasSuffix(line, []byte("\r"))
}

// runScript returns what a script prints, and the last line of its stderr. When
// ctx ends, so does every process that the script has started.
func runScript(ctx context.Context, dir, script string, args ...string) (output []byte, remark string, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stdout := &limitedBuffer{limit: textfile.MaxSize, full: func() {
		cancel(fmt.Errorf("it printed more than the limit of %d MiB; leave out variables that no play uses", textfile.MaxSize>>20))
	}}
	stderr := &limitedBuffer{limit: 64 << 10, full: func() {}}
	cmd := exec.CommandContext(ctx, script, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, stdout, stderr, time.Second
	cmd.Env = append(cmd.Environ(), runningScripts+"="+os.Getenv(runningScripts)+string(filepath.ListSeparator)+script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err = cmd.Run()

	said := bytes.TrimSpace(stderr.text)
	remark = plain.Line(plain.Clip(string(said[bytes.LastIndexByte(said, '\n')+1:]), 1000))
	switch {
	case ctx.Err() != nil:
		return nil, "", context.Cause(ctx)
	case bytes.Contains(said, []byte(errLoop.Error())):
		return nil, "", errLoop
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOEXEC), err != nil && hasWindowsFirstLine(script):
		return nil, "", errors.New("it cannot be started; check the interpreter on its first line, and save it without carriage returns or a byte order mark")
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // a daemon that it has left may hold the pipe
		return nil, "", fmt.Errorf("%s; run it by hand to see why", strings.TrimSuffix(fmt.Sprintf("%v: %s", err, remark), ": "))
	}
	output, err = textfile.Decode(stdout.text)
	return bytes.TrimSpace(output), remark, err
}
