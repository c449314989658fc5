package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func loadSalt(t *testing.T, section string) (*Config, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "bridge.yaml")
	if err := os.WriteFile(file, []byte("salt: "+section+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(file)
}

func TestEnvironmentsKeepTheirOrder(t *testing.T) {
	c, err := loadSalt(t, "{file_roots: salt, pillar_roots: {qa: ['p/*', /both], base: /both}}")
	if err != nil {
		t.Fatal(err)
	}
	if err := os.MkdirAll(c.Abs("p/one"), 0o700); err != nil {
		t.Fatal(err)
	}
	if got := c.Salt.FileRoots.Of("base"); !slices.Equal(got, []string{c.Abs("salt")}) {
		t.Errorf("file_roots are %q", got)
	}
	if got := c.Salt.PillarRoots.Names(); !slices.Equal(got, []string{"qa", "base"}) {
		t.Errorf("the environments are %q", got)
	}
	if !slices.Contains(c.Private(), c.Abs("p/one")) {
		t.Errorf("a pillar root that a pattern gives is not among %q", c.Private())
	}
}

func TestOptionsOfOtherReclassVersions(t *testing.T) {
	c, err := loadSalt(t, "{reclass: {ignore_class_notfound: True, ignore_class_regexp: ['service.*'], reclass_source_path: /opt, pretty_print: True, allow_adapter_env_override: False}}")
	if err != nil || !slices.Equal(c.Salt.Reclass.Options().OptionalClasses, []string{"service.*"}) {
		t.Errorf("got %+v, %v", c, err)
	}
	for section, want := range map[string]string{
		"{reclass: {global_class_regexp: [a]}}":   "bridge.yaml:1: global_class_regexp is not in reclass 1.7.0",
		"{file_roots: {__env__: [/srv/__env__]}}": "bridge.yaml:1: bridge does not fill in __env__",
	} {
		if _, err := loadSalt(t, section); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", section, err)
		}
	}
}
