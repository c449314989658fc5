package secrets

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"io"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"filippo.io/age/armor"
	"github.com/google/go-cmp/cmp"
	"github.com/smallstep/pkcs7"
	"golang.org/x/crypto/ssh"

	"bridge/internal/secrets/mask"
	"bridge/internal/yaml11"
	"bridge/inventory"
)

// Here the files are made by libraries. lab/e2e makes them with age and eyaml.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// refused checks an error's text, and that it holds no marked secret.
func refused(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "marked") {
			t.Errorf("got the error %v, want one with %q and no secret", err, part)
		}
	}
}

var (
	ageKey = must(age.GenerateX25519Identity())
	rsaKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })
	web    = &inventory.Host{ID: "Web1.example.org", Name: "Web1.example.org", Groups: []string{"all", "prod", "web"}, CloudGroups: []string{"prod"}}
	db     = &inventory.Host{ID: "db", Name: "db", Groups: []string{"all"}}
)

func aged(to age.Recipient, text string) string {
	var out bytes.Buffer
	w := must(age.Encrypt(&out, to))
	must(io.WriteString(w, text))
	w.Close()
	return out.String()
}

func armored(data string) string {
	var out bytes.Buffer
	w := armor.NewWriter(&out)
	must(io.WriteString(w, data))
	w.Close()
	return out.String()
}

func encrypted(key *rsa.PrivateKey, text string) []byte {
	return must(pkcs7.Encrypt([]byte(text), []*x509.Certificate{{SerialNumber: big.NewInt(7), RawIssuer: []byte{0x30, 0}, PublicKey: &key.PublicKey}}))
}

func token(der []byte) string { return "ENC[PKCS7," + base64.StdEncoding.EncodeToString(der) + "]" }
func enc(text string) string  { return token(encrypted(rsaKey(), text)) }

func init() { pkcs7.ContentEncryptionAlgorithm = pkcs7.EncryptionAlgorithmAES256CBC }

// folder writes a secrets folder that holds its own keys. A text that starts
// with "-> " makes a symlink.
func folder(t *testing.T, files map[string]string) Options {
	dir := filepath.Join(t.TempDir(), "secrets")
	all := map[string]string{
		"age.key":   "# a comment\r\n" + ageKey.String() + " \r\n",
		"eyaml.pem": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(rsaKey())})),
	}
	for name, text := range files {
		all[name] = text
	}
	for name, text := range all {
		file := filepath.Join(dir, name)
		must(0, os.MkdirAll(filepath.Dir(file), 0o700))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			must(0, os.Symlink(target, file))
		} else {
			must(0, os.WriteFile(file, []byte(text), 0o600))
		}
	}
	return Options{Dir: dir, AgeIdentity: dir + "/age.key", EyamlKey: dir + "/eyaml.pem", Mask: &mask.Masker{}}
}

func TestWhoReceivesWhat(t *testing.T) {
	opts := folder(t, map[string]string{
		"host_vars/web1.example.org":          "k: 1",
		"host_vars/web1.example.org.yaml~":    "k: {",
		"host_vars/web1.example.org.yaml.bak": "k: {",
		"host_vars/.web1.yaml.swp":            "\x00",
		"host_vars/README.md":                 "Words.",
		"host_vars/gone.yaml":                 "",
		"group_vars/web/10-base.yml":          "k: 2",
		"group_vars/web/20-vault":             "k: 3",
		"group_vars/web/tls.key":              "not: [yaml",
		"group_vars/web.json":                 "{\n\t\"k\": 4\n}",
		"group_vars/prod.age":                 aged(ageKey.Recipient(), "k: 5"),
		"group_vars/all.yaml.age":             armored(aged(ageKey.Recipient(), "\ufeffk: 6\r\n")),
		"common.eyaml":                        "k: " + enc("7"),
		"web.yaml":                            "k: 8",
		"files/config.yaml":                   "k: 9",
	})
	s := must(Open(opts))
	var got []string
	for _, f := range must(s.For(web)) {
		got = append(got, f.Name+" "+f.OnHost+" "+must(yaml11.Parse("", f.Data)).Get("k").Text)
	}
	equal(t, got, []string{
		"host_vars/web1.example.org host_vars/web1.example.org.yaml 1",
		"group_vars/web/20-vault group_vars/web/20-vault.yaml 3",
		"group_vars/web/10-base.yml group_vars/web/10-base.yaml 2",
		"group_vars/web.json group_vars/web.yaml 4",
		"group_vars/prod.age group_vars/prod.yaml 5",
		"group_vars/all.yaml.age group_vars/all.yaml 6",
		"common.eyaml common.yaml 7",
	})
	equal(t, s.NamesFor(db), []string{"group_vars/all.yaml.age", "common.eyaml"})
	equal(t, s.Unreceived([]*inventory.Host{web, db}),
		[]string{"host_vars/gone.yaml", "host_vars/web1.example.org.yaml.bak", "host_vars/web1.example.org.yaml~", "web.yaml"})
	equal(t, len(s.Problems()), 0)

	opts.Trusted = func(h *inventory.Host) *inventory.Host {
		return &inventory.Host{ID: h.ID, Groups: []string{"all", "web"}}
	}
	equal(t, slices.Contains(must(Open(opts)).NamesFor(web), "group_vars/prod.age"), false)
}

