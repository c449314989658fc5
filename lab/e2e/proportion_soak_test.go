//go:build lab && soak

package e2e

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/smallstep/pkcs7"

	"bridge/internal/secrets/vault"
)

const largeFleet = 2000

// cost runs bridge, and logs and returns the CPU time of it and its children.
func (s *site) cost(what string, args ...string) time.Duration {
	state := s.bridge(0, args...).ProcessState
	cpu := state.UserTime() + state.SystemTime()
	s.t.Logf("%-24s %-8s %6.2f s %5d MB", what, args[0], cpu.Seconds(), state.SysUsage().(*syscall.Rusage).Maxrss>>10)
	return cpu
}

// crowd lists hosts that do not exist, one of them disabled, and writes a file for each of the first few.
func (s *site) crowd(few int, file string, text func(n int) string) {
	s.inventory(fmt.Sprintf("[crowd]\nh[0:%d]\n[disabled]\nh0", largeFleet-1))
	for n := range few {
		s.write(fmt.Sprintf(file, n), text(n))
	}
}

func (s *site) vaulted() func(int) string {
	s.write("password", "for this test")
	key := vault.NewKey(s.path("password"))
	return func(n int) string {
		text, err := key.Encrypt(fmt.Appendf(nil, "db_password: marked-%d-secret\n", n), nil)
		must(s.t, err)
		return string(text)
	}
}

// eyamled encrypts as eyaml does, which would take an hour for so many values.
func (s *site) eyamled() func(int) string {
	s.tool("eyaml createkeys")
	block, _ := pem.Decode([]byte(s.read("keys/public_key.pkcs7.pem")))
	recipients, err := x509.ParseCertificates(block.Bytes)
	must(s.t, err)
	pkcs7.ContentEncryptionAlgorithm = pkcs7.EncryptionAlgorithmAES256CBC
	return func(n int) (text string) {
		for i := range 3 {
			der, err := pkcs7.Encrypt(fmt.Appendf(nil, "marked-%d-%d", n, i), recipients)
			must(s.t, err)
			text += fmt.Sprintf("key%d: ENC[PKCS7,%s]\n", i, base64.StdEncoding.EncodeToString(der))
		}
		return text
	}
}

var vaultConfig = strings.Replace(baseConfig, "{dir: secrets}", "{dir: secrets, vault_password_file: password}", 1)

func TestOneHostCostsOneHost(t *testing.T) {
	for what, prepare := range map[string]func(*site) string{
		"nothing":            func(s *site) string { s.crowd(0, "", nil); return baseConfig },
		"vault in host_vars": func(s *site) string { s.crowd(largeFleet, "host_vars/h%d", s.vaulted()); return vaultConfig },
		"vault in secrets":   func(s *site) string { s.crowd(largeFleet, "secrets/host_vars/h%d", s.vaulted()); return vaultConfig },
		"three eyaml values": func(s *site) string {
			s.crowd(largeFleet, "secrets/host_vars/h%d.yaml", s.eyamled())
			return s.eyamlConfig()
		},
		"a Host block": func(s *site) string {
			s.crowd(0, "", nil)
			var config strings.Builder
			for n := range largeFleet {
				fmt.Fprintf(&config, "Host h%d\n  HostName 127.1.%d.%d\n", n, n/250, 1+n%250)
			}
			s.write("ssh_config", config.String())
			return baseConfig + "  config: ssh_config\n"
		},
	} {
		t.Run(what, func(t *testing.T) {
			s := newSite(t, "a")
			s.write("site.yaml", "- {hosts: all, run: 'true'}")
			s.write("bridge.yaml", prepare(s)+"playbooks: [site.yaml]\n")
			s.cost(what+", first", "kick", "a")
			for _, args := range [][]string{{"kick", "a"}, {"explain", "a"}, {"exec", "a", "--", "true"}, {"status"}} {
				if cpu := s.cost(what, args...); cpu > time.Second {
					t.Errorf("%s took %s", args[0], cpu)
				}
			}
		})
	}
}

func TestManyPlaybooksCostLittleMoreThanOne(t *testing.T) {
	variables := func(n int) (text string) {
		for i := range 30 {
			text += fmt.Sprintf("key%d: {name: value-%d-%d, list: [1, 2]}\n", i, n, i)
		}
		return text
	}
	for what, prepare := range map[string]func(*site){
		"200 vault files": func(s *site) { s.crowd(200, "secrets/host_vars/h%d", s.vaulted()) },
		"variables":       func(s *site) { s.crowd(largeFleet, "host_vars/h%d", variables) },
	} {
		t.Run(what, func(t *testing.T) {
			s := newSite(t, "a")
			prepare(s)
			kick := func(playbooks int, others string) time.Duration {
				var names []string
				for n := range playbooks {
					names = append(names, fmt.Sprint(n, ".yaml"))
					s.write(names[n], fmt.Sprintf("- {hosts: %s, run: 'true'}", map[bool]string{true: "a", false: others}[n == 0]))
				}
				s.write("bridge.yaml", vaultConfig+"playbooks: ["+strings.Join(names, ", ")+"]\n")
				return s.cost(fmt.Sprintf("%s, %d for %s", what, playbooks, others), "kick", "a")
			}
			kick(1, "warming")
			if one, many := kick(1, "a"), kick(40, "crowd"); many > 2*one {
				t.Errorf("40 playbooks took %s, and one %s", many, one)
			}
			kick(40, "all")
		})
	}
}
