//go:build lab

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"bridge/internal/launch"
	"bridge/lab"
	"bridge/lab/cloud"
)

const newborn = "web09.lab.test"

// launchSite is a site whose cloud boots lab hosts, with one play for the group web.
func launchSite(t *testing.T, sshKeys string, image func(*lab.Host, *cloud.Server) error) (*site, *cloud.Cloud) {
	s := newSite(t)
	stand := cloud.Start("east")
	t.Cleanup(stand.Close)
	stand.Host(s.Fleet, image)
	s.write("clouds.yaml", "clouds:\n"+stand.Entry("lab"))
	s.write("groups.txt", "web web*\n")
	s.write("site.yaml", "- {hosts: web, run: id -un >>/tmp/applied}\n")
	inventory := "inventory: {openstack: {clouds_file: clouds.yaml, cache_ttl: 1h}, sources: [hosts, groups.txt],"
	s.write("bridge.yaml", strings.Replace(baseConfig, "inventory: {sources: [hosts],", inventory, 1)+sshKeys+"\nplaybooks: [site.yaml]\n")
	return s, stand
}

func launchArgs(more ...string) []string {
	return append([]string{"launch-node", newborn, "--cloud", "lab", "--flavor", "small", "--image", "debian"}, more...)
}

func (i *invocation) launched() (result launch.Launched) {
	i.t.Helper()
	must(i.t, json.Unmarshal(i.stdout.Bytes(), &result))
	return result
}

// rolledBack checks that neither the cloud nor the bastion has a trace of the server.
func (s *site) rolledBack(stand *cloud.Cloud) {
	s.t.Helper()
	equal(s.t, len(stand.Servers("east"))+len(stand.Keypairs()), 0)
	equal(s.t, holding(newborn, s.path("state/regions")), nil)
	groups, _ := os.ReadFile(s.path("generated-groups"))
	equal(s.t, strings.Contains(s.read("lab/known_hosts")+string(groups), newborn), false)
}

func TestLaunchConverges(t *testing.T) {
	s, stand := launchSite(t, "", nil)
	s.write("site.yaml", "- {hosts: web, puppet: {}}\n")
	s.write("bridge.yaml", s.read("bridge.yaml")+"puppet: {code: code, compile: host}\n")
	s.write("code/manifests/site.pp", `file { '/tmp/motd': content => file('/tmp/bootstrapped') }`)
	s.write("bootstrap", "#!/usr/bin/env bash\r\nwords=(from bash)\r\necho \"${words[@]}\" | tee /tmp/bootstrapped\r\necho "+cloud.Password+"\r\n")
	s.bridge(0, "expand-groups") // a recent listing must not hide the new server

	i := s.bridge(0, launchArgs("--bootstrap", "bootstrap")...)
	h := s.Host(newborn)
	s.write("host.pub", string(ssh.MarshalAuthorizedKey(h.Key)))
	sshfp, err := exec.Command("ssh-keygen", "-r", newborn+".", "-f", s.path("host.pub")).Output()
	must(t, err)
	equal(t, i.stdout.String(), fmt.Sprintf("; %s UUID=%s\n%[1]s. IN A %[3]s\n%[1]s. IN AAAA %[4]s\n%s\n",
		newborn, stand.Servers("east")[0].ID, h.Address, h.Address6, strings.Split(string(sshfp), "\n")[1]))
	contains(t, i.stderr.String(), "the server is BUILD", "from the console log", "  from bash\n  ********\n")
	equal(t, s.on(newborn, "cat /tmp/motd"), "from bash")
	equal(t, stand.Keypairs(), nil)
	contains(t, s.read("generated-groups"), newborn)
	s.bridge(0, "run-all", "--json").statuses(newborn + " unchanged")
}

// stockImage refuses root as cloud-init and a hardened sshd do, and has a user with sudo.
func stockImage(user, rootKeyOptions, permitRoot string) func(*lab.Host, *cloud.Server) error {
	return func(h *lab.Host, server *cloud.Server) error {
		cmd := h.Command(`set -e; useradd -m -p '*' "$U"; echo "$U ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/image
			mkdir -p /root/.ssh "/home/$U/.ssh"; echo "$KEY" >"/home/$U/.ssh/authorized_keys"; echo "$OPTIONS $KEY" >/root/.ssh/authorized_keys
			echo "PermitRootLogin $PERMIT" >/etc/ssh/sshd_config
			printf '%s\n' 'Include /etc/ssh/sshd_config' 'AuthorizedKeysFile .ssh/authorized_keys' >/etc/lab/sshd.d/image.conf`)
		cmd.Env = append(cmd.Env, "U="+user, "KEY="+server.PublicKey, "OPTIONS="+rootKeyOptions, "PERMIT="+permitRoot)
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		h.Stop()
		return h.Start()
	}
}

