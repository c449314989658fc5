package main

import (
	"fmt"
	"log"
	"strings"
	"sync/atomic"
	"time"

	"bridge/lab/bench/simulated"
)

// A kind is one way in which all hosts ask about each other.
type kind struct {
	name  string
	hosts int
	files map[string]string
	job   simulated.Job
}

// applying is false while hosts only report, to fill state_dir, and ask nothing.
var applying atomic.Bool

func kinds() []kind {
	return []kind{
		puppet("Exports from all to all", func(string) string { return `{"type":"Sshkey"}` }),
		puppet("Exports by a tag of its own", func(name string) string { return `{"type":"Sshkey","filter":["tag","==","for-` + name + `"]}` }),
		puppet("`puppetdb_query` of all by a class", func(string) string {
			return `{"query":"inventory[certname, facts.role] { resources { type = 'Class' and title = 'Web' } order by certname }"}`
		}),
		{"`mine.get` by a grain", *hosts * 3 / 4, map[string]string{
			"bridge.yaml": bridgeConfig + "salt: {file_roots: [salt]}\n", "site.yaml": "- {hosts: all, salt: {}}\n", "salt/top.sls": "",
		}, saltJob},
	}
}

// puppet returns a kind whose hosts tell compiler.rb what to ask for them.
func puppet(name string, asks func(host string) string) kind {
	files := map[string]string{
		"bridge.yaml": bridgeConfig + "puppet: {code: code, compile: bastion}\n", "site.yaml": "- {hosts: all, puppet: {}}\n", "code/manifests/site.pp": "",
	}
	return kind{name, *hosts, files, func(host int, ask func(string) string) (string, string) {
		question := ""
		if applying.Load() {
			question = asks(simulated.Name(host))
		}
		answered(ask(fmt.Sprintf(`{"facts": {"role": "web", "clock": %d, "peer": %q, "asks": %q}}`, time.Now().UnixNano(), simulated.Name(host^1), question)))
		return "status: unchanged\n", "\x00"
	}}
}

func saltJob(host int, ask func(string) string) (report, inputs string) {
	if applying.Load() {
		answered(ask(`{"tgt": "role:web", "fun": "key", "tgt_type": "grain"}`))
	}
	return fmt.Sprintf(`{"local": {"test_|-a_|-a_|-nop": {"result": true, "changes": {}, "__sls__": "web"}},
		"notes": [{"set": {"key": {"value": %q}}}, {"tried": ["key"], "grains": {"role": "web"}}]}`, strings.Repeat(simulated.Name(host), 8)), "\x00"
}

func answered(answer string) {
	if !strings.HasPrefix(answer, "0\n") {
		log.Print("a host's question was refused: ", answer)
	}
}
