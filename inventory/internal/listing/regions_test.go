package listing

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"bridge/clouds"
	"bridge/internal/system/store"
	"bridge/lab/cloud"
)

const westListing = "GET /west/v2.1/servers/detail"

// A cloudSite is a cloud with the servers e1 in east and w1 in west, and a cache.
type cloudSite struct {
	*cloud.Cloud
	t        *testing.T
	config   *clouds.Config
	opts     Options
	warnings string // of the last listing
}

func newCloudSite(t *testing.T) *cloudSite {
	s := &cloudSite{Cloud: cloud.Start("east", "west"), t: t}
	t.Cleanup(s.Close)
	s.Add(cloud.Server{Name: "e1", Region: "east"})
	s.Add(cloud.Server{ID: "w1", Name: "w1", Region: "west"})
	s.opts = Options{CacheDir: filepath.Join(t.TempDir(), "regions"), MaxStale: 24 * time.Hour, Warn: func(text string) { s.warnings += text + "\n" }}
	s.configure("")
	return s
}

func (s *cloudSite) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// configure loads the cloud's entry, followed by more lines.
func (s *cloudSite) configure(more string) { s.load("clouds:\n" + s.Entry("../lab") + more) }

func (s *cloudSite) load(text string) {
	file := filepath.Join(s.t.TempDir(), "clouds.yaml")
	s.check(os.WriteFile(file, []byte(text), 0o600))
	s.t.Setenv("OS_CLIENT_SECURE_FILE", os.DevNull)
	s.t.Setenv("OS_AUTH_URL", "")
	var err error
	s.config, err = clouds.Load(clouds.Options{File: file})
	s.check(err)
}

func (s *cloudSite) westFile() string {
	return newCache(s.opts.CacheDir, s.config.Regions[1]).path
}

// backdate makes west's listing older.
func (s *cloudSite) backdate(by time.Duration) {
	var saved savedListing
	s.check(store.Read(s.westFile(), &saved))
	saved.Listed = time.Now().Add(-by)
	s.check(store.Write(s.westFile(), &saved))
}

// lists checks each region's state and servers, and that the warnings hold some parts or are empty.
func (s *cloudSite) lists(want string, warned ...string) {
	s.t.Helper()
	s.warnings = ""
	listings, err := Regions(s.t.Context(), s.config, s.opts)
	s.check(err)
	var got []string
	for _, l := range listings {
		got = append(got, string(l.State)+":")
		for _, server := range l.Servers {
			got = append(got, server.Name)
		}
	}
	if strings.Join(got, " ") != want || len(warned) == 0 && s.warnings != "" {
		s.t.Errorf("got %q, want %q; warnings: %s", got, want, s.warnings)
	}
	s.holds(s.warnings, warned)
}

func (s *cloudSite) refuses(parts ...string) {
	s.t.Helper()
	_, err := Regions(s.t.Context(), s.config, s.opts)
	s.holds(fmt.Sprint(err), parts)
}

func (s *cloudSite) holds(text string, parts []string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Errorf("no %q in: %s", part, text)
		}
	}
}

func TestCacheIsReusedWithinItsTTL(t *testing.T) {
	s := newCloudSite(t)
	s.opts.CacheTTL = time.Hour
	s.lists("fresh: e1 fresh: w1")
	if dir := filepath.Dir(s.westFile()); dir != s.opts.CacheDir {
		t.Errorf("a cloud's name moved the cache to %s", dir)
	}
	s.Remove("w1")
	s.Add(cloud.Server{Name: "e2"})
	s.lists("fresh: e1 fresh: w1")
	s.backdate(2 * time.Hour)
	s.lists("fresh: e1 fresh:")

	s.Add(cloud.Server{Name: "w2", Region: "west"})
	s.backdate(-time.Hour) // the clock was set back
	s.lists("fresh: e1 fresh: w2")
	s.opts.Refresh = true
	s.lists("fresh: e1 e2 fresh: w2")
}

