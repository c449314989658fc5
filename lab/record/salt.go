package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"regexp"
	"strings"

	"github.com/sourcegraph/conc/pool"

	"bridge/lab"
	"bridge/lab/master"
)

const saltMaster = "salt.example.org"

// A saltCase is a small tree and its minions. Values stay as text, since the order of their keys can matter.
type saltCase struct {
	Name   string
	Hosts  []string                              // the minions' IDs, which are also their host names
	Files  map[string]string                     // under salt/ENV/ and pillar/ENV/
	Master map[string]json.RawMessage            // further settings
	Minion map[string]map[string]json.RawMessage // further settings, by host
	Grains map[string]json.RawMessage            // /etc/salt/grains, by host
	// Orchestrate names a file that runs in place of the highstate. Hosts' files are recorded however it ends.
	Orchestrate string
}

// recordSalt gives each case new hosts, so that no key, cache, mine entry or grain outlives it.
func recordSalt(dir string, line []byte) (outcomes []outcome, err error) {
	var c saltCase
	if err := json.Unmarshal(line, &c); err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	fleet, err := lab.Up(dir, 0, append([]string{saltMaster}, c.Hosts...)...)
	if err != nil {
		return nil, err
	}
	defer fleet.Down()
	server, err := c.startMaster(fleet.Host(saltMaster))
	if err != nil {
		return nil, err
	}
	minions := pool.New().WithErrors()
	for _, host := range c.Hosts {
		minions.Go(func() error { return c.startMinion(server, fleet.Host(host)) })
	}
	if err := minions.Wait(); err != nil {
		return nil, err
	}
	answers, err := c.converge(server)
	if err != nil {
		return nil, err
	}
	for _, host := range c.Hosts {
		var failure string
		if c.Orchestrate == "" {
			failure, _ = readHighstate(answers[host])
		}
		o, err := outcomeOf(fleet.Host(host), failure)
		if err != nil {
			return nil, err
		}
		outcomes = append(outcomes, o)
	}
	return outcomes, nil
}

func (c saltCase) startMaster(h *lab.Host) (*master.Salt, error) {
	roots := map[string]map[string][]string{"salt": {"base": {"/srv/salt/base"}}, "pillar": {"base": {"/srv/pillar/base"}}}
	hasModules := false
	for name := range c.Files {
		if parts := strings.Split(name, "/"); len(parts) > 2 && roots[parts[0]] != nil {
			roots[parts[0]][parts[1]] = []string{"/srv/" + parts[0] + "/" + parts[1]}
		}
		hasModules = hasModules || strings.Contains(name, "/_modules/")
	}
	if err := h.Write("/srv", c.Files); err != nil {
		return nil, err
	}
	server, err := master.StartSalt(h, with(map[string]any{"file_roots": roots["salt"], "pillar_roots": roots["pillar"]}, c.Master))
	if err == nil && hasModules {
		err = server.SyncModules()
	}
	return server, err
}

func (c saltCase) startMinion(server *master.Salt, h *lab.Host) error {
	if _, err := h.Run(`mkdir "$1"; printf %s "$2" >/etc/salt/grains`, out, cmp.Or(string(c.Grains[h.Name]), "{}")); err != nil {
		return err
	}
	return server.Enrol(h, with(map[string]any{}, c.Minion[h.Name]))
}

func with(settings map[string]any, further map[string]json.RawMessage) map[string]any {
	for name, value := range further {
		settings[name] = value
	}
	return settings
}

var mine = regexp.MustCompile(`mine[._]`)

// converge returns the answers to the last highstate. A case that uses the mine gets up to three.
func (c saltCase) converge(server *master.Salt) (answers map[string]json.RawMessage, err error) {
	if c.Orchestrate != "" {
		log.Print(server.Orchestrate(c.Orchestrate))
		return nil, nil
	}
	text, _ := json.Marshal([]any{c.Files, c.Minion})
	if !mine.Match(text) {
		return server.Call("state.highstate", c.Hosts)
	}
	for range 3 {
		_, updated := server.Call("mine.update", c.Hosts)
		answers, err = server.Call("state.highstate", c.Hosts)
		again := false
		for _, answer := range answers {
			_, changed := readHighstate(answer)
			again = again || changed
		}
		if err := errors.Join(updated, err); err != nil || !again {
			return answers, err
		}
	}
	log.Printf("%s still changes in the third round", c.Name)
	return answers, nil
}

func readHighstate(answer json.RawMessage) (failure string, changed bool) {
	var states map[string]struct {
		Result  bool
		Comment any
		Changes map[string]any
	}
	if json.Unmarshal(answer, &states) != nil { // the tree did not compile
		return string(answer), false
	}
	for _, state := range states {
		if !state.Result {
			failure += fmt.Sprintln(state.Comment)
		}
		changed = changed || len(state.Changes) > 0
	}
	return failure, changed
}
