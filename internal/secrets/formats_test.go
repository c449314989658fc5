package secrets

import (
	"os"
	"strings"
	"testing"

	"filippo.io/age"

	"bridge/internal/yaml11"
)

// The fixtures here were made by the real ansible-vault and sops.
func fixture(name string) string { return string(must(os.ReadFile(name))) }

func encryptedFolder(t *testing.T, files map[string]string) Options {
	files["age.key"], files["pass"] = fixture("sops/testdata/test-only.key"), "marked pass\n"
	opts := folder(t, files)
	opts.VaultPasswordFile = opts.Dir + "/pass"
	return opts
}

func TestVaultFilesAndValues(t *testing.T) {
	whole := fixture("vault/testdata/plain")
	opts := encryptedFolder(t, map[string]string{
		"group_vars/web/vault": whole,
		"group_vars/web.yaml":  "port: 80\nlist:\n- &v !vault |\n  " + strings.ReplaceAll(whole, "\n", "\n  ") + "\nagain: *v\n",
		"common.json":          `{"k": {"__ansible_vault": "` + strings.ReplaceAll(fixture("vault/testdata/labelled"), "\n", `\n`) + `"}}`,
		"host_vars/db":         fixture("vault/testdata/empty"),
		"files/key":            fixture("vault/testdata/labelled"),
	})
	s := must(Open(opts))
	var got []any
	for _, f := range must(s.For(web)) {
		got = append(got, must(yaml11.Parse("", f.Data)).Value())
	}
	const text = "k: marked value\n"
	equal(t, got, []any{
		map[string]any{"k": "marked value"}, map[string]any{"port": 80, "list": []any{text}, "again": text}, map[string]any{"k": "/wBtYXJrZWQ="},
	})
	equal(t, len(must(s.For(db))), 2)
	equal(t, string(must(s.Source("files/key")).Data), "\xff\x00marked")
	equal(t, opts.Mask.String("marked value"), "********")
	equal(t, s.Places(web, "k"), []Place{{"group_vars/web/vault", 1}, {"common.json", 1}})
	_, err := s.Source("pass")
	refused(t, err, "never leaves the bastion")

	opts.VaultPasswordFile = opts.AgeIdentity
	_, err = must(Open(opts)).For(web)
	refused(t, err, "group_vars/web/vault: cannot be decrypted", "secrets.vault_password_file")
}

func TestSopsFiles(t *testing.T) {
	encrypted := func(name string) string { return fixture("sops/testdata/encrypted/" + name) }
	opts := encryptedFolder(t, map[string]string{
		"group_vars/web.sops.yaml": encrypted("types.yaml"), "group_vars/web.yaml": "multi: plain", "common.json": encrypted("types.json"),
		"host_vars/db.yaml": strings.Replace(encrypted("encrypted_regex.yaml"), "someone", "another", 1), ".sops.yaml": "creation_rules: []",
		"files/key": encrypted("binary.key"), "files/config.yaml": encrypted("small.yaml"),
		"files/sealed.age": aged(must(readAgeIdentity("sops/testdata/test-only.key"))[0].(*age.X25519Identity).Recipient(), encrypted("small.yaml")),
	})
	s := must(Open(opts))
	files := must(s.For(web))
	equal(t, Names(files), []string{"group_vars/web.sops.yaml", "group_vars/web.yaml", "common.json"})
	for i, name := range map[int]string{0: "types.yaml", 2: "types.json"} {
		equal(t, must(yaml11.Parse("", files[i].Data)).Value(), must(yaml11.Parse("", yaml11.FromJSON([]byte(fixture("sops/testdata/decrypted/"+name))))).Value())
	}
	equal(t, strings.Contains(string(files[0].Data), "\nbin: !!binary "), true)
	line := 1 + strings.Count(strings.Split(encrypted("types.yaml"), "\no_unencrypted")[0], "\n") + 1
	equal(t, s.Places(web, "o_unencrypted"), []Place{{"group_vars/web.sops.yaml", line}})
	equal(t, string(must(s.Source("files/key")).Data), "\xff\x00x")
	equal(t, string(must(s.Source("files/sealed")).Data), encrypted("small.yaml"))
	equal(t, opts.Mask.String("marked text, marked-value, _unencrypted"), "********, ********, _unencrypted")
	_, err := s.For(db)
	refused(t, err, "host_vars/db.yaml: cannot be decrypted: its sops MAC does not match")
	equal(t, len(s.Problems()), 1)
}

func TestSopsNumbersAndClearValues(t *testing.T) {
	opts := encryptedFolder(t, map[string]string{
		"common.json": fixture("sops/testdata/encrypted/numbers.json"), "host_vars/db.yaml": fixture("sops/testdata/encrypted/encrypted_regex.yaml"),
	})
	s := must(Open(opts))
	equal(t, must(yaml11.Parse("", must(s.For(web))[0].Data)).Value(), any(map[string]any{
		"account": 123456789012, "limit": 1000000, "ratio": 0.5, "small": 1e-7, "list": []any{-20000000}, "n_unencrypted": 3000000,
	}))
	equal(t, opts.Mask.String("123456789012 1000000 3000000 someone marked-value"), "******** ******** 3000000 someone ********")
	equal(t, []bool{s.Hides(db, "user"), s.Hides(db, "password"), s.Hides(db, "list")}, []bool{false, true, true})
}
