package puppet

import (
	"encoding/json"
	"errors"
	"testing"
)

// The recorded cases in lab/e2e hold PuppetDB's own answers. These are the
// queries that only a host which is not Puppet would send.
func TestAMalformedQueryIsRefused(t *testing.T) {
	e := export{Title: "a", Tags: []string{"x"}}
	for _, text := range []string{`["tag"]`, `["tag", "==", ["x"]]`, `["tag", "=~", "x"]`, `[1, "==", 1]`, `["a", "and", "b"]`, `[["tag", "==", "x"], "and", [null, null, null]]`} {
		var filter []any
		if err := json.Unmarshal([]byte(text), &filter); err != nil {
			t.Fatal(err)
		}
		if _, err := e.matches(filter); !errors.Is(err, errQuery) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}
