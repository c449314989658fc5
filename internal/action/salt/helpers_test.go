package salt

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bridge/internal/action/salt/master"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/target"
	"bridge/internal/text/yaml11"
)

// labMatcher has a renderer only with the tag lab. Without one it reads only names and globs.
var labMatcher target.Matcher

func mapOf(t *testing.T, text string) *pydata.Map {
	t.Helper()
	root, err := yaml11.Parse("test", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return pydata.FromYAML(root).(*pydata.Map)
}

func jsonOf(t *testing.T, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// writeFiles writes files under a new folder, and returns it.
func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func masterOf(t *testing.T, text string) master.Config {
	t.Helper()
	return master.Config{Found: true, Settings: mapOf(t, cmp.Or(text, "{}"))}
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
