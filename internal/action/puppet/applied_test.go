package puppet

import (
	"encoding/json"
	"os"
	"testing"

	"bridge/internal/action/puppet/catalog"
	"bridge/internal/record/facts"
	"bridge/internal/system/store"
	"bridge/runner"
)

func motdOutline(t *testing.T, content string) *catalog.Outline {
	forHost, _ := json.Marshal(map[string]string{
		"catalog": `{"resources": [{"type": "File", "title": "/etc/motd", "parameters": {"mode": "0644", "content": "` + content + `\n"}}]}`,
	})
	whole, err := catalog.Read(catalog.Source{ForHost: forHost, Redacted: map[string][]string{"File": {}}})
	must(t, err)
	return whole.Outline(func(text string) string { return text }, os.ReadFile)
}

// testdata/applied has a catalog as it was first stored, and its key. They are never changed.
func TestAStoredCatalogStillCompares(t *testing.T) {
	key, err := (&facts.Store{KeyFile: "testdata/applied/key"}).Cipher()
	must(t, err)
	var last applied
	must(t, store.ReadSealed("testdata/applied/catalog.json", key, &last))
	var same, changed runner.Result
	motdOutline(t, "old").Since(last.Outline, &same)
	motdOutline(t, "new").Since(last.Outline, &changed)
	if same.Changed != 0 || changed.Changed != 1 || last.Outline.Sum != motdOutline(t, "old").Sum {
		t.Fatalf("the same catalog gives %+v, and another %+v", same, changed)
	}
	wantText(t, changed.Resources[0].Diff+string(last.Asked.Facts), "-old\n+new\n", `{"rack":"r1"}`)
}
