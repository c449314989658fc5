package clouds

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gophercloud/gophercloud/v2"
)

func TestLoginRequests(t *testing.T) {
	const byName = `{"methods":["password"],"password":{"user":{"domain":%s,"name":"u","password":"p"}}}`
	named := func(domain string) string { return fmt.Sprintf(byName, domain) }
	for auth, want := range map[string]string{
		"username: u, password: p, project_name: x":                                         named(`{"id":"default"}`) + `,"scope":{"project":{"domain":{"id":"default"},"name":"x"}}`,
		"username: u, password: p, tenant_name: x, domain_name: D":                          named(`{"name":"D"}`) + `,"scope":{"project":{"domain":{"name":"D"},"name":"x"}}`,
		"username: u, password: p, project_id: i, project_name: x, default_domain: d":       named(`{"id":"d"}`) + `,"scope":{"project":{"id":"i"}}`,
		"username: u, password: p, user_domain_id: d, user_domain_name: D, domain_name: E":  named(`{"id":"d"}`) + `,"scope":{"domain":{"name":"E"}}`,
		"user_id: i, username: u, password: p, user_domain_name: D, system_scope: all":      `{"methods":["password"],"password":{"user":{"id":"i","password":"p"}}},"scope":{"system":{"all":true}}`,
		"token: t, project_id: i, username: u, user_domain_name: D":                         `{"methods":["token"],"token":{"id":"t"}},"scope":{"project":{"id":"i"}}`,
		"application_credential_id: i, application_credential_secret: s, project_name: any": `{"application_credential":{"id":"i","secret":"s"},"methods":["application_credential"]}`,
	} {
		t.Run(auth, func(t *testing.T) {
			f := newFake(t)
			_, err := load(t, fmt.Sprintf("clouds: {c: {auth: {auth_url: %q, %s}}}", f.URL, auth)).Regions[0].Connect(t.Context())
			must(t, err)
			equal(t, f.bodies(loggingIn), []string{`{"auth":{"identity":` + want + "}}"})
		})
	}
}

// Rackspace has Keystone v2, two compute services, a Nova without microversions
// that will not describe itself, and addresses without types.
func TestRackspace(t *testing.T) {
	f := newFake(t)
	f.on("POST /v2.0/tokens", answer(200, strings.ReplaceAll(`{"access": {"token": {"id": "t", "expires": "2099-01-01T00:00:00.000Z"}, "serviceCatalog": [
		{"type": "compute", "name": "cloudServers", "endpoints": [{"region": "DFW", "publicURL": "@/v1.0/7"}]},
		{"type": "compute", "name": "cloudServersOpenStack", "endpoints": [{"region": "ORD", "publicURL": "@/ord/v2/7"}, {"region": "DFW", "publicURL": "@/v2/7"}]},
		{"type": "network", "endpoints": [{"region": "DFW", "publicURL": "@/neutron"}]}]}}`, "@", f.URL)))
	f.on("GET /v2/", answer(401, ""))
	f.on("GET /v2/7/flavors/detail", answer(200, `{"flavors": [{"id": "p1", "name": "1 GB"}]}`))
	f.on("GET /v2/7/servers/detail", answer(200, `{"servers": [{"id": "1", "name": "afs01", "status": "ACTIVE", "image": "", "flavor": {"id": "p1"},
		"addresses": {"private": [{"addr": "10.0.0.1"}], "public": [{"addr": "2001:db8::1"}, {"addr": "192.0.2.1"}]}}]}`))
	config := load(t, fmt.Sprintf(`clouds: {rax: {profile: rackspace, region_name: DFW, force_ipv4: true, networks: [{name: ignored}],
  auth: {auth_url: "%s/v2.0/", username: u, password: p, project_id: 7}}}`, f.URL))
	servers, err := config.Regions[0].Servers(t.Context())
	must(t, err)
	equal(t, f.bodies("POST /v2.0/tokens")[0], `{"auth":{"passwordCredentials":{"password":"p","username":"u"},"tenantId":"7"}}`)
	equal(t, []string{servers[0].Address, servers[0].PrivateV4, servers[0].Flavor}, []string{"192.0.2.1", "10.0.0.1", "1 GB"})
}

func TestEndpoints(t *testing.T) {
	f := newFake(t)
	c, err := f.region(strings.ReplaceAll(`compute_endpoint_override: "@/nova", network_endpoint_override: "@/{region_name}/v2.0",
		volume_endpoint_override: "@/cinder/v2/7", endpoint_type: internalURL`, "@", f.URL)).Connect(t.Context())
	must(t, err)
	var got []string
	for _, service := range []func() (*gophercloud.ServiceClient, error){c.Compute, c.Network, c.Image, c.Identity, c.Volume} {
		client, err := service()
		must(t, err)
		got = append(got, strings.TrimPrefix(client.ServiceURL("x"), f.URL))
	}
	equal(t, got, []string{"/nova/v2.1/x", "/RegionOne/v2.0/x", "/glance/v2/x", "/v3/x", "/cinder/v2/7/x"})
	equal(t, c.nova.Microversion, "2.73")

	c, err = f.region("interface: admin").Connect(t.Context())
	must(t, err)
	_, err = c.Compute()
	fails(t, err, `no admin compute endpoint in region "RegionOne"`)
	equal(t, errors.Is(err, ErrNoService), true)
}

