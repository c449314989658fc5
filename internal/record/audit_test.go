package record

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"bridge/internal/secrets/mask"
)

func addActs(t *testing.T, trail Trail, times ...time.Time) []Act {
	t.Helper()
	for _, at := range times {
		if err := trail.Add(Act{Time: at, User: "alice"}); err != nil {
			t.Fatal(err)
		}
	}
	acts, err := trail.Since(time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	return acts
}

func TestTheTrailKeepsAYear(t *testing.T) {
	now, trail := time.Now(), Trail{t.TempDir(), 365 * 24 * time.Hour}
	var times []time.Time
	for days := 600; days >= 0; days -= 20 {
		times = append(times, now.AddDate(0, 0, -days))
	}
	if age := now.Sub(addActs(t, trail, times...)[0].Time).Hours() / 24; age < 365 || age > 440 {
		t.Errorf("the oldest act is %.0f days old", age)
	}

	trail.LogDir = t.TempDir() // as if the clock had jumped ahead
	if acts := addActs(t, trail, now.AddDate(-9, -2, 0), now.AddDate(-9, 0, 0), now); len(acts) != 3 {
		t.Errorf("%d acts are left of 3", len(acts))
	}
}

func TestALineThatWasCutShortCostsNoOtherAct(t *testing.T) {
	now, trail := time.Now().UTC(), Trail{LogDir: t.TempDir()}
	addActs(t, trail, now)
	if err := os.Truncate(filepath.Join(trail.LogDir, auditFolder, now.Format(auditName)), 20); err != nil {
		t.Fatal(err)
	}
	if acts := addActs(t, trail, now); len(acts) != 1 {
		t.Errorf("got %v", acts)
	}
}

func TestArgumentsAreMasked(t *testing.T) {
	m := &mask.Masker{}
	m.Add("known-value")
	for args, want := range map[string]string{
		"exec|a|--|mysql -pknown-value":               "exec|a|--|mysql -p********",
		"exec|a|--|PGPASSWORD='x y' psql --token=z q": "exec|a|--|PGPASSWORD=******** psql --token=******** q",
		"call|a|user.add|password=two words|uid=7":    "call|a|user.add|password=********|uid=7",
	} {
		if got := (Act{Args: strings.Split(args, "|")}).Masked(m.String).Args; !slices.Equal(got, strings.Split(want, "|")) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}
