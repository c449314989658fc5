package layout

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"bridge/internal/openstack/rest"
)

type flavor struct {
	named
	RAM   int `yaml:"ram"`
	VCPUs int `yaml:"vcpus"`
	Disk  int `yaml:"disk"`
}

func (f *flavor) check(e entry) error {
	err := f.named.check(e)
	if err != nil || f.absent() {
		return err
	}
	if min(f.RAM, f.VCPUs, f.Disk) < 0 {
		return e.Errorf("this flavor has a negative size; give ram in MiB, vcpus, and disk in GiB")
	}
	return cmp.Or(e.require("ram", f.RAM > 0), e.require("vcpus", f.VCPUs > 0))
}

func (f *flavor) plan(ctx context.Context, s *session) (*change, error) {
	flavors := rest.Flavors(s.conn)
	all, err := flavors.List(ctx, url.Values{"is_public": {"None"}}) // private ones too
	if err != nil {
		return nil, err
	}
	found, err := only("flavor", f.Name, all, func(r rest.Named) bool { return r.Name == f.Name })
	if found != nil && !f.absent() {
		const size = "ram %d, vcpus %d, disk %d"
		if has, want := fmt.Sprintf(size, found.RAM, found.VCPUs, found.Disk), fmt.Sprintf(size, f.RAM, f.VCPUs, f.Disk); has != want {
			return nil, fixed("the cloud has %s, and the layout %s", has, want)
		}
	}
	return existence(f, flavors, found, rest.Fields{"name": f.Name, "ram": f.RAM, "vcpus": f.VCPUs, "disk": f.Disk}), err
}

type keypair struct {
	named
	PublicKey string `yaml:"public_key"` // one or more lines of authorized_keys
}

func (k *keypair) check(e entry) error {
	err := k.named.check(e)
	if err != nil || k.absent() {
		return err
	}
	keys, bad := fingerprints(k.PublicKey)
	if bad > 0 { // the error does not quote the line, which may be a private key
		return e.Errorf("line %d of this public_key is not a public key; paste each .pub file as one line", bad)
	}
	k.PublicKey = strings.TrimSpace(k.PublicKey)
	return e.require("public_key", len(keys) > 0)
}

// fingerprints returns the sorted fingerprints of the keys in a text, and the number of the first
// line that is not a key, or 0.
func fingerprints(text string) (keys []string, bad int) {
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil {
			keys = append(keys, ssh.FingerprintSHA256(key))
		} else if line != "" && line[0] != '#' {
			bad = cmp.Or(bad, i+1)
		}
	}
	slices.Sort(keys)
	return keys, bad
}

func (k *keypair) plan(ctx context.Context, s *session) (*change, error) {
	keypairs := rest.Keypairs(s.conn)
	found, err := keypairs.Get(ctx, k.Name)
	switch {
	case err != nil || found == nil && k.absent():
		return nil, err
	case found == nil:
		return creation(keypairs, rest.Fields{"name": k.Name, "public_key": k.PublicKey}), nil
	case k.absent():
		return deletion(keypairs, k.Name), nil
	}
	has, _ := fingerprints(found.PublicKey)
	if want, _ := fingerprints(k.PublicKey); !slices.Equal(has, want) {
		return nil, fixed("only the cloud has %v, and only the layout %v", without(has, want), without(want, has))
	}
	return nil, nil
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(some, s) })
}
