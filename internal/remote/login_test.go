package remote_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"bridge/internal/remote"
	"bridge/lab/contract"
)

// These tests need no root. lab/e2e compares logins with the real ssh and sshd.

// newClient returns a client for a server, with another key or known_hosts.
func newClient(t *testing.T, opts remote.Options) *remote.Client {
	t.Helper()
	opts.User, opts.ConnectTimeout = "root", time.Minute
	opts.Abs, opts.Warn = func(path string) string { return path }, func(text string) { t.Log(text) }
	client, err := remote.New(opts)
	succeed(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// logIn runs a job on a target through another client, and returns "ok" or the error.
func logIn(t *testing.T, target contract.Target, opts remote.Options) string {
	t.Helper()
	target.Client = newClient(t, opts)
	target.Client.UseFolders(target.RunDir, target.CacheDir)
	if _, err := target.RunAlone(t.Context(), remote.Job{Command: "true", Last: true}, io.Discard); err != nil {
		return err.Error()
	}
	return "ok"
}

func writeTemp(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "file")
	succeed(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func readText(t *testing.T, file string) string {
	text, err := os.ReadFile(file)
	succeed(t, err)
	return string(text)
}

// newKey returns a private key's file, and its public key as in known_hosts.
func newKey(t *testing.T) (file, public string) {
	_, private, _ := ed25519.GenerateKey(nil)
	block, err := ssh.MarshalPrivateKey(private, "")
	succeed(t, err)
	key, err := ssh.NewPublicKey(private.Public())
	succeed(t, err)
	return writeTemp(t, string(pem.EncodeToMemory(block))), string(ssh.MarshalAuthorizedKey(key))
}

func TestWhichHostKeysAreAccepted(t *testing.T) {
	target, server := served(t)
	address, right, _ := strings.Cut(readText(t, server.KnownHosts), " ")
	name := strings.Replace(address, "127.0.0.1", "server", 1)
	_, wrong := newKey(t)
	for _, test := range []struct{ knownHosts, want string }{
		{"", "unknown host key"},
		{name + " " + right, "ok"},
		{"server " + right, "ok"}, // a line without the port
		{"server " + wrong, "unknown host key"},
		{knownhosts.HashHostname(name) + " " + right, "ok"},
		{knownhosts.HashHostname("server") + " " + right, "ok"},
		{knownhosts.HashHostname("other") + " " + right, "unknown host key"},
		{knownhosts.HashHostname(name) + " " + wrong + address + " " + right, "has CHANGED"},
		{knownhosts.HashHostname(name) + " " + right + "@revoked * " + right, "is revoked"},
		{address + " " + wrong, "has CHANGED"},
		{name + " " + wrong + address + " " + right, "has CHANGED"}, // the name's key comes first
		{name + " " + right + address + " " + wrong, "ok"},
		{address + " " + right + "@revoked * " + right, "is revoked"},
	} {
		got := logIn(t, target, remote.Options{IdentityFile: server.Key, KnownHosts: writeTemp(t, test.knownHosts)})
		if !strings.Contains(got, test.want) || (got == "ok") != (test.want == "ok") {
			t.Errorf("with known_hosts %q: %s; want %s", test.knownHosts, got, test.want)
		}
	}

	acceptNew := remote.Options{IdentityFile: server.Key, KnownHosts: writeTemp(t, "# no newline"), AcceptNew: true}
	target.Host.Stale = true
	if got := logIn(t, target, acceptNew); !strings.Contains(got, "unknown host key") {
		t.Errorf("a host whose address may have moved: %s", got)
	}
	target.Host.Stale = false
	if got := logIn(t, target, acceptNew) + "\n" + readText(t, acceptNew.KnownHosts); got != "ok\n# no newline\n"+name+" "+right {
		t.Errorf("accept-new gave %q", got)
	}
}

func TestAScannedKeyIsTrustedAndForgotten(t *testing.T) {
	t.Parallel()
	server := contract.NewServer(t)
	_, other := newKey(t)
	knownHosts := writeTemp(t, "other "+other)
	client := newClient(t, remote.Options{IdentityFile: server.Key, KnownHosts: knownHosts})
	key, err := client.Scan(t.Context(), server.Host)
	succeed(t, err)
	if err := client.Known(server.Host, key); !errors.Is(err, remote.ErrUnknownKey) {
		t.Errorf("before it is trusted: %v", err)
	}
	succeed(t, client.Trust(server.Host, key))
	succeed(t, newClient(t, remote.Options{KnownHosts: knownHosts}).Known(server.Host, key))
	second, _, _, _, err := ssh.ParseAuthorizedKey([]byte(other))
	succeed(t, err)
	if err := client.Trust(server.Host, second); !strings.Contains(fmt.Sprint(err), "has CHANGED") {
		t.Errorf("a second key for the name: %v", err)
	}
	succeed(t, client.Forget(server.Host))
	if got := readText(t, knownHosts); got != "other "+other {
		t.Errorf("known_hosts is now %q", got)
	}
}

func TestAKeyThatCannotBeUsedIsExplained(t *testing.T) {
	target, server := served(t)
	wrong, _ := newKey(t)
	for file, want := range map[string]string{
		wrong:                  "refused the key for user root",
		wrong + ".absent":      "make one with ssh-keygen",
		writeTemp(t, "no key"): "is not an SSH private key",
	} {
		// The host's own key replaces ssh.identity_file.
		target.Host.Vars["ansible_private_key_file"] = file
		if got := logIn(t, target, remote.Options{IdentityFile: server.Key, KnownHosts: server.KnownHosts}); !strings.Contains(got, want) {
			t.Errorf("with the key %s: %s; want %s", file, got, want)
		}
	}
}