func TestEyamlKeepsTheRestOfTheFile(t *testing.T) {
	folded := enc("line one\nline two\n\n")
	rest := "list: [yes, 'yes', 0644, '0644', 1:30, ~, '', 2020-01-02, !!str 12, [], {}]\nsymbol: :name\n80: port\ntext: |\n  a\n   b\n'<<': x\n"
	opts := folder(t, map[string]string{"common.eyaml": "folded: >\n  " + folded[:60] + "\n  " + folded[60:] + "\n" +
		"number: " + enc("123456") + "\nbase: &base {url: 'db://" + enc("user") + ":" + enc("ENC[PKCS7,x]") + "@h'}\nmerged: {<<: *base}\n" +
		"binary: " + enc("\xff\xfebinary") + "\nbare: " + strings.Replace(enc("no method"), "PKCS7,", "", 1) + "\n" + rest})
	want := `{folded: "line one\nline two\n\n", number: "123456", base: &b {url: "db://user:ENC[PKCS7,x]@h"}, merged: *b, binary: //5iaW5hcnk=, bare: no method}`
	values := must(yaml11.Parse("", []byte(rest))).Value().(map[string]any)
	for key, value := range must(yaml11.Parse("", []byte(want))).Value().(map[string]any) {
		values[key] = value
	}
	f := must(must(Open(opts)).For(db))[0]
	equal(t, f.Root.Value(), any(values))
	equal(t, must(yaml11.Parse("", f.Data)).Value(), any(values))
	for _, line := range []string{"\nsymbol: :name\n", "\n80: port\n", "- 2020-01-02\n", "\nbinary: !!binary "} {
		equal(t, strings.Contains(string(f.Data), line), true)
	}
	equal(t, opts.Mask.String("line two, 123456, \xff\xfebinary"), "********, ********, ********")
}

func TestWhatIsMasked(t *testing.T) {
	opts := folder(t, map[string]string{
		"host_vars/unlisted.yaml": "a: &a first-secret\nsysadmins: [someone, *a]\nkey_name: {pin: 0x1F2E3D4C}\nlookup_options: {a: {convert_to: Sensitive}}",
		"files/deep/key":          "second-secret\n",
		"other/key.age":           aged(ageKey.Recipient(), "third-secret"),
		"other/asked":             "fourth-secret",
		"emergency":               "a-host-name",
	})
	opts.PublicKeys = []string{"sysadmins"}
	must(must(Open(opts)).Source("other/asked"))
	const public = "someone key_name Sensitive a-host-name"
	equal(t, opts.Mask.String("first-secret second-secret third-secret fourth-secret 523124044 "+public), strings.Repeat("******** ", 5)+public)
}

func TestWhatWillNotDecryptFailsOnlyItsHosts(t *testing.T) {
	good, der := aged(ageKey.Recipient(), "k: marked"), encrypted(rsaKey(), "marked, and longer than a block")
	der[len(der)-17] ^= 0x80 // the length of the padding
	for _, c := range []struct{ suffix, text, want string }{
		{".yaml.age", aged(must(age.GenerateX25519Identity()).Recipient(), "k: marked"), "not encrypted to secrets.age_identity"},
		{".yaml.age", good[:len(good)-1], "damaged"},
		{".yaml.age", "age-encryption.org/v1\nmarked\n", "damaged"},
		{".yaml.age", "k: marked", "not an age file"},
		{".yaml.age", aged(ageKey.Recipient(), "\nk: *marked"), ":2: not valid YAML"},
		{".yaml", good, "add .age"},
		{".yaml", "\nk: " + token(encrypted(must(rsa.GenerateKey(rand.Reader, 1024)), "marked")), ":2: cannot be decrypted: it is damaged, or not encrypted to secrets.eyaml_key"},
		{".yaml", "k: " + token(der), "damaged"},
		{".yaml", "k: " + enc("marked")[:200], "damaged"},
		{".yaml", "k: ENC[PKCS7,bWFya2Vk]", "damaged"},
		{".eyaml", "k: ENC[GPG,bWFya2Vk]", "not PKCS7"},
		{".yaml", "k: ENC[AES256_GCM,data:bWFya2Vk,type:str]", "sops section is missing"},
		{".eyaml", "k: DEC(1)::PKCS7[marked]!", "eyaml edit"},
		{".yaml", "$ANSIBLE_VAULT;1.1;AES256\n6162\n", "ansible-vault"},
		{".yaml", "k: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  6162\n", "ansible-vault"},
	} {
		s := must(Open(folder(t, map[string]string{"group_vars/web" + c.suffix: c.text, "common.yaml": "k: ENC[ordinary]"})))
		_, err := s.For(web)
		refused(t, err, "group_vars/web"+c.suffix, c.want)
		equal(t, Names(must(s.For(db))), []string{"common.yaml"})
		equal(t, len(s.NamesFor(web)), 2)
		equal(t, len(s.Problems()), 1)
	}
}

