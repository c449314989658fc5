package puppet

import (
	"os"
	"path/filepath"
	"testing"
)

func TestEnvironmentConfIsReadByPuppetsRules(t *testing.T) {
	for text, want := range map[string]string{
		"# manifest = a\n  manifest=b ":               "b",
		"manifest = a\nmanifest = b":                  "a",
		"[agent]\nmanifest = a\n[main]\nmanifest = b": "b",
		`manifest = "echo 'a'"`:                       "echo 'a'",
		"modulepath = m\n  manifest = a ; b # c":      "a ; b # c",
	} {
		file := filepath.Join(t.TempDir(), "environment.conf")
		must(t, os.WriteFile(file, []byte(text), 0o600))
		conf, err := environmentConf(file)
		must(t, err)
		if conf["manifest"] != want {
			t.Errorf("%q gives the manifest %q, want %q", text, conf["manifest"], want)
		}
	}
}
