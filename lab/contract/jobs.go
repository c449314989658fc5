package contract

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"strings"

	"bridge/internal/code/bundle"
	"bridge/internal/remote"
	"bridge/runner"
)

// noise returns bytes that do not compress.
func noise(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

func testResult(h *host) {
	t, large := h.begin(ample), noise(1200<<10) // several chunks of an upload
	var output buffer
	h.equal(t.Sent(), false)
	exit, err := t.try(remote.Job{
		Command: `cat; echo out; echo err >&2; cat "$BRIDGE_JOB/link" >"$BRIDGE_JOB/report"; echo "$BRIDGE_JOB" >job; printf 'a\036b'; exit 7`,
		Files:   []remote.File{{Name: "in/large", Data: large}, {Name: "link", Link: "in/large"}},
		Output:  &output,
		Rewrite: func(lines []byte) []byte { return bytes.ReplaceAll(lines, []byte("err"), []byte("error")) },
	})
	h.check(err)
	h.equal(exit.Code, 7)
	h.equal(string(exit.Report) == string(large), true)
	h.equal([]string{t.log.String(), output.String()}, []string{"out\nerror\na\x1eb", "out\nerror\na\x1eb"})
	h.equal(t.Sent(), true)
	t.Close()
	h.equal(h.exists(strings.TrimSpace(h.read("job"))), false)
}

func testSecrets(h *host) {
	h.needsRoot()
	t, secret := h.begin(ample), h.RunDir+"/secrets/a/b"
	defer t.Close()
	t.must(remote.Job{Command: "stat -c %a " + secret + "; cat " + secret, Secrets: []remote.File{{Name: "../a/b", Data: []byte("hunter2")}}})
	h.equal(t.log.String(), "600\nhunter2")
	h.equal(h.exists(h.RunDir+"/secrets"), false)
}

func testFixedFiles(h *host) {
	run := func(text string, unlocked bool) string {
		t := h.begin(ample)
		defer t.Close()
		t.must(remote.Job{
			Command: `cd "$BRIDGE_JOB"; cat a own lib/b`, Unlocked: unlocked,
			Files: []remote.File{{Name: "a", Data: []byte("1"), Fixed: true}, {Name: "own", Data: []byte("2")}, {Name: "lib/b", Data: []byte(text), Fixed: true}},
		})
		return t.log.String()
	}
	h.equal([]string{run("3", false), run("4", false), run("5", true)}, []string{"123", "124", "125"})
	h.needsRoot()
	// Only an edit to the host's copy can show that it is the one in use.
	_, err := h.RunAlone(h.Context(), remote.Job{Command: "for file in " + h.RunDir + "/scripts/*/1; do printf 0 >$file; done"}, io.Discard)
	h.check(err)
	h.equal(run("3", false), "120")
	_, err = h.RunAlone(h.Context(), remote.Job{Command: "rm -r " + h.RunDir + "/scripts"}, io.Discard)
	h.check(err)
	h.equal(run("3", false), "123")
}

func testCode(h *host) {
	h.needsRoot()
	dir, cache, tree := h.TempDir(), h.TempDir(), h.CacheDir+"/code/tree"
	sync := func() string {
		code, err := bundle.Take(h.Context(), bundle.Options{Name: "code", Sources: []bundle.Source{{Dir: dir, As: "a"}}, Cache: cache})
		h.check(err)
		defer code.Close()
		t := h.begin(ample)
		defer t.Close()
		t.must(remote.Job{Command: "cd " + tree + "/a; ls; cat text", Code: code, Last: true})
		return t.log.String()
	}
	large := noise(700 << 10)
	for name, data := range map[string][]byte{"text": []byte("one"), "old": nil, "large": large} {
		h.check(os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	h.equal(sync(), "large\nold\ntext\none")
	h.check(os.Remove(filepath.Join(dir, "old")))
	h.check(os.WriteFile(filepath.Join(dir, "text"), []byte("second"), 0o644))
	h.equal(sync(), "large\ntext\nsecond")
	h.write(tree+"/a/text", "edited by hand")
	h.equal(sync(), "large\ntext\nsecond")
	h.equal(h.read(tree+"/a/large") == string(large), true)
}

func testProceed(h *host) {
	t := h.beginIf(ample, func() error { return runner.Disabled.Errorf("just now") })
	_, err := t.try(remote.Job{Command: "touch ran"})
	h.fails(err, runner.Disabled, "just now")
	h.equal(t.Sent(), false)
	t.Close()
	h.awaitFree()
	h.equal(h.exists("ran"), false)
}

func testCappedOutput(h *host) {
	t := h.begin(ample)
	defer t.Close()
	t.must(remote.Job{Command: "dd if=/dev/zero bs=1048576 count=25 2>/dev/null; echo; echo the end"})
	kept, end, _ := strings.Cut(t.log.String(), "[bridge: the output passed 10 MiB")
	h.equal(len(kept) > remote.MaxOutput-128<<10 && len(kept) <= remote.MaxOutput, true)
	h.equal(strings.HasSuffix(end, "\nthe end\n"), true)
}

func testDaemon(h *host) {
	t := h.begin(ample)
	t.must(remote.Job{Command: "setsid sh -c 'timeout 180 sh -c \"" + hold + "\"; touch finished' &"})
	t.Close()
	h.check(h.kick())
	h.release()
	h.await("the daemon", func() bool { return h.exists("finished") })
}
