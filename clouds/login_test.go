package clouds

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func behindAProxy(t *testing.T, path string) (*fake, *Region) {
	f := unstartedFake(t)
	f.StartTLS()
	return f, load(t, fmt.Sprintf("clouds: {lab: {region_name: RegionOne, auth_url: %q, insecure: true, username: demo, password: %s, project_name: demo}}", f.URL+path, password)).Regions[0]
}

func TestThePasswordGoesOnlyToTheConfiguredServer(t *testing.T) {
	other := newFake(t)
	for _, c := range []struct{ configured, offered, want string }{
		{"", "/v3/", "/v3"}, {"", "/identity/v3/", "/identity/v3"}, {"/identity", "/v3/", "/identity/v3"}, {"/identity", "/identity/v3", "/identity/v3"},
	} {
		f, r := behindAProxy(t, c.configured)
		f.on("GET "+c.configured+"/", answer(300, `{"versions": {"values": [{"id": "v3.14", "status": "stable", "links": [{"rel": "self", "href": "`+other.URL+c.offered+`"}]}]}}`))
		f.on("POST "+c.want+"/auth/tokens", f.replay(201, "keystone-token"))
		_, err := r.Connect(t.Context())
		must(t, err)
		equal(t, len(f.bodies("POST "+c.want+"/auth/tokens")), 1)
	}
	equal(t, len(other.requests), 0)
}

func TestThePasswordFollowsNoRedirectElsewhere(t *testing.T) {
	other := newFake(t)
	f, r := behindAProxy(t, "/v3")
	for _, base := range []string{other.URL, strings.Replace(f.URL, "127.0.0.1", "localhost", 1)} {
		f.on(loggingIn, http.RedirectHandler(base+"/v3/auth/tokens", http.StatusTemporaryRedirect).ServeHTTP)
		_, err := r.Connect(t.Context())
		fails(t, err, "credentials do not follow")
	}
	equal(t, len(other.requests), 0)
	equal(t, len(f.bodies(loggingIn)), 2)
}

func TestAProfileWhoseVendorPublishesItsRegions(t *testing.T) {
	f := newFake(t)
	sandbox(t)
	write(t, "clouds-public.yaml", fmt.Sprintf("public-clouds: {v: {regions: [old], regions_url: %q}}", f.URL))
	write(t, "clouds.yaml", "clouds: {c: {profile: v, "+login+"}}")
	warned := ""
	regions := func() string {
		config, err := Load(Options{Warn: func(text string) { warned += text }})
		must(t, err)
		return names(config)
	}
	equal(t, regions(), "c/old")
	equal(t, strings.Contains(warned, "may lack some"), true)
	f.on("GET /.well-known/openstack/api", answer(200, `{"profile": {"regions": ["old", "new"]}}`))
	equal(t, regions(), "c/old c/new")
}