func TestKeys(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	opts := folder(t, map[string]string{
		"host_vars/db.age":    aged(must(agessh.NewEd25519Recipient(must(ssh.NewPublicKey(public)))), "k: v"),
		"group_vars/web.yaml": "k: " + enc("v"),
		"age.key":             string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(private, "")))),
		"eyaml.pem":           string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(rsaKey()))})),
		"garbage":             "AGE-SECRET-KEY-marked",
	})
	equal(t, must(Open(opts)).Problems(), nil)
	for _, key := range []string{"", opts.Dir + "/missing", opts.Dir + "/garbage"} {
		opts.AgeIdentity, opts.EyamlKey = key, key
		problems := must(Open(opts)).Problems()
		refused(t, problems[0], "group_vars/web.yaml:1", "secrets.eyaml_key")
		refused(t, problems[1], "host_vars/db.age", "secrets.age_identity")
	}
}

func TestMalformedFoldersAreRefused(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"db.yaml:2: not valid YAML":        {"host_vars/db.yaml": "a: b\nk: 'marked"},
		"db.yaml:2: a value starts with !": {"host_vars/db.yaml": "a: b\nk: !marked"},
		"db.yaml:1: a value starts with &": {"host_vars/db.yaml": "k: &marked\na: b"},
		"holds a list":                     {"host_vars/db.yaml": "- marked"},
		"or move it to files/":             {"host_vars/db.key": "marked"},
		"are for the same hosts":           {"host_vars/db.yaml": "", "host_vars/db.yaml.age": ""},
		"a link to nothing":                {"host_vars/db.yaml": "-> nowhere"},
		"not a regular file":               {"host_vars/db.yaml": "-> /dev/null"},
		"cannot read the secrets fo":       {"host_vars": "-> nowhere"},
	} {
		_, err := Open(folder(t, files))
		refused(t, err, want)
	}
}

func TestSources(t *testing.T) {
	opts := folder(t, map[string]string{
		"files/a.age": aged(ageKey.Recipient(), "\xef\xbb\xbf\x00\r\n"), "files/both": "", "files/both.age": "",
		"files/key": "-> ../age.key", "files/vault": "$ANSIBLE_VAULT;1.1", "files/loop": "-> ..",
		"files/linked": "-> ../../code/tls", "../code/tls/deep/key": "linked",
	})
	s := must(Open(opts))
	for _, src := range []string{"files/a", "./files/a.age"} {
		equal(t, must(s.Source(src)), Source{"files/a.age", []byte("\xef\xbb\xbf\x00\r\n")})
	}
	equal(t, string(must(s.Source("files/linked/deep/key")).Data), "linked")
	equal(t, slices.Contains(s.Paths(), opts.Dir+"/files/linked/deep/key"), true)
	for src, want := range map[string]string{
		"files/both": "both plain and", "files/key": "never leaves the bastion", "eyaml.pem": "never leaves the bastion",
		"files/vault": "ansible-vault", "files": "not a regular file", "files/none": "does not exist",
		"/etc/passwd": "outside", "files/../age.key": "outside",
	} {
		_, err := s.Source(src)
		refused(t, err, want)
	}
}

func TestAFileOfTheCodeHasOnlyItsEncryptedValuesMasked(t *testing.T) {
	opts := folder(t, nil)
	s := must(Open(opts))
	text := "port: 0644\nname: an ordinary value\ndb: {users: [&a '" + enc("first-secret") + "']}\nagain: *a\n"
	equal(t, HasEyaml([]byte(text)), true)
	d := must(s.DecryptFile("data/common.yaml", []byte(text)))
	equal(t, must(yaml11.Parse("", d.Data)).Value(),
		must(yaml11.Parse("", []byte("{port: 420, name: an ordinary value, db: {users: [first-secret]}, again: first-secret}"))).Value())
	equal(t, []int{d.Keys[0].Line, d.Keys[1].Line, len(d.Keys)}, []int{3, 4, 2})
	equal(t, string(must(s.DecryptPKCS7(strings.TrimSuffix(strings.TrimPrefix(enc("raw\n"), "ENC[PKCS7,"), "]")))), "raw\n")
	s.MaskValue("second-secret%{trusted.certname}")
	equal(t, opts.Mask.String("first-secret, second-secret, an ordinary value"), "********, ********, an ordinary value")
	_, err := s.DecryptFile("data/common.yaml", []byte("\nk: ENC[PKCS7,bWFya2Vk]"))
	refused(t, err, "data/common.yaml:2: cannot be decrypted")
}

func TestManyLargeFilesAreMaskedOnlyWhenAPlayAsks(t *testing.T) {
	files := map[string]string{"files/small": "small-secret"}
	for _, name := range []string{"a", "b", "c", "d"} {
		files["files/"+name] = name + "-secret" + strings.Repeat("\n", 900_000)
	}
	opts := folder(t, files)
	s := must(Open(opts))
	equal(t, s.Unmasked(), []string{"files/c", "files/d"})
	must(s.Source("files/d"))
	equal(t, opts.Mask.String("small-secret a-secret b-secret c-secret d-secret"), "******** ******** ******** c-secret ********")
}
