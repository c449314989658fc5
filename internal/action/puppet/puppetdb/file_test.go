package puppetdb_test

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"bridge/internal/action/puppet/puppetdb"
	"bridge/internal/system/store"
	"bridge/lab/queries"
)

func TestFormat1StillOpens(t *testing.T) {
	nodes := []puppetdb.Node{{Certname: "web1", Files: []string{"testdata/format1"}}}
	answers(t, nodes, `inventory {}`, `[{"certname":"web1","timestamp":"2030-01-31T12:00:00.000Z","environment":"production",`+
		`"facts":{"site":{"dc":"ams","rack":1},"trusted":{"hostname":"web1"}},"trusted":{"hostname":"web1"}}]`, "secret-1")
	answers(t, nodes, `resources[type, title, tags, exported, file, line, parameters] { limit 1 }`,
		`[{"type":"Class","title":"Web","tags":["class"],"exported":false,"file":"site.pp","line":3,"parameters":{"port":81}}]`, "secret-1")
}

func TestAFileIsPrivate(t *testing.T) {
	file := webNodes(t)[0].Files[0]
	data, err := os.ReadFile(file)
	must(t, err)
	for _, text := range []string{"secret-", "production", "rack", "Probe"} {
		if bytes.Contains(data, []byte(text)) {
			t.Errorf("the file shows %q", text)
		}
	}
	if info, _ := os.Stat(file); info.Mode()&0o037 != 0 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestDamageIsAnErrorThatNamesTheHost(t *testing.T) {
	nodes := webNodes(t)
	everything := parse(t, `resources { certname in inventory[certname] { facts.site.dc = "ams" } }`)
	fails := func(what, letter string) error {
		t.Helper()
		_, _, err := everything.Run(nodes, queries.Key(letter))
		if err == nil || !strings.Contains(err.Error(), "web1") {
			t.Errorf("%s: %v", what, err)
		}
		return err
	}
	_ = fails("another key", "x")
	file := nodes[1].Files[0]
	good, err := os.ReadFile(file)
	must(t, err)
	for i := range good {
		flipped := slices.Clone(good)
		flipped[i] ^= 1
		for what, data := range map[string][]byte{"a flipped bit": flipped, "a cut": good[:i]} {
			must(t, os.WriteFile(file, data, 0o600))
			_ = fails(what, "k")
		}
	}
	other, err := os.ReadFile(nodes[0].Files[0])
	must(t, err)
	lastColumn := len(`{"port":81}{"password":"secret-1"}`) + 2 + queries.Key("k").Overhead()
	must(t, os.WriteFile(file, slices.Concat(good[:len(good)-lastColumn], other[len(other)-lastColumn:]), 0o600))
	_ = fails("another file's column", "k")

	must(t, os.WriteFile(file, bytes.Replace(good, []byte("\n\x00\x00\x00\x01"), []byte("\n\x00\x00\x00\x02"), 1), 0o600))
	if _, newer := errors.AsType[*store.NewerError](fails("a newer format", "k")); !newer {
		t.Error("a newer format is not reported as one")
	}
	if err := puppetdb.Write(file, webCatalog(1), queries.Key("k")); err == nil {
		t.Error("a newer format was overwritten")
	}
	must(t, os.Remove(file))
	_ = fails("no file", "k")
}
