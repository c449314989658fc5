package route

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bridge/inventory"
)

func resolver(t *testing.T, config string, s Settings) *Resolver {
	t.Helper()
	if _, err := exec.LookPath("ssh"); err != nil {
		t.Skip("it needs the ssh command")
	}
	s.Dir, s.User = t.TempDir(), cmp.Or(s.User, "usual")
	s.Config, s.Abs = filepath.Join(s.Dir, "config"), func(path string) string { return absolute(path, s.Dir) }
	if err := os.WriteFile(s.Config, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return New(s)
}

func host(name string, vars map[string]any) *inventory.Host {
	return &inventory.Host{ID: name, Name: name, Address: name, Vars: vars}
}

func describe(r *Route) string {
	return strings.TrimSuffix(fmt.Sprintf("%s@%s via %s", r.User, strings.ToLower(r.Endpoint()), r.Via()), " via ")
}

// Names that share an answer must each get what ssh says of that very name.
func TestEveryNameGetsWhatSSHGivesIt(t *testing.T) {
	names := []string{"a", "b", "web1", "web2", "WEB3", "web10", "db.example.org", "db.example.net", "10.0.0.1", "10.0.1.1", "010.0.0.1", "fd00:0::1", "fd00::2"}
	for _, config := range []string{
		"Host web? !web2\nPort 1\nHost *.org 10.0.0.*\nPort 2\nHost \"WEB*\"\nPort 3",
		"Host a b\nHostName a",
		"Host *\nHostName a",
		"Host web*\nHostName %h.example.org\nMatch host web1.*\nPort 4",
		"Match originalhost web*,!web1 host *0\nPort 5\nMatch final host db*\nPort 6",
		"Match exec \"test %h = web2\"\nPort 7",
	} {
		rs := resolver(t, config+"\nHost *\nUser someone\n", Settings{})
		for _, name := range names {
			output, err := exec.Command("ssh", "-G", "-F", rs.settings.Config, name).Output()
			if err != nil {
				t.Fatal(err)
			}
			want := parseOptions(string(output))
			r, err := rs.Of(host(name, nil))
			if err != nil || !strings.EqualFold(r.Address, want.get("hostname")) || r.Port != want.get("port") {
				t.Errorf("%q: %s is at %s (%v), and for ssh at %s port %s", config, name, r.Endpoint(), err, want["hostname"], want["port"])
			}
		}
	}
}

func TestAFleetSharesOneAnswer(t *testing.T) {
	rs := resolver(t, "Host *.example.org\nUser deploy\nIdentityFile keys/%h\nControlPath /tmp/%C\nMatch final all\nPort 2222\n", Settings{})
	for i := range 1000 {
		name := fmt.Sprintf("n%d.example.org", i)
		r, err := rs.Of(host(name, nil))
		if err != nil || describe(r) != "deploy@"+name+":2222" || r.Keys.Files[0] != filepath.Join(rs.settings.Dir, "keys", name) {
			t.Fatalf("%s: %+v, %v", name, r, err)
		}
	}
	if answers := rs.openssh.answers.Len(); answers != 2 { // under the first name, and under its class
		t.Errorf("ssh was asked for %d answers", answers)
	}
}

func TestPrecedence(t *testing.T) {
	me := localUser().Username
	rs := resolver(t, "Host own\nUser "+me+"\nProxyJump none\nHost piped\nProxyCommand nc %h %p %r\nHost behind\nProxyJump [10.0.0.9],u@[fd00::1]:2\nHost gw\nHostName 10.0.0.8\n", Settings{Jump: "gw"})
	for _, test := range []struct {
		name string
		vars map[string]any
		want string
	}{
		{"plain", nil, "usual@plain:22 via 10.0.0.8:22"},
		{"own", nil, me + "@own:22"},
		{"piped", nil, "usual@piped:22 via nc piped 22 usual"},
		{"behind", nil, "usual@behind:22 via 10.0.0.9:22,[fd00::1]:2"},
		{"behind", map[string]any{"bridge_jump": "none"}, "usual@behind:22"},
		{"own", map[string]any{"ansible_user": "a", "ansible_ssh_user": "b", "ansible_port": 1, "ansible_ssh_port": 2}, "b@own:2"},
		{"own", map[string]any{"ansible_user": "a", "ansible_ssh_args": "-l first -p 22", "ansible_port": 1}, "first@own:22"},
		{"own", map[string]any{"ansible_user": "a", "ansible_ssh_common_args": "-l last -J gw"}, "a@own:22 via 10.0.0.8:22"},
	} {
		r, err := rs.Of(host(test.name, test.vars))
		if got := describe(r); err != nil || got != test.want {
			t.Errorf("%s %v: got %s (%v), want %s", test.name, test.vars, got, err, test.want)
		}
	}
	first, _ := rs.Of(FirstLogin(host("own", map[string]any{"ansible_ssh_user": "a", "ansible_private_key_file": "own"}), "debian"))
	if first.User != "debian" || first.Keys.Named {
		t.Errorf("a first login is %+v", first)
	}
}

// A host that is refused still has its place, so that a disable finds it.
func TestRefusals(t *testing.T) {
	rs := resolver(t, "Host web\nHostName 10.0.0.1\n", Settings{})
	for want, vars := range map[string]map[string]any{
		"unclosed quote":          {"ansible_ssh_args": "-o 'User x"},
		"not an option of ssh":    {"ansible_ssh_args": "stray"},
		"ssh refuses":             {"ansible_ssh_args": "-F absent"},
		"cannot be worked out":    {"ansible_user": "{{ a }}", "a": "{{ ansible_user }}"},
		"not safe as %r":          {"ansible_user": "a b", "ansible_ssh_args": "-o 'ProxyCommand nc %r'"},
		"token %z":                {"ansible_ssh_args": "-o 'ProxyCommand nc %z'"},
		"VerifyHostKeyDNS":        {"ansible_ssh_args": "-o VerifyHostKeyDNS=yes"},
		"ansible_paramiko_host":   {"ansible_connection": "paramiko", "ansible_paramiko_host": "other"},
		"reaches hosts only over": {"ansible_connection": "winrm"},
	} {
		if r, err := rs.Of(host("web", vars)); err == nil || !strings.Contains(err.Error(), want) || r.Address != "10.0.0.1" {
			t.Errorf("%v: %s, %v; want %q", vars, r.Address, err, want)
		}
	}
	if _, err := rs.Of(host("-oProxyCommand=x", nil)); err == nil || !strings.Contains(err.Error(), "neither a name nor a number") {
		t.Errorf("a name like an option: %v", err)
	}
}

func TestTheFileItself(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	open := filepath.Join(t.TempDir(), "open")
	if err := cmp.Or(os.WriteFile(open, nil, 0o600), os.Chmod(open, 0o666)); err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]string{UserFile("config"): "<nil>", UserFile("other"): "cannot read ssh.config", open: "chmod o-w", t.TempDir(): "is the folder"} {
		if got := fmt.Sprint(New(Settings{Config: file}).Check()); !strings.Contains(got, want) {
			t.Errorf("%s: %s, want %s", file, got, want)
		}
	}
}

