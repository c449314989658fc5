//go:build lab

// Package e2e tests the built binary against lab hosts. Run it with make test-lab.
package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"bridge/internal/record"
	"bridge/lab"
	"bridge/lab/cloud"
)

func TestMain(m *testing.M) {
	err := lab.Enter()
	if err == nil {
		err = lab.QuickenRuby()
	}
	if os.Getenv("BRIDGE") == "" {
		err = fmt.Errorf("$BRIDGE does not name the binary to test; use make test-lab")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// A site is a bastion's configuration, and a fleet of its own.
type site struct {
	*lab.Fleet
	t      *testing.T
	dir    string
	binary string
	env    []string // added to bridge's environment
}

// baseConfig is bridge.yaml without its engines and playbooks. A test can add
// keys to the last section, ssh, by starting its own text with an indented line.
const baseConfig = `inventory: {sources: [hosts], emergency: emergency, generated_groups: generated-groups}
secrets: {dir: secrets}
state_dir: state
log_dir: logs
ssh:
  identity_file: lab/key
  known_hosts: lab/known_hosts
`

// newSite starts hosts, lists them in the file hosts, and makes the test parallel.
func newSite(t *testing.T, names ...string) *site {
	t.Helper()
	return newSiteFrom(t, "/", names...)
}

// newSiteFrom is newSite for hosts that are copies of the system in a folder.
func newSiteFrom(t *testing.T, image string, names ...string) *site {
	t.Helper()
	t.Parallel()
	dir, err := os.MkdirTemp("/tmp", "bridge-test-") // hosts cannot see the bastion's /tmp
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	fleet, err := lab.Up(filepath.Join(dir, "lab"), 0)
	must(t, err)
	t.Cleanup(fleet.Down)
	for _, name := range names {
		h, err := fleet.AddFrom(image, name)
		must(t, err)
		must(t, fleet.Trust(h))
	}
	s := &site{Fleet: fleet, t: t, dir: dir, binary: os.Getenv("BRIDGE")}
	s.inventory("")
	s.write("emergency", "[disabled]\n")
	s.write("bridge.yaml", baseConfig)
	must(t, os.Mkdir(s.path("secrets"), 0o700))
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) {
	s.t.Helper()
	must(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	must(s.t, os.WriteFile(s.path(name), []byte(text), 0o644))
}

func (s *site) read(name string) string {
	s.t.Helper()
	text, err := os.ReadFile(s.path(name))
	must(s.t, err)
	return string(text)
}

// configure writes bridge.yaml as baseConfig and more.
func (s *site) configure(more string) { s.write("bridge.yaml", baseConfig+more+"\n") }

// inventory writes the file hosts as the fleet's hosts and more.
func (s *site) inventory(more string) {
	var text strings.Builder
	for _, h := range s.Hosts() {
		fmt.Fprintf(&text, "%s ansible_host=%s\n", h.Name, h.Address)
	}
	s.write("hosts", text.String()+more+"\n")
}

// play makes plays the site's one playbook, with more in bridge.yaml.
func (s *site) play(plays, more string) {
	s.write("site.yaml", plays+"\n")
	s.configure(more + "\nplaybooks: [site.yaml]")
}

// cloud starts a stand-in cloud with one region and no servers.
func (s *site) cloud() *cloud.Cloud {
	c := cloud.Start("east")
	s.t.Cleanup(c.Close)
	return c
}

// on runs a script on a host, without SSH, and returns its output.
func (s *site) on(host, script string) string {
	s.t.Helper()
	out, err := s.Host(host).Command(script).CombinedOutput()
	if err != nil {
		s.t.Fatalf("on %s: %s: %v\n%s", host, script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// exists reports whether a host has a file.
func (s *site) exists(host, file string) bool {
	_, err := os.Lstat(s.Host(host).Path(file))
	return err == nil
}

// await waits for a condition.
func (s *site) await(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("gave up waiting for", what)
		}
	}
}

// awaitFile waits for a file to appear on a host.
func (s *site) awaitFile(host, file string) {
	s.t.Helper()
	s.await(file+" on "+host, func() bool { return s.exists(host, file) })
}

// awaitLogged waits for a text to appear in the site's logs.
func (s *site) awaitLogged(text string) {
	s.t.Helper()
	s.await(text+" in the logs", func() bool {
		_, err := os.Stat(s.path("logs"))
		return err == nil && holding(text, s.path("logs")) != nil
	})
}

// holding returns the files under some folders that contain a text. It also returns
// an error's text for a folder that is missing, so that a search of nothing does not pass.
func holding(text string, dirs ...string) []string {
	var found []string
	for _, dir := range dirs {
		if _, err := os.Stat(dir); err != nil {
			found = append(found, err.Error())
		}
		_ = filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
					found = append(found, path)
				}
			}
			return nil
		})
	}
	return found
}

