package reclass_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"bridge/internal/site/config"
	"bridge/internal/site/reclass"
	"bridge/internal/yaml11"
)

// A recorded case holds a model and what Python reclass 1.7.0 made of it.
type recorded struct {
	Name, Node, Error string
	Files             map[string]string
	Config            json.RawMessage
	Pillar            map[string]any `json:"input_pillar"`
	Expect            struct {
		Applications, Classes []any
		Environment           string
		Parameters            map[string]any
	}
}

// messages has a phrase of bridge's message for each kind of error in the cases.
var messages = map[string]string{
	"type-merge":            "cannot be merged over",
	"constant-changed":      "changes the constant",
	"duplicate-name":        "are both called",
	"class-not-found":       "has no file under",
	"class-loop":            "classes form a loop",
	"class-name-invalid":    "holds a space or a slash",
	"class-name-unresolved": "sees only the classes before it",
	"node-not-found":        "no node file",
	"yaml-syntax":           "not valid YAML",
	"reference-loop":        "references form a loop",
	"reference-missing":     "is not defined",
	"reference-syntax":      "lacks its closing",
	"query-syntax":          "query is not understood",
	"query-failed":          "the query needs node",
}

func TestRecordedCases(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.jsonl")
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			var c recorded
			decode(t, line, &c)
			t.Run(c.Name, c.run)
		}
	}
}

func (c recorded) run(t *testing.T) {
	var node *reclass.Node
	inv, err := reclass.Open(options(t, write(t, c.Files), string(c.Config)))
	if err == nil {
		node, err = inv.Node(c.Node, c.Pillar)
	}
	if c.Error != "" {
		if phrase, known := messages[c.Error]; !known || err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got error %v, want one of kind %s", err, c.Error)
		}
		return
	} else if err != nil {
		t.Fatal(err)
	}
	want := c.Expect.Parameters
	want["__reclass__"] = map[string]any{
		"nodename": c.Node, "environment": c.Expect.Environment, "applications": c.Expect.Applications, "classes": c.Expect.Classes,
	}
	var got map[string]any
	decode(t, string(node.PillarJSON()), &got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("pillar (-reclass +bridge):\n%s", diff)
	}
}

// decode keeps numbers as written, so that 1.0 differs from 1.
func decode(t *testing.T, text string, into any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		t.Fatal(err)
	}
}

// write puts files in a new folder.
func write(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// options reads settings as bridge.yaml has them under salt.reclass.
func options(t *testing.T, dir, settings string) reclass.Options {
	t.Helper()
	r := config.Reclass{InventoryBaseURI: dir}
	root, err := yaml11.Parse("bridge.yaml", []byte(settings))
	if err == nil {
		err = root.Decode(&r)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r.Options()
}
