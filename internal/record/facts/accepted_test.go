package facts

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"bridge/clouds"
	"bridge/internal/secrets/mask"
	"bridge/inventory"
)

func TestAcceptedFactsOfFormat1(t *testing.T) {
	s, h := &Store{StateDir: "testdata/format1"}, &inventory.Host{ID: "web1"}
	got, err := s.Accepted(Puppet, h)
	must(t, err)
	names := map[string]any{"fqdn": "web1.internal"}
	want := &Accepted{Versioned: got.Versioned, Claim: Claim{names, []byte(`{"role":"web"}`)}, Files: []string{"/code/data/web.yaml"}, Waiting: &Waiting{
		Claim: Claim{names, []byte(`{"role":"db"}`)}, Trusted: map[string]any{"role": "db"},
		Changes: []string{`role was "web", and is now "db"`}, Files: []string{"/code/data/db.yaml"},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	h.Server = &clouds.Server{ID: "another"}
	if got, err := s.Accepted(Puppet, h); got != nil || err != nil {
		t.Errorf("a new server under the name got %v and %v", got, err)
	}
}

func TestAcceptedFactsHoldNoSecret(t *testing.T) {
	s := &Store{StateDir: t.TempDir(), Mask: &mask.Masker{}}
	s.Mask.Add("known-secret")
	claim := Claim{Facts: []byte(`{"env": "known-secret"}`)}
	must(t, s.Accept(Puppet, web, Accepted{Claim: claim, Waiting: &Waiting{Claim: claim, Changes: []string{"env is now known-secret"}}}))
	got, err := s.Accepted(Puppet, web)
	must(t, err)
	if all := string(got.Facts) + string(got.Waiting.Facts) + got.Waiting.Changes[0]; strings.Count(all, mask.Hidden) != 3 {
		t.Errorf("it stored %s", all)
	}
}