// traces returns where a host holds a text: on its disk, in its tmpfs, or in
// the arguments or environment of a process.
func (s *site) traces(host, text string) []string {
	h := s.Host(host)
	found := holding(text, h.Disk(), h.Path("/run"), h.Path("/dev/shm"))
	for _, pattern := range []string{"/proc/[0-9]*/cmdline", "/proc/[0-9]*/environ"} {
		files, _ := filepath.Glob(h.Path(pattern))
		for _, file := range files {
			if data, _ := os.ReadFile(file); bytes.Contains(data, []byte(text)) {
				found = append(found, file)
			}
		}
	}
	return found
}

// An invocation is one run of the binary.
type invocation struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr buffer
}

// A buffer can be read while it is written.
type buffer struct {
	mu   sync.Mutex
	data []byte
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data = append(b.data, p...)
	return len(p), nil
}

func (b *buffer) Bytes() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data
}

func (b *buffer) String() string { return string(b.Bytes()) }

// start starts bridge in the background.
func (s *site) start(args ...string) *invocation {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 10*time.Minute)
	s.t.Cleanup(cancel)
	i := &invocation{Cmd: exec.CommandContext(ctx, s.binary, args...), t: s.t}
	i.Dir, i.Stdout, i.Stderr, i.WaitDelay = s.dir, &i.stdout, &i.stderr, time.Second
	i.Env = append([]string{
		"BRIDGE_CONFIG=" + s.path("bridge.yaml"), "HOME=" + s.dir, "GORACE=atexit_sleep_ms=0 halt_on_error=1",
		"PATH=" + lab.Tools + "/salt/bin:/usr/sbin:/usr/bin:/sbin:/bin",
	}, s.env...)
	must(s.t, i.Start())
	return i
}

// bridge runs bridge, and checks its exit code.
func (s *site) bridge(code int, args ...string) *invocation {
	s.t.Helper()
	return s.start(args...).exits(code)
}

// exits waits, and checks the exit code.
func (i *invocation) exits(code int) *invocation {
	i.t.Helper()
	_ = i.Wait()
	if got := i.ProcessState.ExitCode(); got != code {
		i.t.Fatalf("bridge %s exited %d, want %d\n%s", strings.Join(i.Args[1:], " "), got, code, i.output())
	}
	return i
}

func (i *invocation) output() string { return i.stderr.String() + i.stdout.String() }

// record parses what --json printed.
func (i *invocation) record() *record.Run {
	i.t.Helper()
	var run record.Run
	must(i.t, json.Unmarshal(i.stdout.Bytes(), &run))
	return &run
}

// statuses checks every entry of the record, each given as "host status".
func (i *invocation) statuses(want ...string) []record.Host {
	i.t.Helper()
	hosts := i.record().Hosts
	var got []string
	for _, h := range hosts {
		got = append(got, h.Host+" "+string(h.Status))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		i.t.Fatalf("statuses (-want +got):\n%s\n%s", diff, i.output())
	}
	return hosts
}

// statusSet is statuses in any order.
func (i *invocation) statusSet(want ...string) {
	i.t.Helper()
	var got []string
	for _, h := range i.record().Hosts {
		got = append(got, h.Host+" "+string(h.Status))
	}
	equal(i.t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

// contains checks that text holds each of some parts. An empty part fails, since any text holds it.
func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if part == "" || !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
