package inventory

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"filippo.io/age/armor"

	"bridge/clouds"
	"bridge/internal/secrets/vault"
)

// vaultDir holds files that ansible-vault has encrypted, and their password.
var vaultDir, _ = filepath.Abs("testdata/vault")

var claimingServer = clouds.Server{ID: "u1", Name: "guest", Address: "192.0.2.9", Metadata: map[string]string{"group": "db", "at": "{{ db_password }}.example"}}

func encrypted(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(vaultDir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func vaultTag(t *testing.T) string { return fmt.Sprintf("!vault %q", encrypted(t, "value")) }

func (s *testSite) unlocked() *testSite {
	s.opts.Vault = vault.NewKey(filepath.Join(vaultDir, "password"))
	return s
}

func TestTheVaultIsDecryptedAndMasked(t *testing.T) {
	s := siteWith(t, "hosts", encrypted(t, "hosts"), "group_vars/db", encrypted(t, "vars"), "host_vars/sealed", "deep: {list: ["+vaultTag(t)+"]}",
		"c.yaml", "plugin: constructed\ncompose: {url: \"'db://' ~ token\", plain: 1 + 1}").unlocked()
	masked := map[string]bool{}
	s.opts.Secret = func(values ...string) { masked[values[0]] = true }
	inv := s.load()
	h := inv.Host("sealed")
	s.equal(s.disabled(inv), "sealed")
	s.equal(h.Vars, map[string]any{
		"token": "in-the-inventory", "db_password": "from-a-file", "pin": 48151623, "ansible_port": 2222,
		"deep": map[string]any{"list": []any{"from-a-value"}}, "url": "db://in-the-inventory", "plain": "2",
	})
	s.equal(sortedKeys(masked), []string{"48151623", "from-a-file", "from-a-value", "in-the-inventory"})
	printed, err := json.Marshal(inv.AnsibleList())
	s.check(err)
	for secret := range masked {
		s.equal(strings.Contains(string(printed), secret), false)
	}

	s.write("wrong", "not-the-password")
	s.opts.Vault = vault.NewKey("wrong")
	_, err = s.try()
	s.contains(fmt.Sprint(err), "hosts: it is damaged, or the password")
}

func TestTheVaultWithoutAPassword(t *testing.T) {
	s := siteWith(t, "hosts", "a k=lower", "host_vars/a", "k: "+vaultTag(t))
	h := s.load().Host("a")
	s.equal(h.Vars, map[string]any{})
	s.equal(h.AnsibleVars(), map[string]any{"k": map[string]any{"__ansible_vault": encrypted(t, "value")}})
	s.contains(s.warned(), "host_vars/a has values encrypted with ansible-vault")

	const condition = "plugin: constructed\ngroups: {disabled: pin is defined}"
	for want, files := range map[string][]string{
		"hosts: encrypted with ansible-vault":      {"hosts", encrypted(t, "hosts")},
		"host_vars/a:1: ansible_host is encrypted": {"hosts", "a", "host_vars/a", "ansible_host: " + vaultTag(t)},
		"c.yaml:2: the condition":                  {"hosts", "a", "host_vars/a", encrypted(t, "vars"), "c.yaml", condition},
		"emergency:2: the condition":               {"hosts", "a", "host_vars/a", encrypted(t, "vars"), "emergency", condition},
	} {
		_, err := siteWith(t, files...).try()
		s.contains(fmt.Sprint(err), want)
		s.contains(fmt.Sprint(err), "set secrets.vault_password_file")
	}
}

func TestOnlyAVaultValueThatIsUsedMustDecrypt(t *testing.T) {
	site := func(files ...string) *testSite {
		s := siteWith(t, append([]string{"hosts", "a k=lower", "host_vars/a", "via: '{{ k | default(1) }}'\nk: " + vaultTag(t)}, files...)...)
		s.write("other", "the password of another vault ID")
		s.opts.Vault = vault.NewKey("other")
		return s
	}
	const needed = "host_vars/a:2: k is encrypted with ansible-vault, and is needed"
	s := site()
	inv := s.load()
	s.equal([]any{inv.Host("a").Vars["k"], s.warned(), len(inv.Undecrypted())}, []any{nil, "", 1})
	for _, name := range []string{"k", "via"} {
		_, err := inv.Host("a").Filled(name)
		s.contains(fmt.Sprint(err), needed)
	}
	s.opts.Needed = []string{"k"}
	_, err := s.try()
	s.contains(fmt.Sprint(err), needed)
	for _, file := range []string{"c.yaml", "emergency"} {
		_, err := site(file, "plugin: constructed\ngroups: {disabled: k is defined}").try()
		s.contains(fmt.Sprint(err), needed)
	}
}

func TestAServerCannotHelpItselfToTheVault(t *testing.T) {
	s := siteWith(t, "c.yaml", "plugin: constructed\ncompose: {ansible_host: openstack.metadata.at}", "group_vars/db", encrypted(t, "vars")).unlocked()
	s.withServers(RegionFresh, claimingServer)
	h := s.load().Host("guest")
	s.equal(h.Var("db_password"), "from-a-file")
	s.equal(h.Address, "{{ db_password }}.example")
	s.opts.DistrustClaims = true
	s.equal(s.load().Host("guest").Var("db_password"), "")
}

func TestUnsafeTextIsNotEvaluated(t *testing.T) {
	s := siteWith(t, "hosts", "a\nb ip=192.0.2.1", "host_vars/a", `
raw: !unsafe "{{ 6 * 7 }}"
mixed: {raw: !unsafe "{{ 1 }}", cooked: "{{ 2 }}"}
via: "{{ raw }} {{ mixed.raw }} {{ mixed.cooked }}"
peer: "{{ hostvars.b.ip }}"
ansible_host: "{{ peer }}"
`)
	h := s.load().Host("a")
	for name, want := range map[string]string{"raw": "{{ 6 * 7 }}", "via": "{{ 6 * 7 }} {{ 1 }} 2"} {
		got, err := h.Filled(name)
		s.check(err)
		s.equal(got, want)
	}
	s.equal(h.Address, "192.0.2.1")
}

// sopsDir holds files that the real sops has encrypted, and their key.
var sopsDir, _ = filepath.Abs("../internal/secrets/sops/testdata")

func TestSopsVariables(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(sopsDir, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	small := read("encrypted/small.yaml")
	s := siteWith(t, "hosts", "a\nb\nc", "host_vars/a.sops.yaml", small, "host_vars/a.yaml", "{password: lower, plain: 1}",
		"host_vars/b/a.sops.yml", small, "host_vars/b/z.yaml", "password: lower")
	s.equal(s.load().Host("b").Vars, map[string]any{"password": "lower"})
	s.contains(s.warned(), "host_vars/b/a.sops.yml: cannot be decrypted: there is no key for it")

	identities, err := age.ParseIdentities(strings.NewReader(read("test-only.key")))
	s.check(err)
	s.opts.DecryptAge = func(key []byte) ([]byte, error) {
		plain, err := age.Decrypt(armor.NewReader(bytes.NewReader(key)), identities...)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(plain)
	}
	masked := map[string]bool{}
	s.opts.Secret = func(values ...string) { masked[values[0]] = true }
	inv := s.load()
	s.equal([]any{inv.Host("a").Vars["password"], inv.Host("a").Vars["plain"], inv.Host("b").Vars["password"]}, []any{"marked-value", 1, "marked-value"})
	s.equal([]bool{masked["marked-value"], inv.Host("a").Secret("password"), inv.Host("a").Secret("plain")}, []bool{true, true, false})
	forAnsible := func(inv *Inventory) string {
		return inv.Host("a").AnsibleVars().(map[string]any)["password"].(map[string]any)["__ansible_vault"].(string)
	}
	s.equal(forAnsible(inv), "********")
	plain, err := s.unlocked().opts.Vault.Decrypt([]byte(forAnsible(s.load())))
	s.check(err)
	s.equal(string(plain), "marked-value")

	s.write("host_vars/c.sops.yaml", read("encrypted/encrypted_regex.yaml"))
	s.write("host_vars/c.sops.json", read("encrypted/numbers.json"))
	clear(masked)
	s.write("hosts", "c")
	c := s.load().Host("c")
	s.equal([]any{c.Vars["user"], c.Secret("user"), masked["someone"], c.Secret("password")}, []any{"someone", false, false, true})
	s.equal([]any{c.Vars["account"], c.Vars["limit"], masked["1000000"]}, []any{123456789012, 1000000, true})

	for want, files := range map[string][]string{
		"host_vars/a.sops.yaml, which is encrypted with sops": {"hosts", "a", "host_vars/a.sops.yaml", small, "c.yaml", "plugin: constructed\ngroups: {disabled: port is defined}"},
		"ansible_host is needed to reach the right machine":   {"hosts", "a", "host_vars/a.sops.yaml", strings.Replace(small, "user:", "ansible_host:", 1)},
		"hosts.yaml is encrypted with sops":                   {"hosts.yaml", small},
	} {
		_, err := siteWith(t, files...).try()
		s.contains(fmt.Sprint(err), want)
	}
}

func TestABrokenFileOfAnOverlayFailsEveryHostThatNeedsIt(t *testing.T) {
	s := siteWith(t, "hosts", "c\n[web]\na\nb", "plays/group_vars/web", "k: [", "plays/host_vars/c", "k: 1")
	overlay, err := s.load().Overlay("plays")
	s.check(err)
	hosts, _, failed := overlay.Hosts()
	s.equal(sortedKeys(failed), []string{"a", "b"})
	s.equal(hosts["c"].Vars, map[string]any{"k": 1})
}
