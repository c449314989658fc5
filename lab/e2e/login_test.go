//go:build lab

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// A loginSite has the hosts a, gateway1 and gateway2. They have the user deploy, and a listens on 2222 too.
type loginSite struct {
	*site
	fill *strings.Replacer // for @A, @GATEWAY1, @GATEWAY2 and @DIR
}

func newLoginSite(t *testing.T) loginSite {
	s := newSite(t, "a", "gateway1", "gateway2")
	s.sshd("a", "Port 22", "Port 2222")
	for _, h := range s.Hosts() {
		s.on(h.Name, `useradd -m -p '*' -s /bin/sh deploy; chmod 644 /etc/lab/authorized_keys; echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/deploy`)
	}
	s.sh("cp lab/key good; ssh-keygen -qt ed25519 -N '' -f wrong")
	return loginSite{s, strings.NewReplacer("@A", s.Host("a").Address, "@GATEWAY1", s.Host("gateway1").Address, "@GATEWAY2", s.Host("gateway2").Address, "@DIR", s.dir)}
}

// logins runs a function, and returns the logins that each sshd then accepted, with whence they came.
func (s loginSite) logins(run func()) []string {
	before := map[string]int{}
	for _, h := range s.Hosts() {
		before[h.Name] = len(h.Log())
	}
	run()
	var all []string
	for _, h := range s.Hosts() {
		port := ""
		for line := range strings.Lines(h.Log()[before[h.Name]:]) {
			if f := strings.Fields(line); strings.HasPrefix(line, "Connection from") {
				port = f[8]
			} else if strings.HasPrefix(line, "Accepted publickey for") {
				all = append(all, fmt.Sprintf("%s %s from %s to port %s", h.Name, f[3], f[5], port))
			}
		}
	}
	return slices.Compact(all)
}

// peer runs ssh or ansible in the site's folder, and reports whether it succeeded.
func (s *site) peer(args ...string) bool {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = s.dir, append([]string{"HOME=" + s.dir, "PATH=/usr/bin:/bin", "LC_ALL=C.UTF-8"}, s.env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Logf("%v: %v\n%s", args, err, out)
	}
	return err == nil
}

func (s *site) startAgent(keys string) {
	s.env = append(s.env, "SSH_AUTH_SOCK="+s.path("agent"))
	agent := exec.Command("ssh-agent", "-D", "-a", s.path("agent"))
	must(s.t, agent.Start())
	s.t.Cleanup(func() { must(s.t, agent.Process.Kill()); _ = agent.Wait() })
	s.await("the agent", func() bool { _, err := os.Stat(s.path("agent")); return err == nil })
	s.sh("ssh-add -q " + keys)
}

// sshDefaults ends each ssh_config.
const sshDefaults = "\nHost *\nUserKnownHostsFile @DIR/lab/known_hosts\nIdentityFile @DIR/good\nBatchMode yes\n"

func TestLoginsBySSHConfig(t *testing.T) {
	s := newLoginSite(t)
	s.write("bridge.yaml", strings.Replace(baseConfig, "  identity_file: lab/key\n  known_hosts: lab/known_hosts\n", "  config: ssh_config\n", 1))
	s.write("hosts", "web\n")
	s.write("included", s.fill.Replace("Host w?b !other\n  HostName=@A\n  User \"deploy\"\n"))
	s.write("aliased", "the-key "+s.publicKey("a"))
	s.write("empty", "")
	const gateways = "\nHost g1\nHostName @GATEWAY1\nUser deploy\nHost g2\nHostName @GATEWAY2\n"
	for _, config := range []string{
		"Host web\nHostName @A\nUser deploy\nPort 2222", // and known_hosts has no port
		"Include @DIR/incl*",
		"Host web\nHostName @A\nMatch host 10.77.* exec true\nUser deploy\nMatch final all\nPort 2222",
		"Host web\nHostName @A\nProxyJump g1,deploy@g2:22" + gateways,
		"Host web\nHostName @A\nProxyJump g2" + gateways + "ProxyJump g1",
		"Host web\nHostName @A\nProxyCommand ssh -F @DIR/ssh_config -W %h:%p g1" + gateways,
		"Host web\nHostName @A\nPort 2222\nHostKeyAlias the-key\nUserKnownHostsFile @DIR/empty @DIR/aliased",
		"Host web\nHostName @A\nIdentityFile @DIR/absent-%h\nIdentityFile @DIR/wrong\nKexAlgorithms diffie-hellman-group14-sha256\nCiphers aes256-ctr\nMACs hmac-sha2-512",
	} {
		s.write("ssh_config", s.fill.Replace(config+sshDefaults))
		want := s.logins(func() { equal(t, s.peer("ssh", "-F", "ssh_config", "web", "true"), true) })
		equal(t, s.logins(func() { s.login(0) }), want)
	}

	for config, refusal := range map[string]string{
		"StrictHostKeyChecking no\nUserKnownHostsFile /dev/null": "unknown host key",
		"HostKeyAlias elsewhere":                                 "unknown host key",
		"KnownHostsCommand /bin/true":                            "KnownHostsCommand, which bridge cannot honour",
		"RevokedHostKeys @DIR/empty":                             "RevokedHostKeys",
		"BindInterface lo":                                       "BindInterface",
		"ProxyCommand sh -c 'echo no route >&2'":                 "ProxyCommand ended without reaching sshd (no route)",
		"ProxyCommand true\nProxyUseFdpass yes":                  "ProxyUseFdpass",
		"AddressFamily inet6":                                    "no suitable address",
		"ProxyJump g\nHost g\nProxyJump h\nHost h\nProxyJump g":  "limit of 10 jump hosts",
		"Prot 22": "ssh_config: line 3: Bad configuration option",
	} {
		s.write("ssh_config", s.fill.Replace("Host web\nHostName @A\n"+config+sshDefaults))
		equal(t, s.logins(func() { contains(t, s.login(2), refusal) }), nil)
	}

	s.write("ssh_config", s.fill.Replace("Host web\nHostName @A\nStrictHostKeyChecking accept-new\nUserKnownHostsFile @DIR/empty"+sshDefaults))
	s.login(0)
	equal(t, s.read("empty"), "web "+s.publicKey("a"))
}

