package bundle

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bridge/internal/system/store"
)

func TestADamagedCacheIsRebuilt(t *testing.T) {
	dir, opts := site(t, map[string]string{"code/a": "first", "code/b": "second"})
	time.Sleep(clockTick + 100*time.Millisecond) // so that the files' stat can be trusted
	whole := func() {
		t.Helper()
		host := tree{}
		host.apply(t, take(t, opts), "none")
		equal(t, host, readTree(t, dir+"/code"))
	}
	cache := filepath.Join(opts.Cache, opts.Name)
	const overwrite = "printf xxxx | dd of=$(echo *.pack) bs=1 seek=30 conv=notrunc"
	for _, damage := range []string{"truncate -s 50 *.pack", ": >$(echo *.pack)", overwrite, "rm *.pack", "truncate -s 9 *.json", "rm *.json", "truncate -s 9 summary", "rm latest"} {
		whole()
		shell(t, cache, damage)
		whole()
	}

	// A disk that decays leaves a file's stat as it was.
	last, err := readSummary(cache)
	must(t, err)
	shell(t, cache, overwrite)
	last.Stamps = last.stamps(cache)
	must(t, store.Write(filepath.Join(cache, summaryFile), last))
	if _, err := take(t, opts).From("none"); err == nil || !strings.Contains(err.Error(), "the bastion's packed copy") {
		t.Error("a decayed pack gave", err)
	}
	whole()
}

func TestANameThatIsNotUTF8CostsNothing(t *testing.T) {
	dir, opts := site(t, map[string]string{"code/caf\xe9": "", "code/gone\xff": "", "code/\ufffd": "", "code/edited": "old"})
	first, host := take(t, opts), tree{}
	host.apply(t, first, "none")
	write(t, dir, map[string]string{"code/edited": "new"})
	must(t, os.Remove(dir+"/code/gone\xff"))
	equal(t, host.apply(t, take(t, opts), first.Hash), []string{"code/edited"})
	equal(t, host, readTree(t, dir+"/code"))
}

func TestAManifestThatLostAPathIsNotUsed(t *testing.T) {
	dir, opts := site(t, map[string]string{"code/gone\xff": "", "code/kept": ""})
	first, host := take(t, opts), tree{}
	host.apply(t, first, "none")
	shell(t, filepath.Join(opts.Cache, opts.Name), "sed -i s/RawPath/Unknown/ "+first.Hash+".json")
	must(t, os.Remove(dir+"/code/gone\xff"))
	host.apply(t, take(t, opts), first.Hash)
	equal(t, host, readTree(t, dir+"/code"))
}

func TestASummaryOfFormat1IsRead(t *testing.T) {
	var s summary
	must(t, store.Read("testdata/summary", &s))
	equal(t, []any{s.revision(), s.Pack, s.Stamps[1].Size, len(s.Warnings)}, []any{"3f2a91c07b-dirty/9e8d7c6b", "1798221200000000000.pack", int64(2300000), 1})
}
