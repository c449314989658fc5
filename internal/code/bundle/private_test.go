package bundle

import (
	"io/fs"
	"strings"
	"testing"
)

func pem(digit string) string {
	return "-----BEGIN RSA PRIVATE KEY-----\n" + strings.Repeat(strings.Repeat(digit, 64)+"\n", 3) + "-----END RSA PRIVATE KEY-----\n"
}

// files lists what is not a folder under code/, with @ after each symlink.
func files(t *testing.T, s *Snapshot) string {
	var names []string
	must(t, fs.WalkDir(s, "code", func(name string, entry fs.DirEntry, err error) error {
		if name = strings.TrimPrefix(name, "code/"); entry.Type() == fs.ModeSymlink {
			names = append(names, name+"@")
		} else if !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return strings.Join(names, " ")
}

func refused(t *testing.T, opts Options, want string) {
	t.Helper()
	if _, err := Take(t.Context(), opts); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func TestCopiesAndBackupsOfPrivateFilesAreWithheldAndNamed(t *testing.T) {
	const ageKey = "AGE-SECRET-KEY-1QQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ\n"
	private := map[string]string{
		"code/id": pem("A"), "code/mqtt.yaml": "password: marked\n", "eyaml.pem": pem("B"), "age.key": "# created: today\n" + ageKey,
		"pass": "marked\n", "empty.yaml": "---\n# nothing yet\n{}\n", "ca.pem": "-----BEGIN CERTIFICATE-----\nAAAA\n", "README.md": "Some words.",
	}
	withheld := map[string]string{
		"code/id.bak": "older", "code/id.1": "older", "code/id.2026-01-02": "older", "code/id_old": "older", "code/mqtt.yaml~": "older",
		"code/.mqtt.yaml.swp": "b0VIM", "code/#mqtt.yaml#": "older", "code/mqtt.yaml.~2~": "older", "code/mqtt (copy).yaml": "older",
		"code/mqtt.bak": "older", "code/mqtt.yaml.save.1": "older", "code/.mqtt.yaml.un~": "older", "code/pillar.orig/db.sls": "older",
		"code/keys/private_key.pkcs7.pem": pem("B"), "code/keys/crlf": strings.ReplaceAll(pem("B"), "\n", "\r\n"),
		"code/keys/age": ageKey, "code/b/notes": "password: marked\n", "code/pass.txt": "marked\n",
	}
	dir, opts := site(t, map[string]string{
		"code/id.pub": "public", "code/idle.bak": "public", "code/mqtt.pp": "public", "code/b/id.bak": "public", "code/same-size": "public\n",
		"code/pillar.example": "public", "code/pillar/top.sls": "base: {'*': [a]}", "code/top.sls": "base: {'*': [a]}",
		"code/empty.yaml": private["empty.yaml"], "code/ca.pem": private["ca.pem"], "code/README.md": private["README.md"],
	})
	write(t, dir, private)
	write(t, dir, withheld)
	opts.Private = []string{dir + "/code/pillar", ""}
	for name := range private {
		opts.Private = append(opts.Private, dir+"/"+name)
	}
	s := take(t, opts)
	equal(t, files(t, s), "README.md b/id.bak ca.pem empty.yaml id.pub idle.bak mqtt.pp pillar.example same-size top.sls")
	equal(t, len(tree{}.apply(t, s, "none")), 13) // those and three folders
	equal(t, len(s.Warnings), len(withheld))
	for name := range withheld {
		if name = strings.TrimSuffix(name, "/db.sls"); !strings.Contains(strings.Join(s.Warnings, "\n"), dir+"/"+name+" is a ") {
			t.Errorf("no warning names %s", name)
		}
	}
	equal(t, shell(t, opts.Cache, "gzip -dcf x/*.pack | grep -ac 'marked\\|BBBB' || true"), "0")
}

func TestPrivateKeysThatGitDoesNotKeepGetAWarning(t *testing.T) {
	dir, opts := site(t, map[string]string{
		"code/.gitignore": "keys\nmodules\n", "code/spec/test.pem": pem("A"), "code/modules/m/test.pem": pem("B"),
		"code/modules/lib.rb": `key.start_with?("-----BEGIN RSA PRIVATE KEY-----")`,
		"code/keys/a":         pem("C"),
		"code/keys/b.json":    `{"key": "` + strings.ReplaceAll(pem("D"), "\n", `\n`) + `"}`,
		"code/keys/c":         strings.Replace(pem("E"), "\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n", 1),
	})
	equal(t, take(t, opts).Warnings, nil)
	shell(t, dir, "for d in code/modules/m code; do git -C $d init -q; git -C $d add .; git -C $d commit -qm all; done")
	warning, _, _ := strings.Cut(strings.ReplaceAll(strings.Join(take(t, opts).Warnings, "\n"), dir+"/code/", ""), ", which")
	equal(t, warning, "every host receives the private key in keys/a, keys/b.json, keys/c")
}
