package launch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"bridge/clouds"
	"bridge/internal/record"
	"bridge/internal/site/config"
	"bridge/lab/cloud"
)

const keysLayout = `
profiles:
  - name: keys
    keypairs: [{name: "k\e[2J", public_key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f}]
clouds:
  - {name: one, oscc_cloud: lab, profiles: [keys]}
  - {name: ` + cloud.Password + `, oscc_cloud: lab, region_name: east, profiles: [keys]}
`

func TestClouds(t *testing.T) {
	const create = "POST /east/v2.1/os-keypairs"
	for name, c := range map[string]struct {
		fault    cloud.Fault
		stopped  bool
		want     string
		requests int
	}{
		"two entries for one region take turns": {want: "ok changed unchanged", requests: 1},
		"a lost reply is looked up":             {fault: cloud.LostReply, want: "ok changed unchanged", requests: 1},
		"a lost request fails":                  {fault: cloud.LostRequest, want: "failed failed failed", requests: 2},
		"an interruption starts nothing":        {stopped: true, want: "interrupted blocked blocked"},
	} {
		t.Run(name, func(t *testing.T) {
			stand, dir, stop := cloud.Start("east"), t.TempDir(), make(chan struct{})
			defer stand.Close()
			stand.Break(create, c.fault)
			if c.stopped {
				close(stop)
			}
			write := func(name, text string) string {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
				return filepath.Join(dir, name)
			}
			cfg, err := config.Load(write("bridge.yaml", "log_dir: logs"))
			if err != nil {
				t.Fatal(err)
			}
			var printed strings.Builder
			say := func(line string) { printed.WriteString(line + "\n") }
			run, err := Clouds(t.Context(), cfg, CloudsOptions{
				Layout: write("layout.yaml", keysLayout), CloudsFile: write("clouds.yaml", "clouds:\n"+stand.Entry("lab")), Stop: stop, Progress: say, Warn: say,
			})
			if err != nil {
				t.Fatal(err)
			}
			if got := string(run.Status) + " " + string(run.Hosts[0].Status) + " " + string(run.Hosts[1].Status); got != c.want || stand.Count(create) != c.requests {
				t.Errorf("got %s after %d requests, want %s after %d\n%s", got, stand.Count(create), c.want, c.requests, &printed)
			}
			if text := printed.String(); strings.Contains(text, cloud.Password) || !strings.Contains(text, `keypair k\x1b[2J`) {
				t.Errorf("not masked and inert: %q", text)
			}
			if stored, err := record.Load(filepath.Join(dir, "logs", "latest")); err != nil || stored.Status != run.Status {
				t.Errorf("stored %+v, %v", stored, err)
			}
		})
	}
}

func TestRecordsPreferPublicAddresses(t *testing.T) {
	got := records("a.test", clouds.Server{Address: "10.0.0.5", Addresses: []string{"10.0.0.5", "fe80::1", "fd00::5", "198.51.100.7", "2001:db8::5", "198.51.100.8"}}, nil)
	if diff := cmp.Diff([]Record{{"a.test", "A", "198.51.100.7"}, {"a.test", "AAAA", "2001:db8::5"}}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestCloudsReadsTheFileThatTheInventorysPluginNames(t *testing.T) {
	stand, dir := cloud.Start("east"), t.TempDir()
	defer stand.Close()
	for name, text := range map[string]string{
		"bridge.yaml":    "{inventory: {sources: [openstack.yaml]}, state_dir: state, log_dir: logs}",
		"openstack.yaml": "{plugin: openstack.cloud.openstack, clouds_yaml_path: [named.yaml]}",
		"named.yaml":     "clouds:\n" + stand.Entry("lab"),
		"layout.yaml":    keysLayout,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cfg, err := config.Load(filepath.Join(dir, "bridge.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	say := func(line string) { t.Log(line) }
	run, err := Clouds(t.Context(), cfg, CloudsOptions{Layout: filepath.Join(dir, "layout.yaml"), Progress: say, Warn: say})
	if err != nil || run.Hosts[0].Status != "changed" {
		t.Errorf("got %+v and the error %v", run, err)
	}
}
