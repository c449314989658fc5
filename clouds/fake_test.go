package clouds

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	password  = "correct-horse"
	webID     = "43d7e0a7-e2b6-43e4-8f9c-dcfce63eedb1"
	listing   = "GET /nova/v2.1/servers/detail"
	loggingIn = "POST /v3/auth/tokens"
)

// A fake replays what a real OpenStack answered, for faults that it will not show.
type fake struct {
	*httptest.Server
	t *testing.T

	mu       sync.Mutex
	routes   map[string]http.HandlerFunc // by "METHOD /path"
	requests map[string][]string         // their bodies
}

func newFake(t *testing.T) *fake {
	f := unstartedFake(t)
	f.Start()
	return f
}

func unstartedFake(t *testing.T) *fake {
	f := &fake{t: t, requests: map[string][]string{}}
	f.Server = httptest.NewUnstartedServer(f)
	t.Cleanup(f.Close)
	f.routes = map[string]http.HandlerFunc{
		"GET /":                         f.replay(300, "keystone-versions"),
		loggingIn:                       f.replay(201, "keystone-token"),
		"GET /nova/":                    f.replay(200, "nova-versions"),
		"GET /nova/v2.1/":               f.replay(200, "nova-v2.1-versions"),
		"GET /nova/v2.1/flavors/detail": f.replay(200, "nova-flavors"),
		"GET /neutron/v2.0/networks":    f.replay(200, "neutron-networks"),
		"GET /neutron/v2.0/floatingips": answer(200, `{"floatingips": []}`),
		"GET /glance/v2/images":         f.replay(200, "glance-images"),
		listing:                         f.page,
	}
	return f
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	route := r.Method + " " + r.URL.Path
	f.mu.Lock()
	f.requests[route] = append(f.requests[route], string(body))
	handler := f.routes[route]
	f.mu.Unlock()
	if handler == nil {
		handler = http.NotFound
	}
	w.Header().Set("X-Subject-Token", "issued-token")
	handler(w, r)
}

func (f *fake) page(w http.ResponseWriter, r *http.Request) {
	n := map[string]int{"": 1, "798cfec5-c26b-4246-b84c-85abd5e3688c": 2, webID: 3}[r.FormValue("marker")]
	f.replay(200, fmt.Sprint("nova-servers-detail-2.73-page", n))(w, r)
}

var replies, _ = filepath.Abs("testdata/replies")

func (f *fake) replay(code int, name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		text, err := os.ReadFile(filepath.Join(replies, name+".json"))
		if err != nil {
			f.t.Error(err)
		}
		const was = "http://127.0.0.1:"
		answer(code, strings.NewReplacer(was+"5000", f.URL, was+"8774", f.URL+"/nova", was+"9696", f.URL+"/neutron", was+"9292", f.URL+"/glance").Replace(string(text)))(w, r)
	}
}

func answer(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func (f *fake) on(route string, handler http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.routes[route] = handler
}

// first gives the first n requests of a route to another handler.
func (f *fake) first(n int, route string, handler http.HandlerFunc) {
	usual := f.routes[route]
	f.on(route, func(w http.ResponseWriter, r *http.Request) {
		if len(f.bodies(route)) <= n {
			handler(w, r)
		} else {
			usual(w, r)
		}
	})
}

func (f *fake) bodies(route string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.requests[route]
}

// region returns the fake's region, with more settings in flow style.
func (f *fake) region(more string) *Region {
	f.t.Helper()
	return load(f.t, fmt.Sprintf("clouds: {lab: {region_name: RegionOne, auth_url: %q, username: demo, password: %s, project_name: demo, force_ipv4: true, %s}}", f.URL+"/v3", password, more)).Regions[0]
}

// sandbox moves to an empty folder and an empty home, with no OS_* variables.
func sandbox(t *testing.T) string {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", filepath.Join(dir, "home"))
	t.Setenv("XDG_CONFIG_HOME", "")
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OS_") {
			t.Setenv(name, "")
		}
	}
	return dir
}

func write(t *testing.T, file, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(file), 0o700))
	must(t, os.WriteFile(file, []byte(text), 0o600))
}

// load reads text as clouds.yaml. It is offline, so no vendor is ever asked.
func load(t *testing.T, text string) *Config {
	t.Helper()
	sandbox(t)
	write(t, "clouds.yaml", text)
	config, err := Load(Options{Offline: true})
	must(t, err)
	return config
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("no %q in: %v", part, err)
		}
	}
	if strings.Contains(err.Error(), password) {
		t.Errorf("the password is in: %v", err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