func TestLaunchThroughTheImagesUser(t *testing.T) {
	const hint = `no-pty,command="echo 'Please login as the user \"odd\" rather than the user \"root\".';echo;exit 142"`
	for name, c := range map[string]struct {
		ssh, want string
		image     func(*lab.Host, *cloud.Server) error
	}{
		"cloud-init's hint":  {"", "as odd, to let root in", stockImage("odd", hint, "yes")},
		"PermitRootLogin no": {"", "as debian, to let root in", stockImage("debian", "", "no")},
		"a user of our own":  {"  user: deploy", "as root, to let deploy in", stockImage("ubuntu", "", "yes")},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := launchSite(t, c.ssh, c.image)
			contains(t, s.bridge(0, launchArgs("--timeout", "90s")...).output(), c.want)
			s.bridge(0, "run-all", "--json").statuses(newborn + " changed")
			equal(t, s.on(newborn, "cat /tmp/applied"), "root\nroot")
		})
	}
}

func TestLaunchHostKeys(t *testing.T) {
	silent := func(_ *lab.Host, server *cloud.Server) error {
		server.Console = "login:"
		return nil
	}
	t.Run("strict needs the console", func(t *testing.T) {
		s, stand := launchSite(t, "", silent)
		contains(t, s.bridge(2, launchArgs("--timeout", "10s")...).output(), "host keys in the console log", "accept-new")
		s.rolledBack(stand)
	})
	t.Run("accept-new does not", func(t *testing.T) {
		s, _ := launchSite(t, "  host_keys: accept-new\n  connect_timeout: 5s", silent)
		contains(t, s.bridge(0, launchArgs()...).output(), "on first contact")
		contains(t, s.read("lab/known_hosts"), newborn+" "+string(ssh.MarshalAuthorizedKey(s.Host(newborn).Key)))
	})
	t.Run("the console overrules first contact", func(t *testing.T) {
		s, stand := launchSite(t, "  host_keys: accept-new", func(h *lab.Host, server *cloud.Server) error {
			server.Console = strings.Replace(server.Console, string(ssh.MarshalAuthorizedKey(h.Key)), server.PublicKey+"\n", 1)
			return nil
		})
		contains(t, s.bridge(2, launchArgs()...).output(), "not in the server's console log")
		equal(t, strings.Contains(s.Host(newborn).Log(), "Accepted"), false)
		s.rolledBack(stand)
	})
}

func TestLaunchRollsBack(t *testing.T) {
	t.Run("a failed play", func(t *testing.T) {
		s, stand := launchSite(t, "", nil)
		s.write("other.yaml", "- {hosts: all, run: echo broken; exit 3}\n")
		result := s.bridge(2, launchArgs("--playbook", "other.yaml", "--json")...).launched()
		contains(t, result.Reason, "failed in other.yaml: exit status 3: broken")
		s.rolledBack(stand)
	})
	t.Run("a failed bootstrap, kept", func(t *testing.T) {
		s, stand := launchSite(t, "", nil)
		s.write("secrets/files/codes", "recovery codes\n41x7\n")
		s.write("bootstrap", "echo recovery codes; echo 41x7; echo no mirror; exit 4")
		i := s.bridge(2, launchArgs("--bootstrap", "bootstrap", "--keep")...)
		contains(t, i.output(), "  ********\n  ********\n", "exit status 4: no mirror", "left in the cloud: server "+stand.Servers("east")[0].ID)
		contains(t, s.read("lab/known_hosts"), newborn)
		equal(t, s.exists(newborn, "/tmp/applied"), false)
	})
	t.Run("a failed build", func(t *testing.T) {
		s, stand := launchSite(t, "", func(*lab.Host, *cloud.Server) error { return errors.New("no valid host") })
		stand.Break("DELETE /east/v2.1/servers/", cloud.Forbidden)
		result := s.bridge(2, launchArgs("--json")...).launched()
		contains(t, result.Reason, "could not build the server: no valid host")
		equal(t, len(result.Left), 1)
		equal(t, result.Left[0].ID, stand.Servers("east")[0].ID)
		equal(t, stand.Keypairs(), nil)
	})
	t.Run("a disabled host", func(t *testing.T) {
		s, stand := launchSite(t, "", nil)
		s.write("emergency", "[disabled]\n"+newborn+"\n")
		contains(t, s.bridge(2, launchArgs()...).output(), "is disabled")
		equal(t, s.Host(newborn).Connections(), 0)
		s.rolledBack(stand)
	})
	for _, step := range []string{"bootstrap", "play"} {
		t.Run("Ctrl-C during the "+step, func(t *testing.T) {
			s, stand := launchSite(t, "", nil)
			s.write("bootstrap", "true")
			if hang := "touch /tmp/started; sleep 600"; step == "play" {
				s.write("site.yaml", "- {hosts: web, run: "+hang+"}\n")
			} else {
				s.write("bootstrap", hang)
			}
			i := s.start(launchArgs("--bootstrap", "bootstrap", "--json")...)
			s.await("the host's key", func() bool { return strings.Contains(s.read("lab/known_hosts"), newborn) })
			s.awaitFile(newborn, "/tmp/started")
			must(t, i.Process.Signal(os.Interrupt))
			equal(t, i.exits(2).launched().Status, "interrupted")
			s.rolledBack(stand)
		})
	}
}

