package program

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func shell(script string) []string { return []string{"sh", "-c", script} }

func TestOutput(t *testing.T) {
	const fails = "echo out; echo first >&2; echo last >&2; exit 3"
	for name, test := range map[string]struct {
		command      Command
		output, fail string
	}{
		"input and environment": {command: Command{Args: shell(`cat; echo "$A" "$PWD"`), Dir: "/", Env: []string{"A=b"}, Stdin: strings.NewReader("a ")}, output: "a b /\n"},
		"failure":               {command: Command{Args: shell(fails)}, fail: "exit status 3: last"},
		"secret failure":        {command: Command{Args: shell(fails), Secret: true}, fail: "exit status 3"},
		"at the limit":          {command: Command{Args: shell("printf abc"), MaxOutput: 3}, output: "abc"},
		"just over the limit":   {command: Command{Args: shell("head -c 1048577 /dev/zero"), MaxOutput: 1 << 20}, fail: "it printed more than the limit of 1 MiB"},
		"endless":               {command: Command{Args: []string{"yes"}}, fail: "it printed more than the limit of 4 MiB"},
		"slow":                  {command: Command{Args: []string{"sleep", "600"}, Timeout: time.Millisecond}, fail: "it did not end within 1ms"},
	} {
		t.Run(name, func(t *testing.T) {
			output, err := test.command.Output(t.Context())
			var fail string
			if err != nil {
				fail = err.Error()
			}
			if string(output) != test.output || fail != test.fail {
				t.Errorf("got %.40q and %q, want %q and %q", output, fail, test.output, test.fail)
			}
		})
	}
}

func TestTerminal(t *testing.T) {
	for terminal, want := range map[Terminal][2]bool{Foreground: {false, false}, Background: {true, false}, NoTerminal: {true, true}} {
		stat, err := Command{Args: []string{"cat", "/proc/self/stat"}, Terminal: terminal}.Output(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		fields := strings.Fields(string(stat)) // PID (NAME) STATE PARENT GROUP SESSION ...
		if got := [2]bool{fields[4] == fields[0], fields[5] == fields[0]}; got != want {
			t.Errorf("with Terminal %d, it leads a group and a session: %v, want %v", terminal, got, want)
		}
	}
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestCancellingKillsChildren(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	cause := errors.New("enough")
	ctx, cancel := context.WithCancelCause(t.Context())
	_, err = Command{
		Args:   shell("(echo started >&2; sleep 60; echo survived >&3) & wait"),
		Stderr: writerFunc(func() { cancel(cause) }),
		Adjust: func(cmd *exec.Cmd) { cmd.ExtraFiles = []*os.File{writer} },
	}.Output(ctx)
	writer.Close()
	if said, _ := io.ReadAll(reader); !errors.Is(err, cause) || len(said) > 0 {
		t.Errorf("got %v, and the child said %q", err, said)
	}
}

func TestADaemonHoldsTheOutput(t *testing.T) {
	for _, allowed := range []bool{false, true} {
		t.Run(strconv.FormatBool(allowed), func(t *testing.T) {
			t.Parallel()
			var started *exec.Cmd
			_, err := Command{Args: shell("sleep 600 &"), MayLeaveDaemon: allowed, Adjust: func(cmd *exec.Cmd) { started = cmd }}.Output(t.Context())
			if errors.Is(KillGroup(started), syscall.ESRCH) {
				t.Error("the daemon was killed")
			}
			if (err == nil) != allowed {
				t.Errorf("got %v", err)
			}
		})
	}
}