func TestSSHConfigBetweenVariablesAndBridgeYAML(t *testing.T) {
	s := newLoginSite(t)
	s.write(".ssh/config", s.fill.Replace("Host web old\nHostName @A\nPort 2222\nUser root\nProxyJump none\n"))
	s.write("hosts", s.fill.Replace("web ansible_host=@A ansible_user=no-one\n"))
	contains(t, s.login(2), "set ssh.config to that file")

	s.configure(s.fill.Replace("  config: ~/.ssh/config\n  user: deploy\n  jump: \"@GATEWAY1,root@@GATEWAY2:22\""))
	direct, through := " from 10.77."+strings.Split(s.Host("a").Address, ".")[2]+".254 to port ", s.fill.Replace(" from @GATEWAY2 to port ")
	for host, want := range map[string]string{
		"web": "a root" + direct + "2222",
		"web ansible_user=deploy ansible_port=22": "a deploy" + direct + "22",
		"web bridge_jump=@GATEWAY2":               "a root" + through + "2222",
		"other ansible_host=@A":                   "a deploy" + through + "22",
	} {
		s.write("hosts", s.fill.Replace(host+"\n"))
		equal(t, s.logins(func() { s.login(0) })[0], want)
	}

	// A disable holds for every name that the file leads to the machine, and for its address.
	s.write("hosts", "web\nold\n")
	for _, entry := range []string{"old", s.Host("a").Address} {
		s.write("emergency", "[disabled]\n"+entry+"\n")
		equal(t, s.logins(func() {
			s.bridge(0, "exec", "all", "--json", "--", "true").statuses("web disabled", "old disabled")
		}), nil)
	}
}

func TestLoginsByAnsiblesVariables(t *testing.T) {
	s := newLoginSite(t)
	s.write("bridge.yaml", strings.Replace(baseConfig, "  identity_file: lab/key\n", "", 1))
	s.write("ssh.cfg", s.fill.Replace("Host inner\nHostName @A\nProxyJump gateway\nHost gateway\nHostName @GATEWAY1\nUser deploy"+sshDefaults))
	s.env = []string{s.fill.Replace("ANSIBLE_SSH_ARGS=-F @DIR/defaults.cfg")}
	s.write("defaults.cfg", s.fill.Replace(strings.Replace(sshDefaults, "IdentityFile @DIR/good\n", "", 1)))
	s.startAgent("good") // ssh passes no key on to a jump host
	for _, vars := range []string{
		"{ansible_host: '@GATEWAY1', ansible_ssh_host: '@A', ansible_user: root, ansible_ssh_user: deploy, ansible_port: 22, ansible_ssh_port: 2222}",
		`{ansible_host: '@A', ansible_user: '{{ admin }}', admin: "{{ team.name | default('root') }}", team: {name: deploy}, ansible_port: '{{ 2000 + 222 }}',
		  ansible_private_key_file: '{{ inventory_dir }}/{{ key }}', key: good, ansible_ssh_extra_args: -o IdentitiesOnly=yes}`,
		`{ansible_host: '@A', ansible_user: root, ansible_ssh_private_key_file: wrong,
		  ansible_ssh_common_args: "-o ProxyJump=deploy@{{ hostvars['gateway'].ansible_host }},@GATEWAY2 -o User=deploy -p 2222"}`,
		"{ansible_host: inner, ansible_ssh_args: -F ssh.cfg, ansible_connection: ansible.builtin.ssh}",
	} {
		s.write("hosts", s.fill.Replace("web\ngateway ansible_host=@GATEWAY1\n"))
		s.write("host_vars/web.yaml", s.fill.Replace(strings.ReplaceAll(vars, "\t", "")))
		want := s.logins(func() { equal(t, s.peer("ansible", "-i", "hosts", "web", "-m", "raw", "-a", "true"), true) })
		equal(t, s.logins(func() { s.bridge(0, "exec", "web", "--", "true") }), want)
	}

	for vars, refusal := range map[string]string{
		"ansible_connection: docker":         "ansible_connection is docker",
		"ansible_connection: local":          "ansible_connection is local",
		"ansible_ssh_executable: /opt/tsh":   "ansible_ssh_executable",
		"ansible_user: '{{ nobody }}'":       "ansible_user cannot be worked out",
		"ansible_ssh_common_args: -o Nope=1": "Bad configuration option",
		"bridge_jump: a,,b":                  "is not a jump host",
	} {
		s.write("host_vars/web.yaml", s.fill.Replace("ansible_host: '@A'\n"+vars))
		equal(t, s.logins(func() { contains(t, s.bridge(2, "exec", "web", "--", "true").output(), refusal) }), nil)
		contains(t, s.bridge(1, "check").output(), "cannot log in to web", refusal)
	}
}

