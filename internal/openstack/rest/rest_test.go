package rest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
)

func serve(t *testing.T, handler http.HandlerFunc) Collection[Named] {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client := &gophercloud.ServiceClient{ProviderClient: &gophercloud.ProviderClient{}, Endpoint: server.URL + "/"}
	return Collection[Named]{Service: func() (*gophercloud.ServiceClient, error) { return client, nil }, Noun: "thing", Path: "things", Key: "thing"}
}

func TestListReadsEveryPage(t *testing.T) {
	for service, link := range map[string]string{
		"Nova and Neutron": `"things_links": [{"rel": "next", "href": "/behind/a/proxy?limit=1&marker=a"}, {"rel": "previous", "href": "/?marker=z"}]`,
		"Glance":           `"next": "/v2/things?marker=a"`,
		"Keystone":         `"links": {"next": "/v3/things?marker=a"}`,
	} {
		c := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("marker") == "a" {
				fmt.Fprintf(w, `{"things": [{"id": "b", "name": %q}]}`, r.FormValue("name"))
			} else {
				fmt.Fprintf(w, `{"things": [{"id": "a", "name": "first"}], %s}`, link)
			}
		})
		all, err := c.List(t.Context(), url.Values{"name": {"x&y"}})
		if got := fmt.Sprint(Describe(all)); err != nil || got != "[first (a) x&y (b)]" {
			t.Errorf("%s: got %s, %v", service, got, err)
		}
	}
}

func TestAReplyWithoutTheListIsNotAnEmptyOne(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"versions": []}`) })
	if all, err := c.List(t.Context(), nil); err == nil {
		t.Errorf("got %v and no error", all)
	}
}

func TestOnlyARefusalIsCertain(t *testing.T) {
	for status, want := range map[int]bool{400: false, 403: false, 409: false, 500: true, 504: true} {
		c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, `{"fault": {"message": "why"}}`)
		})
		_, err := c.Create(t.Context(), Fields{})
		if Uncertain(err) != want || err.Error() != fmt.Sprintf("%d %s: why", status, http.StatusText(status)) {
			t.Errorf("%d: uncertain is %v for %q", status, Uncertain(err), err)
		}
	}
}
