package master

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os/exec"

	"bridge/internal/action/puppet/puppetdb"
	"bridge/lab"
)

// ErrRefused means that PuppetDB answered with an error, or broke off its answer.
var ErrRefused = errors.New("PuppetDB refused")

// StartPuppetDB is StartPuppet without Puppet Server.
func StartPuppetDB(h *lab.Host) (*Puppet, error) {
	p := &Puppet{Host: h}
	return p, p.start("grep -q 1 /run/puppetdb/restart", "alone")
}

// submit sends PuppetDB a command about a host, such as replace_facts, and waits until it is carried out.
func (p *Puppet) submit(command string, version int, certname string, payload any) error {
	answer, err := p.post(fmt.Sprintf("cmd/v1?secondsToWaitForCompletion=60&command=%s&version=%d&certname=%s",
		command, version, url.QueryEscape(certname)), payload)
	if err == nil && !bytes.Contains(answer, []byte(`"processed"`)) {
		return fmt.Errorf("%s for %s: %s", command, certname, answer)
	}
	return err
}

// Query asks PuppetDB as puppetdb_query does. The query is PQL, or an AST as JSON.
func (p *Puppet) Query(text string) ([]byte, error) {
	var query any = text
	if text[0] == '[' {
		query = json.RawMessage(text)
	}
	return p.post("query/v4", map[string]any{"query": query})
}

func (p *Puppet) post(path string, body any) ([]byte, error) {
	text, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	curl := p.Command(`curl -s --fail-with-body --max-time 120 --json @- "localhost:8080/pdb/$0"`)
	curl.Args, curl.Stdin = append(curl.Args, path), bytes.NewReader(text)
	answer, err := curl.Output()
	const partialAnswer, errorStatus = 18, 22
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && (exit.ExitCode() == partialAnswer || exit.ExitCode() == errorStatus) || err == nil && !json.Valid(answer) {
		return nil, fmt.Errorf("%w: %.300s", ErrRefused, answer)
	}
	return answer, err
}

// Store gives PuppetDB a host's facts and catalog, as if they had come at the catalog's time.
func (p *Puppet) Store(certname string, c puppetdb.Catalog) error {
	var facts map[string]json.RawMessage
	if err := json.Unmarshal(c.Facts, &facts); err != nil {
		return err
	}
	facts["trusted"] = c.Trusted
	payload := func(more map[string]any) map[string]any {
		maps.Copy(more, map[string]any{"certname": certname, "environment": c.Environment, "producer_timestamp": c.Time, "producer": p.Name})
		return more
	}
	err := errors.Join(
		p.submit("replace_facts", 5, certname, payload(map[string]any{"values": facts})),
		p.submit("replace_catalog", 9, certname, payload(map[string]any{
			"version": "1", "transaction_uuid": nil, "catalog_uuid": nil, "code_id": nil, "edges": []any{}, "resources": c.Resources,
		})))
	if err != nil {
		return err
	}
	_, err = p.Run(`cd /; runuser -u postgres -- psql puppetdb -c 'update factsets set timestamp = producer_timestamp' \
		-c 'update catalogs set timestamp = producer_timestamp'`)
	return err
}
