package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/google/uuid"
	"go.yaml.in/yaml/v4"

	"bridge/lab"
)

// warm replays an agent's requests until the servers' CPU time for them stops falling,
// and returns a sentence on how far it got. Real agents would take several times as long.
func (f *fleet) warm() string {
	const batch, calm = 25, 4 // it is steady once so many batches in a row gain under 3% on the best
	r := newReplay(f.agents[0], f.server.Host)
	var runs, flat int
	var first, best, last float64
	for start := time.Now(); runs == 0 || flat < calm && time.Since(start) < *warm; runs += batch {
		last = f.measureServers(func() {
			for range batch {
				r.run()
			}
			check(f.server.Settle())
		}).cpu * 1000 / batch
		log.Printf("warming: %.0f ms of CPU for each run", last)
		if flat++; runs == 0 {
			first, best, flat = last, last, 0
		} else if last < 0.97*best {
			best, flat = last, 0
		}
	}
	return fmt.Sprintf("The servers were warmed with %d replayed runs, whose CPU time went from %.0f ms to %.0f ms, and %s.",
		runs, first, last, map[bool]string{true: "was steady", false: "**was not yet steady**"}[flat == calm])
}

// A replay has what an agent sent in its last run.
type replay struct {
	client       *http.Client
	server, node string
	facts        map[string]any
	report       map[string]any
}

func newReplay(h, server *lab.Host) *replay {
	ssl, authority := h.Path("/var/lib/puppet/ssl/"), x509.NewCertPool()
	authority.AppendCertsFromPEM(must(os.ReadFile(ssl + "certs/ca.pem")))
	own := must(tls.LoadX509KeyPair(ssl+"certs/"+h.Name+".pem", ssl+"private_keys/"+h.Name+".pem"))
	r := &replay{server: server.Name, node: h.Name, client: &http.Client{Timeout: 2 * time.Minute, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: authority, Certificates: []tls.Certificate{own}},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server.Address+":8140")
		},
	}}}
	check(json.Unmarshal([]byte(factsOf(h)), &r.facts))
	// Its first line is a Ruby tag.
	check(yaml.Unmarshal([]byte(must(h.Run(`tail -n +2 "$(puppet config print lastrunreport)"`))), &r.report))
	return r
}

// run makes the requests of one run, as a new one, so that PuppetDB stores it.
func (r *replay) run() {
	defer r.client.CloseIdleConnections()
	now, id := time.Now().Format(time.RFC3339Nano), uuid.NewString()
	r.facts["timestamp"], r.report["time"], r.report["transaction_uuid"] = now, now, id
	r.request("GET", "node/"+r.node+"?", "", nil)
	for _, mount := range []string{"pluginfacts", "plugins"} {
		r.request("GET", "file_metadatas/"+mount+"?recurse=true&links=follow&checksum_type=sha256&", "", nil)
	}
	form := url.Values{"facts_format": {"application/json"}, "facts": {url.QueryEscape(string(must(json.Marshal(r.facts))))}, "transaction_uuid": {id}}
	r.request("POST", "catalog/"+r.node+"?", "application/x-www-form-urlencoded", []byte(form.Encode()+"&environment=production"))
	for range *apps {
		r.request("GET", "file_metadata/modules/profile/limits.conf?links=manage&checksum_type=sha256&", "", nil)
	}
	r.request("PUT", "report/"+r.node+"?", "application/json", must(json.Marshal(r.report)))
}

func (r *replay) request(method, path, kind string, body []byte) {
	request := must(http.NewRequest(method, "https://"+r.server+"/puppet/v3/"+path+"environment=production", bytes.NewReader(body)))
	request.Header.Set("Accept", "application/vnd.puppet.rich+json, application/json")
	if body != nil {
		request.Header.Set("Content-Type", kind)
	}
	response := must(r.client.Do(request))
	defer response.Body.Close()
	if text := must(io.ReadAll(response.Body)); response.StatusCode != http.StatusOK {
		log.Panicf("%s %s: %s: %s", method, path, response.Status, text)
	}
}