func TestLoginsUnderSSHDSettings(t *testing.T) {
	s := newSite(t, "a")
	s.write("bridge.yaml", strings.Replace(baseConfig, "  identity_file: lab/key\n", "  config: ssh_config\n", 1))
	s.sh(`cp lab/key good; ssh-keygen -qt rsa -b 2048 -m PEM -N '' -f rsa; for k in second wrong1 wrong2 wrong3 signed ca; do ssh-keygen -qt ed25519 -N '' -f $k; done
		for k in pem bare; do cp rsa $k; ssh-keygen -qp -m PEM -N passphrase -f $k; done; cp rsa.pub pem.pub; cp rsa pkcs8; ssh-keygen -qp -m PKCS8 -N passphrase -f pkcs8
		ssh-keygen -qs ca -I test -n root signed.pub; mv signed-cert.pub certificate; cp certificate good-cert.pub`)
	s.put("a", "ca.pub")
	s.on("a", "echo '"+s.read("rsa.pub")+s.read("second.pub")+`' >>/etc/lab/authorized_keys
		printf '%s required pam_permit.so\n' auth account session >/etc/pam.d/sshd; passwd -qd root`)
	s.startAgent("rsa")
	const fromAgent = "IdentityAgent SSH_AUTH_SOCK\nIdentitiesOnly yes\n"
	for _, test := range []struct{ sshd, keys, config string }{
		{"", "pem", fromAgent},
		{"", "rsa.pub", fromAgent},
		{"", "bare", "IdentityAgent SSH_AUTH_SOCK"},
		{"", "pkcs8", "IdentityAgent @DIR/agent"},
		{"", "good", ""}, // beside the certificate of another key
		{"TrustedUserCAKeys /etc/lab/ca.pub", "signed", "CertificateFile @DIR/certificate"},
		{"KexAlgorithms diffie-hellman-group16-sha512", "good", ""},
		{"KexAlgorithms diffie-hellman-group-exchange-sha256", "good", ""},
		{"Ciphers aes128-cbc", "good", "Ciphers +aes128-cbc"},
		{"PubkeyAcceptedAlgorithms rsa-sha2-512", "rsa", ""},
		{"PubkeyAcceptedAlgorithms rsa-sha2-256", "rsa", "PubkeyAcceptedAlgorithms rsa-sha2-256"},
		{"AuthenticationMethods publickey,publickey", "good wrong1 wrong2 wrong3 second", ""},
		{"PermitRootLogin yes\nUsePAM yes\nKbdInteractiveAuthentication yes\nAuthenticationMethods publickey,keyboard-interactive", "good", ""},
		{"PasswordAuthentication yes\nPermitEmptyPasswords yes\nPermitRootLogin yes", "absent", ""},
	} {
		config := test.config + "\nIdentityAgent none\nUserKnownHostsFile @DIR/lab/known_hosts\n"
		for key := range strings.FieldsSeq(test.keys) {
			config += "IdentityFile @DIR/" + key + "\n"
		}
		s.write("ssh_config", strings.ReplaceAll(config, "@DIR", s.dir))
		s.sshd("a", test.sshd)
		if !s.peer("setsid", "-w", "ssh", "-F", "ssh_config", s.Host("a").Address, "true") {
			t.Errorf("ssh does not log in with %+v", test)
		}
		if run := s.start("exec", "a", "--", "true"); run.Wait() != nil {
			t.Errorf("bridge does not log in with %+v:\n%s", test, run.output())
		}
	}

	s.write("ssh_config", "IdentityAgent none\nIdentityFile wrong1\nIdentityFile wrong2\nIdentityFile good\n")
	s.sshd("a", "MaxAuthTries 1") // where ssh itself gives up
	s.login(0)
	s.sshd("a", "KexAlgorithms sntrup761x25519-sha512@openssh.com")
	contains(t, s.login(2), "no key exchange in common", "it offers sntrup761x25519")
	s.sshd("a", "PasswordAuthentication yes", "AuthenticationMethods publickey,password")
	contains(t, s.login(2), "asks for password")
}
