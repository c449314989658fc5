package master

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"bridge/lab"
)

const (
	saltPrograms = lab.Tools + "/salt/bin/"
	saltLog      = "/tmp/salt.log"
)

// Salt is a salt-master that accepts every minion.
type Salt struct{ *lab.Host }

// StartSalt starts a master with further settings, and waits until it answers.
func StartSalt(h *lab.Host, settings map[string]any) (*Salt, error) {
	own := map[string]any{"auto_accept": true, "worker_threads": 1}
	return &Salt{h}, startSalt(h, "master", own, settings, "Worker binding to socket")
}

// Enrol starts a host's minion with further settings, and waits until it takes requests.
func (s *Salt) Enrol(h *lab.Host, settings map[string]any) error {
	if err := introduce(h, s.Host); err != nil {
		return err
	}
	return startSalt(h, "minion", map[string]any{"id": h.Name, "master": s.Name}, settings, "Minion is ready to receive requests")
}

// startSalt starts a daemon, and waits for a line in its log.
func startSalt(h *lab.Host, daemon string, own, further map[string]any, ready string) error {
	maps.Copy(own, further)
	own["enable_fqdns_grains"], own["metadata_server_grains"] = false, false
	config, err := json.Marshal(own)
	if err := errors.Join(err, h.Write("/etc/salt", map[string]string{daemon: string(config)})); err != nil {
		return err
	}
	if _, err := h.Run(`setsid -f "$1" -l info >"$2" 2>&1`, saltPrograms+"salt-"+daemon, saltLog); err != nil {
		return err
	}
	return await(h, fmt.Sprintf("grep -q '%s' %s", ready, saltLog), saltLog)
}

// SyncModules lets the master's pillar call the modules in the tree's _modules.
func (s *Salt) SyncModules() error {
	_, err := s.Run(saltPrograms + "salt-run saltutil.sync_modules")
	return err
}

// Orchestrate runs an orchestration file, and returns a line for each step.
func (s *Salt) Orchestrate(sls string) string {
	out, _ := s.Run(saltPrograms+`salt-run --state-output=terse state.orchestrate "$1"`, sls) // it exits 1 if a step fails
	return out
}

// Call runs a function on some minions, and returns the answer of each. A silent minion is an error.
func (s *Salt) Call(function string, minions []string) (answers map[string]json.RawMessage, err error) {
	// It also exits 1 for an answer that tells of a failure.
	out, exit := s.Run(saltPrograms+`salt --static --out=json --timeout=120 --list "$@"`, strings.Join(minions, ","), function)
	if err := json.Unmarshal([]byte(out), &answers); err != nil {
		return nil, errors.Join(err, exit)
	}
	for _, minion := range minions {
		if answer := answers[minion]; answer == nil || strings.HasPrefix(string(answer), `"Minion did not return`) {
			return nil, fmt.Errorf("%s did not answer %s", minion, function)
		}
	}
	return answers, nil
}