func TestTLS(t *testing.T) {
	f := unstartedFake(t)
	f.TLS, f.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, log.New(io.Discard, "", 0)
	f.StartTLS()
	der, err := x509.MarshalPKCS8PrivateKey(f.TLS.Certificates[0].PrivateKey)
	must(t, err)
	cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.Certificate().Raw}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	for settings, want := range map[string]string{
		"cacert: crt, cert: crt, key: key":         "",
		"cacert: crt, cert: both":                  "",
		"verify: false, cert: both":                "",
		"verify: true, insecure: true, cert: both": "",
		"cert: both":             "name the cloud's CA in cacert",
		"cacert: crt":            "cannot log in",
		"cacert: key":            "holds no certificate",
		"cacert: absent":         "correct cacert",
		"cacert: crt, cert: crt": "cert and key must name PEM files",
	} {
		r := f.region(settings)
		for name, text := range map[string]string{"crt": cert, "key": key, "both": cert + key} {
			write(t, filepath.Join(filepath.Dir(r.pos.File), name), text)
		}
		t.Chdir("/")
		if _, err := r.Servers(t.Context()); want == "" {
			must(t, err)
		} else {
			fails(t, err, want)
		}
	}
}

func TestRetriesAreBounded(t *testing.T) {
	for _, route := range []string{loggingIn, listing} {
		for _, code := range []int{429, 503} {
			f := newFake(t)
			f.first(4, route, answer(code, ""))
			servers, err := f.region("").Servers(t.Context())
			must(t, err)
			equal(t, len(servers), 6)

			f = newFake(t)
			f.on(route, answer(code, ""))
			_, err = f.region("").Servers(t.Context())
			fails(t, err, fmt.Sprint("answered ", code))
			equal(t, len(f.bodies(route)), 5)
		}
	}
}

func TestBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wait := func(failures uint, retryAfter string) (time.Duration, bool) {
			start, reply := time.Now(), gophercloud.ErrUnexpectedResponseCode{Actual: 429, ResponseHeader: http.Header{"Retry-After": {retryAfter}}}
			err := (&spec{Retries: 4}).retry(t.Context(), "GET", "", &gophercloud.RequestOpts{}, reply, failures)
			return time.Since(start), err == nil
		}
		equal(t, fmt.Sprint(wait(1, "")), "500ms true")
		equal(t, fmt.Sprint(wait(4, "soon")), "4s true")
		equal(t, fmt.Sprint(wait(1, "7")), "7s true")
		equal(t, fmt.Sprint(wait(1, "3600")), "0s false")
	})
}

func TestPostIsRepeatedOnlyIfRefused(t *testing.T) {
	const route = "POST /nova/v2.1/servers"
	for name, test := range map[string]struct {
		fault http.HandlerFunc
		sent  int
	}{
		"lost reply": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, 1},
		"503":        {answer(503, ""), 1},
		"504":        {answer(504, ""), 1},
		"429":        {answer(429, ""), 2},
		"401":        {answer(401, ""), 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			f.on(route, answer(202, "{}"))
			f.first(1, route, test.fault)
			c, err := f.region("").Connect(t.Context())
			must(t, err)
			nova, err := c.Compute()
			must(t, err)
			_, err = nova.Post(t.Context(), nova.ServiceURL("servers"), map[string]any{}, nil, nil)
			equal(t, len(f.bodies(route)), test.sent)
			equal(t, err == nil, test.sent == 2)
		})
	}
}

func TestExpiredToken(t *testing.T) {
	f := newFake(t)
	f.first(1, listing, answer(401, ""))
	_, err := f.region("").Servers(t.Context())
	must(t, err)
	equal(t, len(f.bodies(loggingIn)), 2)

	f.on(listing, f.replay(401, "keystone-401"))
	_, err = f.region("").Servers(t.Context())
	fails(t, err, "401 Unauthorized: The request you have made requires authentication; check the credentials at ", "clouds.yaml:1")
	equal(t, len(f.bodies(loggingIn)), 4)
}

func TestErrorsAreOneInertLine(t *testing.T) {
	f := newFake(t)
	f.on(listing, answer(500, `{"computeFault": {"message": "issued-token `+password+`\n\u001b[2J`+strings.Repeat("x", 9000)+`"}}`))
	_, err := f.region("").Servers(t.Context())
	fails(t, err, `******** ********\n\x1b[2J`)
	equal(t, len(err.Error()) < 500, true)
}

func TestSilentCloud(t *testing.T) {
	f := newFake(t)
	f.on(loggingIn, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	_, err := f.region("api_timeout: 0.05").Servers(t.Context())
	fails(t, err, "timed out", "raise api_timeout")
}