func TestAnsibleSettingsThatAreNotHonouredAreNamed(t *testing.T) {
	unused := func(config string, vars map[string]any) string {
		rs := resolver(t, "", Settings{})
		t.Setenv("ANSIBLE_CONFIG", "")
		if err := os.WriteFile(filepath.Join(rs.settings.Dir, "ansible.cfg"), []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		r, err := rs.Of(host("web", vars))
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(r.Unused, "\n")
	}
	for _, test := range []struct{ config, variable, value string }{
		{"[defaults]\nremote_user = deploy ; the usual one", "ansible_user", "other"},
		{"\ufeff[defaults]\r\nRemote_Port: 2222\r\n", "ansible_port", "22"},
		{"[defaults]\nprivate_key_file=key", "ansible_private_key_file", "other"},
		{"[defaults]\ntransport=docker", "ansible_connection", "ssh"},
		{"[ssh_connection]\nssh_args = -C\n  -o ProxyJump=gw", "ansible_ssh_args", "-C"},
		{"[ssh_connection]\nssh_common_args = -F ssh.cfg", "ansible_ssh_common_args", "-C"},
	} {
		if got := unused(test.config, nil); !strings.Contains(got, "ansible.cfg") || !strings.Contains(got, test.variable) {
			t.Errorf("%q gives the note %q", test.config, got)
		}
		if got := unused(test.config, map[string]any{test.variable: test.value}); got != "" {
			t.Errorf("%q gives the note %q although the host has %s", test.config, got, test.variable)
		}
	}
	const harmless = "[defaults]\nremote_user=usual\nremote_port=22\ntransport=smart\n#private_key_file=key\n" +
		"[ssh_connection]\nssh_args = -C -o ControlMaster=auto -o ControlPersist=60s -o UserKnownHostsFile=/dev/null\n[other]\nremote_user=x"
	if got := unused(harmless, nil); got != "" {
		t.Errorf("settings that change no login give the note %q", got)
	}
}

func TestAKeptAnswerIsNeverOutOfDate(t *testing.T) {
	const before = "Host a\nHostName 10.0.0.1\nHost b\nInclude EXTRA\nHost *\nUser someone\n"
	for name, c := range map[string]struct {
		old, new, extra string
		asked           bool
		want            string
	}{
		"no change":        {"", "", "", false, "someone@10.0.0.1:22"},
		"another host":     {"Host b", "Host c\nPort 1\nHost b", "", false, "someone@10.0.0.1:22"},
		"its own block":    {"10.0.0.1", "10.0.0.2", "", true, "someone@10.0.0.2:22"},
		"a second block":   {"Host b", "Host c a\nPort 1\nHost b", "", true, "someone@10.0.0.1:1"},
		"a wildcard":       {"Host b", "Host ?\nPort 2\nHost b", "", true, "someone@10.0.0.1:2"},
		"an included file": {"Host b\n", "", "Port 3", true, "someone@10.0.0.1:3"},
		"a second pass":    {"Host b", "Match final\nHost 10.0.0.1\nPort 4\nHost b", "", true, "someone@10.0.0.1:4"},
		"a command":        {"Host b", "Match exec true\nPort 5\nHost b", "", false, "someone@10.0.0.1:5"}, // ssh is asked, and nothing is kept
	} {
		t.Run(name, func(t *testing.T) {
			kept, asked := map[string][]byte{}, false
			settings := resolver(t, "", Settings{Recall: func(key string, compute func() ([]byte, error)) (_ []byte, err error) {
				if kept[key] == nil {
					kept[key], err = compute()
					asked = true
				}
				return kept[key], err
			}}).settings
			extra := filepath.Join(settings.Dir, "extra")
			route := func(config, included string) string {
				asked = false
				err := errors.Join(os.WriteFile(settings.Config, []byte(strings.Replace(config, "EXTRA", extra, 1)), 0o600), os.WriteFile(extra, []byte(included), 0o600))
				r, routeErr := New(settings).Of(host("a", nil))
				if err != nil || routeErr != nil {
					t.Fatal(err, routeErr)
				}
				return describe(r)
			}
			route(before, "")
			if got := route(strings.Replace(before, c.old, c.new, 1), c.extra); got != c.want || asked != c.asked {
				t.Errorf("got %s, asked %v; want %s, asked %v", got, asked, c.want, c.asked)
			}
		})
	}
}
