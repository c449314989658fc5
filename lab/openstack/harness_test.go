//go:build openstack

// Package openstack tests the built binary against a real Keystone, Nova,
// Neutron and Glance, with openstacksdk as the witness. Run it with make
// test-openstack. All tests share one control plane, so each removes what it
// makes and gives it names of its own.
package openstack

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// cloudsFile names the clouds "admin" and "demo". Project demo has the network
// "private", routed to "public", and sees image "tiny" and flavor "m1.tiny".
var cloudsFile = filepath.Join(os.Getenv("OSLAB_DIR"), "clouds.yaml")

func TestMain(m *testing.M) {
	if os.Getenv("BRIDGE") == "" || os.Getenv("OSLAB_DIR") == "" {
		fmt.Fprintln(os.Stderr, "$BRIDGE or $OSLAB_DIR is not set; use make test-openstack")
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// sdk runs Python with the modules json and openstack, and with openstacksdk
// connections called admin and demo. What it prints is decoded as JSON into
// result, unless that is nil. It may be called from a cleanup.
func sdk(t *testing.T, result any, script string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 15*time.Minute)
	defer cancel()
	const preamble = "import json, openstack\nadmin, demo = openstack.connect('admin'), openstack.connect('demo')\n"
	cmd := exec.CommandContext(ctx, "/usr/bin/python3", "-c", preamble+script)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = []string{"OS_CLIENT_CONFIG_FILE=" + cloudsFile, "HOME=" + os.Getenv("OSLAB_DIR"), "LANG=C.UTF-8"}, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("openstacksdk: %v\n%s", err, &stderr)
	}
	if result != nil {
		must(t, json.Unmarshal(out, result))
	}
}

// A site is a bastion's configuration, at first with the cloud demo alone.
type site struct {
	t   *testing.T
	dir string
	env []string // added to bridge's environment
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{t: t, dir: t.TempDir()}
	text, err := os.ReadFile(cloudsFile)
	must(t, err)
	s.write("clouds.yaml", string(text))
	s.write("bridge.yaml", `state_dir: state
log_dir: logs
inventory:
  openstack: {clouds_file: clouds.yaml, clouds: [demo], cache_ttl: 0s}
  generated_groups: generated-groups
`)
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) {
	s.t.Helper()
	must(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	must(s.t, os.WriteFile(s.path(name), []byte(text), 0o600))
}

func (s *site) read(name string) string {
	s.t.Helper()
	text, err := os.ReadFile(s.path(name))
	must(s.t, err)
	return string(text)
}

// bridge runs bridge, checks its exit code, and returns both streams.
func (s *site) bridge(code int, args ...string) (stdout, stderr string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.t.Context()), 15*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, os.Getenv("BRIDGE"), args...)
	var out, errs strings.Builder
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, &out, &errs
	cmd.Env = append([]string{"BRIDGE_CONFIG=" + s.path("bridge.yaml"), "HOME=" + s.dir, "PATH=/usr/sbin:/usr/bin:/sbin:/bin"}, s.env...)
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		s.t.Fatalf("bridge %s: %v, want exit %d\n%s%s", strings.Join(args, " "), err, code, &errs, &out)
	}
	return out.String(), errs.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// contains checks that text holds each of some parts.
func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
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
