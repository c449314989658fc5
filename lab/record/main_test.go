package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestOnlyExpectIsWritten(t *testing.T) {
	const expect = `"expect": {"web": {"/etc/out/b": "<ü>\n", "/etc/out/a": ""}, "lb": "fails", "db": {}}`
	before := `{"name": "a/old", "z": {"expect":1.0}, "expect": {"web": "fails"}, "reasons": {"lb": "\u00fc"}}
{"name": "b/not-chosen", "expect": {}}
{"name": "a/new"}
`
	want := `{"name": "a/old", "z": {"expect":1.0}, ` + expect + `, "reasons": {"lb": "\u00fc"}}
{"name": "b/not-chosen", "expect": {}}
{"name": "a/new", ` + expect + "}\n"

	file := filepath.Join(t.TempDir(), "cases.jsonl")
	if err := os.WriteFile(file, []byte(before), 0o644); err != nil {
		t.Fatal(err)
	}
	err := recordFile(file, "^a/", func([]byte) ([]outcome, error) {
		files := []member{{"/etc/out/b", quote("<ü>\n")}, {"/etc/out/a", quote("")}}
		return []outcome{{host: "web", files: files}, {host: "lb", failure: "on purpose"}, {host: "db"}}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	got, _ := os.ReadFile(file)
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Error(diff)
	}
}
