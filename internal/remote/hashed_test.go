package remote

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func TestHashedNamesAreSearchedForOnce(t *testing.T) {
	var lines []string
	keys := map[string]ssh.PublicKey{}
	add := func(name string) {
		public, _, _ := ed25519.GenerateKey(nil)
		keys[name], _ = ssh.NewPublicKey(public)
		lines = append(lines, knownhosts.HashHostname(name)+" "+string(ssh.MarshalAuthorizedKey(keys[name])))
	}
	for i := range 2*hashedBlock + 1 {
		add(fmt.Sprint("host", i))
	}
	names := []string{"host0", "host200", fmt.Sprint("host", 2*hashedBlock), "new"}
	file, cache := filepath.Join(t.TempDir(), "known_hosts"), map[string][]byte{}
	command := func(when string, wantSearches int) {
		t.Helper()
		if err := os.WriteFile(file, []byte(strings.Join(lines, "")), 0o600); err != nil {
			t.Fatal(err)
		}
		searches := 0
		k, err := loadHostKeys([]string{file}, Options{Recall: func(key string, compute func() ([]byte, error)) (_ []byte, err error) {
			if cache[key] == nil {
				searches++
				cache[key], err = compute()
			}
			return cache[key], err
		}})
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range names {
			got, want := k.listed(name+":22"), keys[name]
			if want == nil && len(got) > 0 || want != nil && (len(got) != 1 || !sameKey(want)(got[0])) {
				t.Errorf("%s: %s has the keys %v, want %v", when, name, got, want)
			}
		}
		if searches != wantSearches {
			t.Errorf("%s: %d searches, want %d", when, searches, wantSearches)
		}
	}
	command("at first", len(names))
	command("again", 0)
	add("new")
	command("with a line appended", 0)
	lines = slices.Delete(lines, 0, 1)
	delete(keys, "host0")
	command("with a line removed", len(names))
	for _, damage := range []string{"[5]", "[-1]", "[9999]", "["} {
		for key := range cache {
			cache[key] = []byte(damage)
		}
		command("with "+damage+" in the cache", 0)
	}
}