func TestRegionThatIsDown(t *testing.T) {
	s := newCloudSite(t)
	s.Break(westListing, cloud.LostRequest)
	s.refuses("region west is down and has no earlier listing", "fail_on_errors")

	s.Break(westListing, cloud.None)
	s.lists("fresh: e1 fresh: w1")
	s.Break(westListing, cloud.Forbidden)
	s.Add(cloud.Server{Name: "e2"})
	s.backdate(3*time.Hour + 20*time.Minute)
	for range 2 { // standing in does not make a listing younger
		s.lists("fresh: e1 e2 stale: w1", "region west is down", "3h20m ago", "403")
	}
	s.backdate(25 * time.Hour)
	s.refuses("from 25h0m ago, is past max_stale")

	s.configure("ansible: {fail_on_errors: false}")
	s.lists("fresh: e1 e2 missing:", "region west is down", "its servers are missing")
}

func TestOfflineAsksNoCloud(t *testing.T) {
	s := newCloudSite(t)
	s.opts.CacheTTL, s.opts.Offline = time.Hour, true
	s.lists("missing: missing:")
	s.opts.Offline = false
	s.lists("fresh: e1 fresh: w1")
	s.backdate(1000 * time.Hour)
	s.opts.Offline = true
	s.lists("fresh: e1 stale: w1")
	if n := s.Count(westListing); n != 1 {
		t.Errorf("west was listed %d times", n)
	}
}

func TestCacheBelongsToItsSettings(t *testing.T) {
	s := newCloudSite(t)
	s.opts.CacheTTL = time.Hour
	s.lists("fresh: e1 fresh: w1")
	s.Break(westListing, cloud.Forbidden)
	s.configure("    api_timeout: 99")
	s.lists("fresh: e1 fresh: w1")
	for _, change := range []string{"    private: true", "      project_id: other"} {
		s.configure(change)
		s.refuses("made with other settings")
	}
}

func TestUnusableCache(t *testing.T) {
	s := newCloudSite(t)
	s.lists("fresh: e1 fresh: w1")
	s.check(os.WriteFile(s.westFile(), []byte(`{"format": 1, "serv`), 0o600))
	s.Break(westListing, cloud.Forbidden)
	s.refuses("is damaged")
	s.Break(westListing, cloud.None)
	s.lists("fresh: e1 fresh: w1")

	const newer = `{"format": 99, "servers": 7}`
	s.check(os.WriteFile(s.westFile(), []byte(newer), 0o600))
	s.lists("fresh: e1 fresh: w1", "has format 99")
	if text, _ := os.ReadFile(s.westFile()); string(text) != newer {
		t.Errorf("a newer file became %s", text)
	}

	s.opts.CacheDir = s.westFile() // no folder can be made there
	s.lists("fresh: e1 fresh: w1", "is not saved")
	s.opts.CacheDir = ""
	s.lists("fresh: e1 fresh: w1")
}

func TestSlowListingKeepsALaterOne(t *testing.T) {
	s := newCloudSite(t)
	s.opts.CacheTTL = time.Hour
	began := time.Now().Add(-time.Minute)
	s.lists("fresh: e1 fresh: w1")
	s.check(newCache(s.opts.CacheDir, s.config.Regions[1]).write(began, nil))
	s.lists("fresh: e1 fresh: w1")
}

func TestRegionsAreListedAtOnce(t *testing.T) {
	s := newCloudSite(t)
	var logins sync.WaitGroup
	logins.Add(2)
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		logins.Done()
		logins.Wait()
		s.Mux.ServeHTTP(w, r)
	}))
	defer gate.Close()
	s.load("clouds:\n" + strings.ReplaceAll(s.Entry("lab"), s.URL, gate.URL))
	s.lists("fresh: e1 fresh: w1")
}

func TestInterruptionIsNoOutage(t *testing.T) {
	s := newCloudSite(t)
	s.lists("fresh: e1 fresh: w1")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if listings, err := Regions(ctx, s.config, s.opts); err == nil {
		t.Errorf("got %v", listings)
	}
}

func TestWrongSettingsAreNoOutage(t *testing.T) {
	for _, c := range []struct{ right, wrong, want string }{
		{cloud.Password, "not-the-password", "check the credentials at"},
		{`"west"`, `"wset"`, "use one of east, west"},
	} {
		s := newCloudSite(t)
		s.load("clouds:\n" + strings.Replace(s.Entry("lab"), c.right, c.wrong, 1))
		_, err := Regions(t.Context(), s.config, s.opts)
		if text := fmt.Sprint(err); !strings.Contains(text, c.want) || strings.Contains(text, "is down") || strings.Contains(text, "fail_on_errors") {
			t.Errorf("with %s: %s", c.wrong, text)
		}
	}
}
