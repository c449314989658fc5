package remote_test

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/lab/contract"
	"bridge/runner"
)

// TestMain puts stand-ins first in the PATH: a puppet that keeps host.sh from
// starting this machine's, and a sudo that gives no rights.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "bridge-path-")
	for name, script := range map[string]string{"puppet": "", "sudo": `shift 2; exec "$@"`} {
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755)
		}
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	os.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	os.Unsetenv("SSH_AUTH_SOCK")       // the keys of whoever runs the tests stay out of them
	_ = flag.Set("test.parallel", "8") // by default, since these tests mostly wait
	m.Run()
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// served returns a target on a new server, and makes the test parallel.
func served(t *testing.T) (contract.Target, *contract.Server) {
	t.Parallel()
	server := contract.NewServer(t)
	dir, err := os.MkdirTemp("", "bridge-host-") // t.TempDir's name needs quoting
	succeed(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	target := contract.Target{Host: server.Host, Scratch: dir + "/scratch", RunDir: dir + "/run", CacheDir: dir + "/cache", Cut: server.Cut}
	succeed(t, os.Mkdir(target.Scratch, 0o700))
	succeed(t, os.MkdirAll(target.RunDir+"/jobs", 0o700))
	target.Client, err = remote.New(remote.Options{
		User: "root", IdentityFile: server.Key, KnownHosts: server.KnownHosts, ConnectTimeout: time.Minute,
		Abs: func(path string) string { return path }, Warn: func(text string) { t.Log(text) },
		Dir: dir, LocalLock: dir + "/lock",
	})
	succeed(t, err)
	t.Cleanup(func() { target.Client.Close() })
	target.Client.UseFolders(target.RunDir, target.CacheDir)
	return target, server
}

func TestContract(t *testing.T) {
	local := func(target *contract.Target) {
		target.Host, target.Cut = &inventory.Host{ID: "localhost", Name: "localhost", Local: true}, nil
	}
	for kind, adapt := range map[string]func(*contract.Target, *contract.Server){
		"ssh": func(*contract.Target, *contract.Server) {},
		"sudo and one session": func(target *contract.Target, server *contract.Server) {
			target.Host.Vars["ansible_user"] = "deploy"
			server.MaxSessions.Store(1)
		},
		"localhost": func(target *contract.Target, _ *contract.Server) { local(target) },
		"operator": func(target *contract.Target, _ *contract.Server) {
			local(target)
			target.AsOperator = true
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			contract.Run(t, func(t *testing.T) contract.Target {
				target, server := served(t)
				adapt(&target, server)
				return target
			})
		})
	}
}

// Wherever the connection is cut, the job either runs once and gives its whole
// result, or does not run and is said not to have.
func TestACutAtAnyPoint(t *testing.T) {
	secret := make([]byte, 4000)
	rand.Read(secret)
	cut := func(t *testing.T, arm func(*contract.Server)) {
		target, server := served(t)
		arm(server)
		var log strings.Builder
		exit, err := target.RunAlone(t.Context(), remote.Job{
			Command: fmt.Sprintf(`echo ran >>%s/ran; echo one; sh "$BRIDGE_JOB/ask" two; cat %s/secrets/s >"$BRIDGE_JOB/report"`, target.Scratch, target.RunDir),
			Secrets: []remote.File{{Name: "s", Data: secret}},
			Answer:  func(question string) ([]byte, error) { return []byte(question + "\n"), nil },
		}, &log)
		ran, _ := os.ReadFile(target.Scratch + "/ran")
		switch {
		case err == nil && string(ran) == "ran\n" && log.String() == "one\ntwo\n" && bytes.Equal(exit.Report, secret) && exit.Unanswered == nil:
		case err != nil && runner.StatusOf(err) == runner.Unreachable && ran == nil:
		default:
			t.Fatalf("the job left %q, printed %q and gave %v, %v", ran, &log, err, exit.Unanswered)
		}
	}
	// The script, the payload, the answer and the acknowledgement come in that order.
	for offset := -300; offset < 6200; offset += 250 {
		t.Run(fmt.Sprint("input ", offset), func(t *testing.T) {
			cut(t, func(s *contract.Server) { s.CutAfter.Store(int64(remote.ScriptSize() + offset)) })
		})
	}
	for count := 1; count < 220; count += 12 {
		t.Run(fmt.Sprint("output ", count), func(t *testing.T) {
			cut(t, func(s *contract.Server) { s.CutOutputAfter.Store(int64(count)) })
		})
	}
}
