package given

import (
	"bytes"
	"encoding/base64"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bridge/internal/secrets/mask"
)

// A bastion has a state folder and two keys.
type bastion struct {
	t *testing.T
	Options
}

func newBastion(t *testing.T) *bastion {
	dir := t.TempDir()
	b := &bastion{t, Options{StateDir: filepath.Join(dir, "state"), Warn: func(text string) { t.Error(text) }}}
	b.Keys = Keys{Secrets: []string{"", filepath.Join(dir, "age.key")}, Spare: []string{filepath.Join(dir, "ssh.key")}}
	b.write(b.Keys.Secrets[1], "first")
	b.write(b.Keys.Spare[0], "first for SSH")
	return b
}

func (b *bastion) write(file, text string) {
	b.t.Helper()
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		b.t.Fatal(err)
	}
}

func (b *bastion) traces() (file, text string) {
	file = filepath.Join(b.StateDir, "given", "traces.jsonl")
	data, _ := os.ReadFile(file)
	return file, string(data)
}

// run begins a run that knows some secrets.
func (b *bastion) run(secrets ...string) (*mask.Masker, *mask.Memory) {
	b.t.Helper()
	var masker mask.Masker
	masker.Add(secrets...)
	memory, err := Open(&masker, b.Options)
	if err != nil {
		b.t.Fatal(err)
	}
	return &masker, memory
}

// shows checks how a run that knows no secret prints a text.
func (b *bastion) shows(text, want string) {
	b.t.Helper()
	_, memory := b.run()
	var written bytes.Buffer
	w := memory.Writer(&written)
	for i := range len(text) {
		_, _ = io.WriteString(w, text[i:i+1])
	}
	w.Close()
	if got := memory.String(text); got != want || written.String() != want {
		b.t.Errorf("got %q, and byte by byte %q; want %q", got, &written, want)
	}
}

func TestASecretIsMaskedOnceItIsGone(t *testing.T) {
	b := newBastion(t)
	long := strings.Repeat("0123456789", 9) + "end"
	masker, _ := b.run("known-early", "first line\nsecond line")
	masker.Add(`learned "late"`, long)

	b.shows("-a=known-early b=known-earl\n-second line\n", "-a=******** b=known-earl\n-********\n")
	b.shows(`-"learned \"late\""`, `-"********"`)
	b.shows("-"+long+"\n", "-********\n")
	b.shows(" "+base64.StdEncoding.EncodeToString([]byte(long))+"\n", " ********\n")

	_, before := b.traces()
	b.run("known-early")
	if _, after := b.traces(); after != before {
		t.Error("a run with no new secret added to the file")
	}
}

func TestADryRunStoresNothing(t *testing.T) {
	b := newBastion(t)
	b.DryRun = true
	b.run("only-planned")
	if _, err := os.Stat(b.StateDir); err == nil {
		t.Error("state_dir was made")
	}
	b.DryRun = false
	b.run("really-given")
	b.DryRun = true
	masker, _ := b.run("only-planned")
	masker.Disclose("really-given")
	b.shows("only-planned really-given", "only-planned ********")
}

func TestAPublicValueIsForgotten(t *testing.T) {
	b := newBastion(t)
	b.run("localhost", "under-two-keys")
	masker, _ := b.run("under-two-keys")
	masker.Disclose("localhost", "under-two-keys")
	b.shows("localhost under-two-keys", "localhost ********")
	b.run("localhost")
	b.shows("localhost", "********")
}

func TestKeysCanBeReplacedOneAtATime(t *testing.T) {
	b := newBastion(t)
	b.run("old-password")
	for _, file := range []string{b.Keys.Secrets[1], b.Keys.Spare[0]} {
		b.write(file, "second "+file)
		b.shows("old-password", "********")
	}
	b.write(b.Keys.Secrets[1], "first")
	b.write(b.Keys.Spare[0], "first for SSH")
	var masker mask.Masker
	masker.Add("new-password")
	memory, err := Open(&masker, b.Options)
	if err == nil || !strings.Contains(err.Error(), "none of the site's keys opens") || memory.String("new-password") != mask.Hidden {
		t.Errorf("with no key that fits, the error is %v, and today's secret is %s", err, memory.String("new-password"))
	}
}

func TestALineThatWasCutShortSpoilsNoOther(t *testing.T) {
	b := newBastion(t)
	b.run("before-the-crash")
	file, text := b.traces()
	b.write(file, text+text[:len(text)/2])
	b.run("after-the-crash")
	b.shows("before-the-crash after-the-crash", "******** ********")
}

func TestFormat1IsRead(t *testing.T) {
	b := newBastion(t)
	b.StateDir, b.DryRun = "testdata/format1", true
	b.shows("-old-password\n-localhost\n", "-********\n-localhost\n")
}
