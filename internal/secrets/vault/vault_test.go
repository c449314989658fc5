package vault

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The files in testdata were made by ansible-vault 2.14 with the password
// "marked pass". lab/e2e makes fresh ones.

func fixture(t *testing.T, name string) string {
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func key(t *testing.T, name, text string, mode os.FileMode) *Key {
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(text), mode); err != nil {
		t.Fatal(err)
	}
	return NewKey(file)
}

func TestDecrypt(t *testing.T) {
	plain, labelled := fixture(t, "plain"), fixture(t, "labelled")
	file := key(t, "pass", " marked pass\r\n\n", 0o600)
	for _, c := range []struct {
		key        *Key
		text, want string
	}{
		{file, plain, "k: marked value\n"},
		{file, plain, "k: marked value\n"},
		{file, "\ufeff" + strings.ReplaceAll(plain, "\n", " \r\n  "), "k: marked value\n"},
		{file, labelled, "\xff\x00marked"},
		{file, fixture(t, "empty"), ""},
		{key(t, "pass.sh", "#!/bin/sh\n[ $# = 0 ] && echo 'marked pass'", 0o700), labelled, "\xff\x00marked"},
		{key(t, "keyring-client.sh", "#!/bin/sh\n[ \"$*\" = '--vault-id prod' ] && echo 'marked pass'", 0o700), labelled, "\xff\x00marked"},
	} {
		if got, err := c.key.Decrypt([]byte(c.text)); err != nil || string(got) != c.want {
			t.Errorf("got %q and %v, want %q", got, err, c.want)
		}
	}
}

func TestErrorsGiveTheRemedyAndNoSecret(t *testing.T) {
	plain, right := fixture(t, "plain"), key(t, "pass", "marked pass", 0o600)
	for _, c := range []struct {
		key        *Key
		text, want string
	}{
		{NewKey(""), plain, "set secrets.vault_password_file"},
		{NewKey(t.TempDir() + "/missing"), plain, "correct secrets.vault_password_file"},
		{key(t, "pass", "marked wrong", 0o600), fixture(t, "labelled"), `vault ID "prod"`},
		{key(t, "pass", "\n", 0o600), plain, "empty password"},
		{key(t, "pass", "marked pass", 0o700), plain, "chmod -x"},
		{key(t, "pass", "#!/bin/sh\necho marked; echo marked >&2; exit 3", 0o700), plain, "exit status 3"},
		{right, "marked", "not ansible-vault text"},
		{right, "$ANSIBLE_VAULT;1.1", "damaged"},
		{right, plain[:len(plain)-9], "damaged"},
		{right, strings.Replace(plain, "1.1;AES256", "1.0;AES", 1), "rekey"},
	} {
		_, err := c.key.Decrypt([]byte(c.text))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "marked") {
			t.Errorf("got the error %v, want one with %q and no secret", err, c.want)
		}
	}
}
