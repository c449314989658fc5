//go:build openstack

package openstack

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"

	"bridge/internal/launch"
)

func launchSite(t *testing.T) *site {
	s := newSite(t)
	_, private, _ := ed25519.GenerateKey(nil)
	block, err := ssh.MarshalPrivateKey(private, "")
	must(t, err)
	s.write("key", string(pem.EncodeToMemory(block)))
	s.write("bridge.yaml", s.read("bridge.yaml")+"ssh: {identity_file: key, known_hosts: known_hosts}\n")
	return s
}

func nodeArgs(name string, more ...string) []string {
	return append([]string{"launch-node", name, "--cloud", "demo", "--flavor", "m1.tiny", "--image", "tiny", "--timeout", "30s"}, more...)
}

// holdings returns the IDs of the project's servers, ports, keypairs and floating IPs.
func holdings(t *testing.T) (ids []string) {
	t.Helper()
	sdk(t, &ids, `print(json.dumps(sorted(x.id for things in (demo.compute.servers(), demo.network.ports(), demo.compute.keypairs(), demo.network.ips()) for x in things)))`)
	return ids
}

// dropReplies is a proxy to a service on loopback that loses the reply to each POST.
func dropReplies(t *testing.T, port int, posts *atomic.Int32) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", port)})
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.Request.Method != http.MethodPost {
			return nil
		}
		posts.Add(1)
		return errors.New("lost")
	}
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return server.URL
}

// Nothing answers on the servers' addresses, so each launch fails at SSH.
func TestLaunchNodeRollsBack(t *testing.T) {
	s := launchSite(t)
	before := holdings(t)
	var posts atomic.Int32
	overrides := fmt.Sprintf("  demo:\n    compute_endpoint_override: %s/v2.1\n    network_endpoint_override: %s\n", dropReplies(t, 8774, &posts), dropReplies(t, 9696, &posts))
	s.write("lossy.yaml", strings.Replace(s.read("clouds.yaml"), "  demo:\n", overrides, 1))
	for _, file := range []string{"clouds.yaml", "lossy.yaml"} {
		out, progress := s.bridge(2, nodeArgs("gone.example.org", "--floating-ip", "--clouds-file", file, "--json")...)
		contains(t, progress, "the server is ACTIVE", "gave up waiting for SSH after 30s: 198.51.100.")
		var result launch.Launched
		must(t, json.Unmarshal([]byte(out), &result))
		var deleted []string
		for _, r := range result.Deleted {
			deleted = append(deleted, r.Kind)
		}
		equal(t, deleted, []string{"floating IP", "server", "keypair"})
		equal(t, result.Left, []launch.Resource{})
		equal(t, holdings(t), before)
	}
	equal(t, posts.Load(), 3)
}

func TestLaunchNodeOptions(t *testing.T) {
	s := launchSite(t)
	t.Cleanup(func() {
		sdk(t, nil, `
for server in demo.list_servers(bare=True):
    if server.name == 'kept.example.org':
        demo.delete_server(server.id, wait=True)
        demo.delete_keypair(server.key_name)
demo.delete_network('node-net')
demo.delete_security_group('node-group')`)
	})
	sdk(t, nil, `
demo.create_subnet(demo.create_network('node-net').id, '10.6.0.0/24')
demo.create_security_group('node-group', '')`)
	before := holdings(t)
	for flags, want := range map[string][]string{
		"":                         {"several networks", "\n  node-net (", "\n  private ("},
		"--network privat":         {`no network "privat"; did you mean "private"?`},
		"--flavor huge":            {`no flavor "huge"`, "\n  m1.tiny ("},
		"--image windows":          {`no image "windows"`, "\n  tiny ("},
		"--boot-from-volume":       {"has no volumes"},
		"--region RegionElsewhere": {"RegionElsewhere"},
	} {
		_, said := s.bridge(1, nodeArgs("kept.example.org", strings.Fields(flags)...)...)
		contains(t, said, want...)
	}
	_, said := s.bridge(2, nodeArgs("kept.example.org", "--network", "node-net", "--az", "nowhere")...)
	contains(t, said, "cannot create the server: 400 Bad Request", "deleted keypair")
	equal(t, holdings(t), before)

	_, said = s.bridge(2, nodeArgs("kept.example.org", "--network", "node-net", "--az", "nova", "--config-drive",
		"--security-group", "node-group", "--metadata", "groups=web,git", "--keep")...)
	var found []string
	sdk(t, &found, `
s, = demo.compute.servers(name='kept')
print(json.dumps([s.id, s.status, *s.addresses, s.availability_zone, str(s.has_config_drive), s.security_groups[0]['name'], s.metadata['groups']]))`)
	equal(t, found[1:], []string{"ACTIVE", "node-net", "nova", "True", "node-group", "web,git"})
	contains(t, said, "gave up waiting for SSH after 30s: 10.6.0.", "left in the cloud: server "+found[0], "left in the cloud: keypair bridge-launch-")

	before = holdings(t)
	_, said = s.bridge(1, nodeArgs("kept.example.org", "--network", "node-net")...)
	contains(t, said, "already the name of server "+found[0])
	_, said = s.bridge(2, nodeArgs("kept.example.org", "--network", "node-net", "--allow-duplicate")...)
	contains(t, said, "deleted server")
	equal(t, holdings(t), before)
}
