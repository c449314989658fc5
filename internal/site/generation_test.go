package site

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"bridge/internal/ansible/template"
	"bridge/internal/secrets/vault"
	"bridge/inventory"
	"bridge/lab/cloud"
	"bridge/playbooks"
)

func TestOnlyTheNextGenerationSeesAnEdit(t *testing.T) {
	f := newFixture(t, "secrets: {dir: secrets}", "secrets/host_vars/db1.yaml", "key: first-secret", "plays/host_vars/db1", "v: old")
	play := MatchedPlay{Play: playbooks.Play{Ansible: &playbooks.Ansible{}}, Dir: f.dir + "/plays"}
	read := func(g *Generation) string {
		h := g.Fleet.Host("db1")
		store, err := g.OpenSecrets()
		f.must(err)
		seen, err := g.Scope(play).Host(h)
		f.must(err)
		stops, err := g.StopsAtFailure(play)
		f.must(err)
		return fmt.Sprint(len(g.Fleet.Hosts()), store.NamesFor(h), seen.Vars, stops)
	}
	f.write("ansible.cfg", "")
	g := f.open(Options{})
	const before = "3 [host_vars/db1.yaml] map[v:old] false"
	f.equal(read(g), before)

	f.must(os.Remove(f.dir + "/secrets/host_vars/db1.yaml"))
	f.write("hosts", "db1", "secrets/common.yaml", "key: second-secret", "plays/host_vars/db1", "v: new", "ansible.cfg", "[defaults]\nany_errors_fatal = yes")
	next, err := g.Next(t.Context())
	f.must(err)
	f.equal(read(next), "1 [common.yaml] map[v:new] true")
	f.equal(read(g), before)
	f.equal(next.Mask.String("first-secret second-secret"), next.Mask.String("second-secret first-secret")) // both are masked
}

type closer struct{ closed int }

func (c *closer) Close() error {
	c.closed++
	return nil
}

func TestAPartIsReadOnceAndClosedWithItsGeneration(t *testing.T) {
	f := newFixture(t, "")
	g, reads, good, bad := f.open(Options{}), 0, &closer{}, &closer{}
	for range 2 {
		_, err := Part(g, "good", func() (*closer, error) { reads++; return good, nil })
		f.must(err)
		_, err = Part(g, "bad", func() (*closer, error) { reads++; return bad, errors.New("unreadable") })
		f.fails(err, "unreadable")
	}
	g.Close()
	g.Close()
	f.equal([]int{reads, good.closed, bad.closed}, []int{2, 1, 0})
}

func TestAGenerationOfTheBastionAloneIsFollowedByAWholeOne(t *testing.T) {
	f := newFixture(t, "")
	g, err := f.open(Options{}).ReadBastionOnly(t.Context())
	f.must(err)
	f.fails(g.Incomplete(), "the inventory did not load")
	f.equal(len(g.Fleet.Hosts()), 0)
	next, err := g.Next(t.Context())
	f.must(err)
	f.must(next.Incomplete())
	f.equal(len(next.Fleet.Hosts()), 3)
}

func TestPrivatePathsHaveEachHostsKey(t *testing.T) {
	f := newFixture(t, "secrets: {dir: code/secrets}", "code/secrets/README", "", "hosts", "a ansible_private_key_file=code/a.key")
	paths, err := f.open(Options{}).PrivatePaths()
	f.must(err)
	for name, want := range map[string]bool{"code/secrets": true, "code/a.key": true, "state": true, "code": false} {
		f.equal([]any{name, slices.Contains(paths, filepath.Join(f.dir, name))}, []any{name, want})
	}
}

func TestAnUntrustedClaimBringsNoSecretFromBesideAPlaybook(t *testing.T) {
	t.Setenv("OS_CLIENT_SECURE_FILE", os.DevNull)
	t.Setenv("OS_AUTH_URL", "")
	c := cloud.Start("east")
	defer c.Close()
	c.Add(cloud.Server{Name: "claims", Address: "192.0.2.1", Metadata: map[string]string{"group": "db"}})
	f := newFixture(t, "", "clouds.yaml", "clouds:\n"+c.Entry("lab"), "password", "a password", "hosts", "[db]\nlisted",
		"bridge.yaml", "{inventory: {sources: [hosts], openstack: {clouds_file: clouds.yaml}}, state_dir: state, secrets: {vault_password_file: password, trust_cloud_groups: false}}")
	encrypted, err := vault.NewKey(f.dir+"/password").Encrypt([]byte("licence: of-the-database"), nil)
	f.must(err)
	f.write("plays/group_vars/db/secret.yml", string(encrypted), "plays/group_vars/db/plain.yml", "tier: db")
	g := f.open(Options{})
	scope := g.Scope(MatchedPlay{Play: playbooks.Play{Ansible: &playbooks.Ansible{}}, Dir: f.dir + "/plays"})
	sees := func(h *inventory.Host) string {
		seen, err := scope.Host(h)
		f.must(err)
		hostvars, err := scope.FleetVar(h, "hostvars")
		f.must(err)
		shared, err := template.Text("{{ hostvars.claims.tier | default('none') }}", func(name string) any { return map[string]any{"hostvars": hostvars}[name] })
		f.must(err)
		return seen.Var("tier") + "," + seen.Var("licence") + "," + shared
	}
	f.equal(sees(g.Fleet.Host("listed")), "db,of-the-database,db")
	f.equal(sees(g.Fleet.Host("claims")), "db,,db")
	f.equal(sees(g.Trusted(g.Fleet.Host("claims"))), ",,none")
}

func TestMessagesAreMaskedAndGivenOnce(t *testing.T) {
	f := fixture{T: t}
	var given []string
	m := NewMessages(func(text string) { given = append(given, text) })
	early := m.Masked(fmt.Errorf("first-secret: %w", fs.ErrPermission))
	m.Mask.Add("first-secret", "second-secret")
	hidden := m.Mask.String("first-secret")
	for _, text := range []string{"a first-secret", "b", "a second-secret", "b"} {
		m.Warn(text)
	}
	f.equal(given, []string{"a " + hidden, "b"})
	f.equal(m.Warnings(), given)
	f.equal(early.Error(), hidden+": permission denied")
	f.equal(errors.Is(early, fs.ErrPermission), true)
	f.must(m.Masked(nil))
}
