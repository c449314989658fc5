package facts

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"bridge/internal/secrets/mask"
	"bridge/internal/system/store"
	"bridge/inventory"
)

var web = &inventory.Host{ID: "web/1"}

func reopened(s *Store) *Store {
	return &Store{StateDir: s.StateDir, KeyFile: s.KeyFile, Mask: &mask.Masker{}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNoSecretIsStoredInTheClear(t *testing.T) {
	s := &Store{StateDir: t.TempDir(), KeyFile: filepath.Join(t.TempDir(), "key"), Mask: &mask.Masker{}}
	must(t, os.WriteFile(s.KeyFile, []byte("one key"), 0o600))
	s.Mask.Add(`known "secret"`, "12345678")
	shared := []Item{
		{Type: "file", Name: "a", Data: json.RawMessage(`{"content":"pw=known \"secret\""}`)},
		{Type: "file", Name: "b", Data: json.RawMessage(`{"content":"sensitive-one"}`), Secrets: []string{"sensitive-one"}},
		{Type: "file", Name: "c", Data: json.RawMessage(`{"content":"public"}`)},
	}
	must(t, s.Put(Puppet, web, json.RawMessage(`{"env": {"known \"secret\"": [12345678, 7]}}`), func(r *Report) { r.Shared = shared }))
	for _, folder := range []string{"facts", "reports"} {
		data, err := os.ReadFile(s.file(folder, Puppet, web.ID))
		must(t, err)
		if text := string(data); strings.Contains(text, "known") || strings.Contains(text, "sensitive-one") || strings.Contains(text, "12345678") {
			t.Errorf("%s holds a secret: %s", folder, text)
		}
	}

	later := reopened(s)
	for i, item := range later.Get(Puppet, web.ID).Shared {
		if item.Name != shared[i].Name || string(item.Data) != string(shared[i].Data) {
			t.Errorf("item %d came back as %+v", i, item)
		}
	}
	if got := later.Mask.String("sensitive-one public"); got != "******** public" {
		t.Errorf("a run that only collects prints %q", got)
	}

	must(t, os.WriteFile(s.KeyFile, []byte("another key"), 0o600))
	later = reopened(s)
	must(t, later.Update(Puppet, web.ID, func(r *Report) { r.Asked = []string{"file"} }))
	if r := later.Get(Puppet, web.ID); r.Reported() || r.Problem == nil {
		t.Errorf("a report that cannot be opened passes for an empty one: %+v", r)
	}
}

func TestAnOversizedReportLeavesTheLastOneStanding(t *testing.T) {
	s := &Store{StateDir: t.TempDir(), Mask: &mask.Masker{}}
	must(t, s.Put(Salt, web, json.RawMessage(`{"os": "Debian"}`), func(r *Report) { r.Applied[""] = []string{"nginx"} }))
	large := func(size int) json.RawMessage { return json.RawMessage(`{"os": "` + strings.Repeat("x", size) + `"}`) }
	for _, err := range []error{
		s.Put(Salt, web, large(MaxFacts), func(*Report) {}),
		s.Put(Salt, web, nil, func(r *Report) { r.Applied, r.Shared = nil, []Item{{Data: large(MaxShared)}} }),
	} {
		if err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("got %v", err)
		}
	}
	stored, err := reopened(s).Facts(Salt, web.ID)
	if names := reopened(s).Get(Salt, web.ID).Names(); err != nil || Value(stored["os"]) != "Debian" || len(names) != 1 {
		t.Errorf("got %s, %v, %v", stored, names, err)
	}
}

func TestAReportOfANewerFormatIsLeftAlone(t *testing.T) {
	s := &Store{StateDir: t.TempDir(), Mask: &mask.Masker{}}
	file := s.file("reports", Puppet, web.ID)
	must(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(`{"format": 99}`), 0o600)))
	if err := s.Put(Puppet, web, nil, func(*Report) {}); !errors.As(err, new(*store.NewerError)) {
		t.Errorf("got %v", err)
	}
	_, err := s.Prune(func(string, *Report) bool { return true })
	must(t, err)
	if data, _ := os.ReadFile(file); string(data) != `{"format": 99}` {
		t.Errorf("it is now %q", data)
	}
}

func TestLookup(t *testing.T) {
	var stored map[string]json.RawMessage
	must(t, json.Unmarshal([]byte(`{"os": {"release": {"major": 12}}, "nics": {"eth0.100": {"ips": ["a", "b"]}}, "load": 0.5}`), &stored))
	for key, want := range map[string]any{
		"os.release.major": 12, "os:release:major": 12, "nics.eth0.100.ips.1": "b", "load": 0.5,
		"os.name": nil, "load.x": nil, "nics.eth0.100.ips.2": nil, "": nil,
	} {
		if got, found := Lookup(stored, key); !reflect.DeepEqual(got, want) || found != (want != nil) {
			t.Errorf("%s gave %v, %v", key, got, found)
		}
	}
}