func TestLaunchLostReplies(t *testing.T) {
	const create = "POST /east/v2.1/servers"
	s, stand := launchSite(t, "", nil)
	elder := stand.Add(cloud.Server{Name: newborn, Status: "SHUTOFF"})

	stand.Break(create, cloud.LostRequest)
	result := s.bridge(2, launchArgs("--allow-duplicate", "--timeout", "6s", "--json")...).launched()
	contains(t, result.Left[0].Reason, "may yet appear")
	equal(t, stand.Count(create), 1)
	equal(t, stand.Count("DELETE /east/v2.1/servers/"), 0)

	stand.Break(create, cloud.LostReply)
	stand.Break("POST /east/v2.1/os-keypairs", cloud.LostReply)
	result = s.bridge(0, launchArgs("--allow-duplicate", "--json")...).launched()
	equal(t, stand.Count(create), 2)
	servers := stand.Servers("east")
	equal(t, []string{servers[0].ID, servers[1].ID}, []string{elder, result.ID})
	equal(t, result.Host, result.ID)
	equal(t, len(result.Run.Hosts), 1)
	equal(t, s.on(newborn, "cat /tmp/applied"), "root")
}

func TestLaunchDespiteAnotherCloudBeingDown(t *testing.T) {
	s, stand := launchSite(t, "", nil)
	down := cloud.Start("west")
	defer down.Close()
	down.Break("GET /west/", cloud.Forbidden)
	s.write("clouds.yaml", s.read("clouds.yaml")+down.Entry("down")+"ansible: {fail_on_errors: false}\n")
	s.write("all-clouds.yaml", "clouds:\n"+stand.Entry("privileged"))
	result := s.bridge(0, launchArgs("--clouds-file", "all-clouds.yaml", "--cloud", "privileged", "--json")...).launched()
	equal(t, result.Run.Status, "failed")
	equal(t, s.on(newborn, "cat /tmp/applied"), "root")
	equal(t, holding("privileged", s.path("state")), nil)
}

func TestLaunchWithVolumesDuringARun(t *testing.T) {
	s, stand := launchSite(t, "", nil)
	s.write("hold.yaml", "- {hosts: localhost, run: 'touch held; while test -e held; do sleep 0.1; done'}\n")
	other := s.start("run", "hold.yaml")
	s.await("the other run", func() bool { _, err := os.Stat(s.path("held")); return err == nil })
	s.bridge(0, launchArgs("--boot-from-volume", "--volume-size", "20", "--volume", "data")...)
	must(t, os.Remove(s.path("held")))
	other.exits(0)
	request := stand.Servers("east")[0].Request
	equal(t, request["imageRef"], "")
	equal(t, request["block_device_mapping_v2"].([]any), []any{
		map[string]any{"source_type": "image", "uuid": "debian", "destination_type": "volume", "boot_index": 0.0, "volume_size": 20.0, "delete_on_termination": true},
		map[string]any{"source_type": "volume", "uuid": "volume-1", "destination_type": "volume", "boot_index": -1.0, "delete_on_termination": false},
	})
}

func TestLaunchRefusesBeforeCreating(t *testing.T) {
	s, stand := launchSite(t, "", nil)
	refused := func(want string, more ...string) {
		t.Helper()
		contains(t, s.bridge(1, launchArgs(more...)...).output(), want)
	}
	refused("did you mean \"small\"?\n  large (large)\n  small (small)", "--flavor", "smal")
	refused("give the ID of one:\n  twin (twin-1)\n  twin (twin-2)", "--image", "twin")
	refused("the volume taken is in-use", "--volume", "taken")
	refused("no networks to choose from", "--floating-ip")
	refused("no playbook absent.yaml", "--playbook", "absent.yaml")
	for _, c := range [][3]string{
		{"hosts", "[disabled]\n" + newborn, "is disabled"},
		{"site.yaml", "- {hosts: web, puppet: {}}", "Puppet, which is not configured"},
		{"site.yaml", "- {hosts: web, files: [{src: files/none, dest: /key}]}", "files/none does not exist"},
		{"hosts", newborn + " ansible_host=192.0.2.1", "the inventory already has"},
		{"lab/known_hosts", newborn + " ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f", "ssh-keygen -f"},
	} {
		old := s.read(c[0])
		s.write(c[0], c[1]+"\n")
		refused(c[2])
		s.write(c[0], old)
	}
	refused("already the name of server " + stand.Add(cloud.Server{Name: newborn}))
	equal(t, stand.Count("POST /east/"), 0)
}

func TestLaunchCloudsFromAPlay(t *testing.T) {
	s, stand := launchSite(t, "", nil)
	s.write("layout.yaml", fmt.Sprintf("clouds: [{name: lab, keypairs: [{name: admins, public_key: %q}]}]\n", s.read("lab/key.pub")))
	s.write("site.yaml", fmt.Sprintf("- {hosts: localhost, run: %q}\n", os.Getenv("BRIDGE")+" launch-clouds layout.yaml"))
	s.bridge(0, "run-all", "--json").statuses("localhost changed")
	equal(t, stand.Keypairs(), []string{"admins"})
}
