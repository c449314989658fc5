package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"bridge/internal/yaml11"
)

func TestReclassSettings(t *testing.T) {
	r := Reclass{InventoryBaseURI: "/srv/reclass", NodesURI: "../nodes", ClassesURI: "/opt/classes"}
	if got := r.Private(); !slices.Equal(got, []string{"/srv/reclass", "/srv/nodes", "/opt/classes"}) {
		t.Errorf("the private folders are %q", got)
	}
	for text, want := range map[string]string{
		"storage_type: yaml_git":     "only yaml_fs",
		"class_mappings: ['/web a']": "not a class mapping",
		"class_mappings: ['web*']":   "not a class mapping",
		"class_mappings: ['/(/ a']":  "not a valid regex",
		"export_sentinels: ['$[']":   "write a pair",
	} {
		root, err := yaml11.Parse("bridge.yaml", []byte(text))
		if err == nil {
			err = root.Decode(&r)
		}
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "bridge.yaml:1: ") || !strings.Contains(got, want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
