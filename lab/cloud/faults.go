package cloud

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
)

// A Fault is a way for a request to go wrong.
type Fault int

// The faults.
const (
	None        Fault = iota
	LostReply         // it is carried out, and the connection drops
	LostRequest       // the connection drops first
	Forbidden         // it is answered with 403
)

// Break gives a fault to each request with a method and path, such as
// "POST /east/v2.1/servers". A path that ends in a slash stands for all below it.
func (c *Cloud) Break(request string, fault Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults[request] = fault
}

// Count returns how many requests have matched, by the rule of Break.
func (c *Cloud) Count(request string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(c.requests), func(r string) bool { return !matches(request, r) }))
}

func matches(pattern, request string) bool {
	return request == pattern || strings.HasSuffix(pattern, "/") && strings.HasPrefix(request, pattern)
}

func (c *Cloud) serve(w http.ResponseWriter, r *http.Request) {
	request, fault := r.Method+" "+r.URL.Path, None
	c.mu.Lock()
	c.requests = append(c.requests, request)
	for pattern, f := range c.faults {
		if matches(pattern, request) {
			fault = f
		}
	}
	c.mu.Unlock()
	switch fault {
	case None:
		c.Mux.ServeHTTP(w, r)
	case Forbidden:
		reply(w, http.StatusForbidden, object{"forbidden": object{"code": 403, "message": "Policy doesn't allow this to be performed."}})
	case LostReply:
		c.Mux.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	case LostRequest:
		panic(http.ErrAbortHandler)
	}
}
