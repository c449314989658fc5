package script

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

	"bridge/internal/system/program"
	"bridge/internal/text/lines"
	"bridge/internal/text/plain"
	"bridge/internal/text/textfile"
)

// runningScripts lists, in a script's environment, the scripts that it runs under.
const runningScripts = "BRIDGE_INVENTORY_SCRIPTS"

// maxNesting is how many bridge processes may stand above one that runs a script.
const maxNesting = 4

// ErrLoop is the error of a script that runs bridge.
var ErrLoop = errors.New("this inventory script runs bridge, which would run it again; take it out of inventory.sources, and give it only to Ansible")

// checkNoLoop refuses a script that is bridge, or that bridge is running under.
func checkNoLoop(script string) error {
	self, _ := os.Stat("/proc/self/exe")
	info, _ := os.Stat(script)
	if os.SameFile(self, info) || slices.Contains(filepath.SplitList(os.Getenv(runningScripts)), script) || nesting() > maxNesting {
		return ErrLoop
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

// hasWindowsFirstLine reports whether a script's #! line ends in a carriage
// return, which /usr/bin/env takes for part of the interpreter's name.
func hasWindowsFirstLine(script string) bool {
	text, _ := textfile.Read(script)
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return bytes.HasPrefix(line, []byte("#!")) && bytes.HasSuffix(line, []byte("\r"))
}

// run returns what a script prints, and the last line of its stderr. When
// ctx ends, so does every process that the script has started.
func run(ctx context.Context, dir, script string, args ...string) (output []byte, remark string, err error) {
	var stderr lines.Tail
	output, err = program.Command{
		Args: append([]string{script}, args...), Dir: dir, Stderr: &stderr, MaxOutput: textfile.MaxSize, MayLeaveDaemon: true,
		Adjust: func(cmd *exec.Cmd) { // cmd.Environ sets PWD to the script's folder
			cmd.Env = append(cmd.Environ(), runningScripts+"="+os.Getenv(runningScripts)+string(filepath.ListSeparator)+script)
		},
	}.Output(ctx)
	remark = plain.Line(plain.Clip(stderr.Last(), 1000))
	failure, failed := errors.AsType[*program.FailedError](err)
	switch {
	case errors.Is(err, program.ErrTooLarge):
		return nil, "", fmt.Errorf("%w; leave out variables that no play uses", err)
	case err != nil && !failed:
		return nil, "", err
	case strings.Contains(stderr.String(), ErrLoop.Error()):
		return nil, "", ErrLoop
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOEXEC), failed && hasWindowsFirstLine(script):
		return nil, "", errors.New("it cannot be started; check the interpreter on its first line, and save it without carriage returns or a byte order mark")
	case failed:
		return nil, "", fmt.Errorf("%s; run it by hand to see why", strings.TrimSuffix(fmt.Sprintf("%v: %s", failure.Err, remark), ": "))
	}
	output, err = textfile.Decode(output)
	return bytes.TrimSpace(output), remark, err
}
