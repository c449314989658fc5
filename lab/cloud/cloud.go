// Package cloud is a stand-in for Keystone, Nova and the listings of Glance and
// Cinder on loopback, shaped on the replies of real ones. It has no Neutron, and
// needs no root.
package cloud

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
)

// Password is that of the cloud's one user, demo.
const Password = "lab-cloud-password"

const (
	token    = "lab-token"
	pageSize = 2 // small, so that every listing has several pages
)

// A Cloud is a running stand-in.
type Cloud struct {
	*httptest.Server
	// Mux takes further routes. A region's Nova is under /{region}/v2.1/.
	Mux *http.ServeMux

	// Boot, if set, starts a machine for a server that the API has created, and
	// fills in its addresses and console. Halt stops it. See Host.
	Boot func(*Server) error
	Halt func(Server)

	regions []string

	mu       sync.Mutex
	servers  []Server
	keypairs map[string]string
	faults   map[string]Fault
	requests []string
}

// A Server is one machine of the cloud.
type Server struct {
	ID       string // by default a new UUID
	Name     string
	Region   string // by default the first
	Status   string // by default ACTIVE
	Address  string
	Metadata map[string]string
	Console  string // its console log

	Address6  string
	Fault     string         // why its status is ERROR
	KeyName   string         // of a server that the API has created
	PublicKey string         // that keypair's key
	Request   map[string]any // what it was created with
}

// Start starts a cloud with some regions. The caller closes it.
func Start(regions ...string) *Cloud {
	c := &Cloud{Mux: http.NewServeMux(), regions: regions, keypairs: map[string]string{}, faults: map[string]Fault{}}
	c.Mux.HandleFunc("GET /v3/{$}", c.identityVersion)
	c.Mux.HandleFunc("POST /v3/auth/tokens", c.login)
	c.Mux.HandleFunc("GET /{region}/v2.1/{$}", c.computeVersion)
	c.Mux.HandleFunc("GET /{region}/v2.1/servers/detail", authorized(c.list))
	c.Mux.HandleFunc("POST /{region}/v2.1/servers/{id}/action", authorized(c.console))
	c.launchRoutes()
	c.Server = httptest.NewServer(http.HandlerFunc(c.serve))
	return c
}

// Entry returns the cloud's entry in clouds.yaml, to go under "clouds:".
func (c *Cloud) Entry(name string) string {
	regions, _ := json.Marshal(c.regions)
	return fmt.Sprintf(`  %s:
    regions: %s
    auth:
      auth_url: %s/v3
      username: demo
      password: %s
      project_name: demo
      user_domain_name: Default
      project_domain_name: Default
`, name, regions, c.URL, Password)
}

// Add adds a server and returns its ID.
func (c *Cloud) Add(s Server) string {
	s.ID, s.Region, s.Status = cmp.Or(s.ID, uuid.NewString()), cmp.Or(s.Region, c.regions[0]), cmp.Or(s.Status, "ACTIVE")
	c.mu.Lock()
	defer c.mu.Unlock()
	c.servers = append(c.servers, s)
	return s.ID
}

// Remove deletes a server.
func (c *Cloud) Remove(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.servers = slices.DeleteFunc(c.servers, func(s Server) bool { return s.ID == id })
}

// Servers returns a region's servers.
func (c *Cloud) Servers(region string) []Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.servers), func(s Server) bool { return s.Region != region })
}

type object = map[string]any

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter) {
	reply(w, http.StatusUnauthorized, object{"error": object{"code": 401, "title": "Unauthorized", "message": "The request you have made requires authentication."}})
}

func authorized(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Auth-Token") != token {
			refuse(w)
			return
		}
		next(w, r)
	}
}

func (c *Cloud) identityVersion(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, object{"version": object{"id": "v3.14", "status": "stable", "links": []object{{"rel": "self", "href": c.URL + "/v3/"}}}})
}

func (c *Cloud) computeVersion(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, object{"version": object{
		"id": "v2.1", "status": "CURRENT", "version": "2.93", "min_version": "2.1", "links": []object{{"rel": "self", "href": c.URL + r.URL.Path}},
	}})
}

func (c *Cloud) login(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Auth struct {
			Identity struct {
				Password struct {
					User struct{ Name, Password string }
				}
			}
		}
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || request.Auth.Identity.Password.User.Password != Password {
		refuse(w)
		return
	}
	service := func(kind, name, path string) object {
		var endpoints []object
		for _, region := range c.regions {
			endpoints = append(endpoints, object{"interface": "public", "region": region, "region_id": region, "url": c.URL + "/" + region + path})
		}
		return object{"type": kind, "name": name, "endpoints": endpoints}
	}
	w.Header().Set("X-Subject-Token", token)
	reply(w, http.StatusCreated, object{"token": object{
		"methods": []string{"password"}, "expires_at": time.Now().Add(time.Hour).UTC().Format("2006-01-02T15:04:05.000000Z"),
		"user": object{"id": "demo", "name": "demo"}, "project": object{"id": "demo", "name": "demo"},
		"catalog": []object{service("compute", "nova", "/v2.1"), service("image", "glance", "/image"), service("volumev3", "cinder", "/volume/v3")},
	}})
}

func (c *Cloud) list(w http.ResponseWriter, r *http.Request) {
	servers := c.Servers(r.PathValue("region"))
	servers = servers[slices.IndexFunc(servers, func(s Server) bool { return s.ID == r.FormValue("marker") })+1:]
	page := []object{}
	for _, s := range servers[:min(pageSize, len(servers))] {
		page = append(page, s.detail())
	}
	body := object{"servers": page}
	if len(page) == pageSize { // as in Nova, the last page can be empty
		body["servers_links"] = []object{{"rel": "next", "href": c.URL + r.URL.Path + "?marker=" + servers[pageSize-1].ID}}
	}
	reply(w, http.StatusOK, body)
}

func (s Server) detail() object {
	addresses, metadata := object{}, map[string]string{}
	if s.Address != "" {
		addresses["private"] = []object{{"version": 4, "addr": s.Address, "OS-EXT-IPS:type": "fixed", "OS-EXT-IPS-MAC:mac_addr": "fa:16:3e:00:00:01"}}
	}
	if s.Address6 != "" {
		addresses["private6"] = []object{{"version": 6, "addr": s.Address6, "OS-EXT-IPS:type": "fixed", "OS-EXT-IPS-MAC:mac_addr": "fa:16:3e:00:00:01"}}
	}
	maps.Copy(metadata, s.Metadata)
	return object{
		"id": s.ID, "name": s.Name, "status": s.Status, "metadata": metadata, "tags": []string{}, "addresses": addresses,
		"key_name": s.KeyName, "fault": object{"message": s.Fault},
		"accessIPv4": s.Address, "accessIPv6": "", "image": object{"id": "debian"}, "flavor": object{"id": "small", "original_name": "small"},
		"created": "2026-01-01T00:00:00Z", "updated": "2026-01-01T00:00:00Z", "OS-EXT-AZ:availability_zone": "nova",
	}
}

func (c *Cloud) console(w http.ResponseWriter, r *http.Request) {
	if s, ok := c.find(w, r); ok {
		reply(w, http.StatusOK, object{"output": s.Console})
	}
}

// find returns the server that a request is about, or replies that there is none.
func (c *Cloud) find(w http.ResponseWriter, r *http.Request) (Server, bool) {
	for _, s := range c.Servers(r.PathValue("region")) {
		if s.ID == r.PathValue("id") {
			return s, true
		}
	}
	reply(w, http.StatusNotFound, object{"itemNotFound": object{"code": 404, "message": "Instance could not be found."}})
	return Server{}, false
}
