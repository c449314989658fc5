package files

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bridge/internal/remote"
	"bridge/internal/secrets"
	"bridge/inventory"
	"bridge/lab/contract"
	"bridge/playbooks"
	"bridge/runner"
)

const keyText = "the-private-key"

// twoFiles is a play that installs a key and removes another file.
func twoFiles(t *testing.T) *Action {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "web1.key"), []byte(keyText), 0o600); err != nil {
		t.Fatal(err)
	}
	store, err := secrets.Open(secrets.Options{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	return &Action{
		Secrets: store, Recipient: func(h *inventory.Host) (*inventory.Host, error) { return h, nil },
		Files: playbooks.Files{{Src: "{{ inventory_hostname }}.key", Dest: "/etc/key"}, {Dest: "/etc/old", State: "absent"}},
	}
}

func TestResultFollowsTheHostsReport(t *testing.T) {
	for _, c := range []struct {
		report string
		code   int
		noop   bool
		want   runner.Status
		failed int
	}{
		{report: "unchanged\x00unchanged\x00", want: runner.Unchanged},
		{report: "changed content\x00unchanged\x00", want: runner.Changed},
		{report: "changed content\x00unchanged\x00", noop: true, want: runner.WouldChange},
		{report: "failed a folder is in the way\x00changed absent\x00", want: runner.Failed, failed: 1},
		{report: "\x00nonsense\x00", want: runner.Failed, failed: 2},
		{report: "unchanged\x00", want: runner.Failed},
		{report: "", want: runner.Failed},
		{report: "unchanged\x00unchanged\x00", code: 1, want: runner.Failed},
	} {
		a := twoFiles(t)
		a.Noop = c.noop
		s := &contract.Fake{Target: &inventory.Host{Name: "web1"}, Reply: func(remote.Job, io.Writer) (remote.Exit, error) {
			return remote.Exit{Code: c.code, Report: []byte(c.report)}, nil
		}}
		result, err := a.Apply(t.Context(), s)
		if err != nil {
			result.Status = runner.StatusOf(err)
		}
		if result.Status != c.want || result.Failed != c.failed || !slices.Equal(result.Secrets, []string{"web1.key"}) {
			t.Errorf("%#v: got %+v, %v", c, result, err)
		}
		job := s.Jobs[0]
		if string(job.Secrets[0].Data) != keyText || strings.Contains(job.Command+s.Logged.String(), keyText) {
			t.Errorf("%#v: the key is not in the job's secrets alone", c)
		}
	}
}

func TestNoSecretIsRecordedUnlessItWasSent(t *testing.T) {
	for want, s := range map[string]*contract.Fake{
		"web2.key": {Target: &inventory.Host{Name: "web2"}}, // which has no key
		"held":     {Target: &inventory.Host{Name: "web1"}, Refusal: runner.Busy.Errorf("held")},
	} {
		result, err := twoFiles(t).Apply(t.Context(), s)
		if !strings.Contains(fmt.Sprint(err), want) || s.Sent() || result.Secrets != nil {
			t.Errorf("got %+v and %v, want no secrets and an error with %q", result, err, want)
		}
	}
}
