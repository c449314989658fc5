package sops

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"filippo.io/age"
	"filippo.io/age/armor"
	"github.com/google/go-cmp/cmp"
)

// testdata/make has the real sops write the files here.

func fixture(t testing.TB, name string) string {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func decrypt(t testing.TB, name, text string) (string, error) {
	identities, _ := age.ParseIdentities(strings.NewReader(fixture(t, "test-only.key")))
	f, err := Decrypt(name, []byte(text), func(key []byte) ([]byte, error) {
		plain, err := age.Decrypt(armor.NewReader(bytes.NewReader(key)), identities...)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(plain)
	})
	if err != nil {
		return "", err
	}
	data, err := f.Bytes()
	return string(data), err
}

func TestFilesDecryptAsSopsDecryptsThem(t *testing.T) {
	files, _ := filepath.Glob("testdata/encrypted/*")
	if len(files) < 14 {
		t.Fatal("fixtures are missing:", files)
	}
	for _, file := range files {
		name := filepath.Base(file)
		text, want := fixture(t, "encrypted/"+name), fixture(t, "decrypted/"+name)
		switch name {
		case "sections.ini":
			continue
		case "comments.yaml": // a comment among a list's items is left out
			want = regexp.MustCompile(` *#.*\n`).ReplaceAllString(want, "")
		}
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
			got, err := decrypt(t, name, saved)
			if diff := cmp.Diff(want, got); diff != "" || err != nil || !IsEncrypted([]byte(saved)) {
				t.Errorf("%s: %v\n%s", name, err, diff)
			}
		}
	}
}

func TestAFileChangedWithoutSopsIsRefused(t *testing.T) {
	for _, c := range []struct{ name, pattern, replacement, want string }{
		{"small.yaml", `user: .*\n`, "", "MAC does not match"},
		{"small.yaml", `(password: .*\n)(port: .*\n)`, "$2$1", "MAC does not match"},
		{"small.yaml", `lastmodified: "2`, `lastmodified: "3`, "MAC does not match"},
		{"encrypted_regex.yaml", `someone`, "another", "MAC does not match"},
		{"lines.env", `(?m)^A=.*\n`, "", "MAC does not match"},
		{"documents.yaml", `(?s)^.*\n---\n`, "", "MAC does not match"},
		{"small.yaml", `password:`, "passphrase:", ":3: cannot be decrypted: this value is damaged, or was moved"},
		{"small.yaml", `(password: .*),iv:[^,]*`, "$1,iv:", ":3: cannot be decrypted: this value is damaged"},
		{"small.yaml", `password: .*`, "password: marked-value", ":3: cannot be decrypted: this value was added or changed"},
		{"mac_only_encrypted.yaml", `^`, "admin: marked\n", ":1: cannot be decrypted: this value was added or changed"},
		{"small.yaml", `(?s)sops:.*`, "", "sops section is missing"},
		{"small.yaml", `^`, "<<<<<<< marked\n", "not valid YAML"},
		{"small.yaml", `    age:`, "    pgp:", "no age key"},
		{"small.yaml", `    age:`, "    key_groups: [{}, {}]\n    age:", "several key groups"},
		{"sections.ini", `^`, "", "INI format"},
	} {
		_, err := decrypt(t, c.name, regexp.MustCompile(c.pattern).ReplaceAllString(fixture(t, "encrypted/"+c.name), c.replacement))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "marked") {
			t.Errorf("%s with %s replaced: got the error %v, want one with %q and no secret", c.name, c.pattern, err, c.want)
		}
	}
}

func FuzzDecrypt(f *testing.F) {
	for _, name := range []string{"small.yaml", "binary.key", "lines.env"} {
		f.Add(fixture(f, "encrypted/"+name))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := decrypt(t, "f", text); err != nil && strings.Contains(err.Error(), "marked-value") {
			t.Error("the error holds a secret:", err)
		}
	})
}
