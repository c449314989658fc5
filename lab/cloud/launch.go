package cloud

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/google/uuid"
)

// What a server can be made of. Two images share the name "twin", and the volume
// "taken" is in use.
var (
	flavors = []object{{"id": "small", "name": "small", "ram": 512, "vcpus": 1, "disk": 1}, {"id": "large", "name": "large", "ram": 8192, "vcpus": 8, "disk": 80}}
	images  = []object{
		{"id": "debian", "name": "debian", "status": "active"},
		{"id": "twin-1", "name": "twin", "status": "active"}, {"id": "twin-2", "name": "twin", "status": "active"},
	}
	volumes = []object{{"id": "volume-1", "name": "data", "status": "available"}, {"id": "volume-2", "name": "taken", "status": "in-use"}}
)

func (c *Cloud) launchRoutes() {
	fixed := func(body object) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, body) }
	}
	for _, path := range []string{"/{region}/image/{$}", "/{region}/image/v2/{$}"} {
		c.Mux.HandleFunc("GET "+path, fixed(object{"versions": []object{{"id": "v2.15", "status": "CURRENT"}}}))
	}
	for _, path := range []string{"/{region}/volume/{$}", "/{region}/volume/v3/{$}"} {
		c.Mux.HandleFunc("GET "+path, fixed(object{"versions": []object{{"id": "v3.0", "status": "CURRENT"}}}))
	}
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET /{region}/image/v2/images":          fixed(object{"images": images}),
		"GET /{region}/volume/v3/volumes/detail": fixed(object{"volumes": volumes}),
		"GET /{region}/v2.1/flavors/detail":      fixed(object{"flavors": flavors}),
		"POST /{region}/v2.1/os-keypairs":        c.createKeypair,
		"GET /{region}/v2.1/os-keypairs/{id}":    c.keypair,
		"DELETE /{region}/v2.1/os-keypairs/{id}": c.keypair,
		"POST /{region}/v2.1/servers":            c.create,
		"GET /{region}/v2.1/servers/{id}":        c.show,
		"DELETE /{region}/v2.1/servers/{id}":     c.delete,
	} {
		c.Mux.HandleFunc(pattern, authorized(handler))
	}
}

// Keypairs returns the names of the keypairs.
func (c *Cloud) Keypairs() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.keypairs))
}

func (c *Cloud) createKeypair(w http.ResponseWriter, r *http.Request) {
	var request struct{ Keypair map[string]string }
	_ = json.NewDecoder(r.Body).Decode(&request)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.keypairs[request.Keypair["name"]] = request.Keypair["public_key"]
	reply(w, http.StatusOK, object{"keypair": request.Keypair})
}

func (c *Cloud) keypair(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := r.PathValue("id")
	switch key, ok := c.keypairs[name]; {
	case !ok:
		reply(w, http.StatusNotFound, object{"itemNotFound": object{"code": 404, "message": "Keypair not found"}})
	case r.Method == http.MethodDelete:
		delete(c.keypairs, name)
		w.WriteHeader(http.StatusAccepted)
	default:
		reply(w, http.StatusOK, object{"keypair": object{"name": name, "public_key": key}})
	}
}

// create adds a server that is being built. It boots when it is first shown.
func (c *Cloud) create(w http.ResponseWriter, r *http.Request) {
	var request struct{ Server object }
	_ = json.NewDecoder(r.Body).Decode(&request)
	s := Server{ID: uuid.NewString(), Region: r.PathValue("region"), Status: "BUILD", Request: request.Server, Metadata: map[string]string{}}
	s.Name, _ = s.Request["name"].(string)
	s.KeyName, _ = s.Request["key_name"].(string)
	metadata, _ := s.Request["metadata"].(object)
	for key, value := range metadata {
		s.Metadata[key], _ = value.(string)
	}
	c.mu.Lock()
	s.PublicKey = c.keypairs[s.KeyName]
	c.mu.Unlock()
	reply(w, http.StatusAccepted, object{"server": object{"id": c.Add(s)}})
}

func (c *Cloud) show(w http.ResponseWriter, r *http.Request) {
	s, ok := c.find(w, r)
	if !ok {
		return
	}
	reply(w, http.StatusOK, object{"server": s.detail()})
	if s.Status != "BUILD" || s.Request == nil {
		return
	}
	s.Status = "ACTIVE"
	if c.Boot != nil {
		if err := c.Boot(&s); err != nil {
			s.Status, s.Fault = "ERROR", err.Error()
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.servers, func(other Server) bool { return other.ID == s.ID }); i >= 0 {
		c.servers[i] = s
	}
}

func (c *Cloud) delete(w http.ResponseWriter, r *http.Request) {
	if s, ok := c.find(w, r); ok {
		if c.Halt != nil {
			c.Halt(s)
		}
		c.Remove(s.ID)
		w.WriteHeader(http.StatusNoContent)
	}
}
