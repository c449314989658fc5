package record

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"bridge/internal/system/store"
)

// witnessName is a file of log_dir that says how far the state had come, so that an older copy of it shows.
const witnessName = "state-serial.json"

type witness struct {
	store.Versioned
	StateDir string `json:"state_dir"`
	Serial   int    `json:"serial"`
}

func readWitness(stateDir, logDir string) (w witness) {
	if store.Read(filepath.Join(logDir, witnessName), &w) != nil || w.StateDir != stateDir {
		return witness{}
	}
	return w
}

// IsBehind reports whether the state is older than one that the logs have seen.
func (s *State) IsBehind(stateDir, logDir string) bool {
	return readWitness(stateDir, logDir).Serial > s.Serial
}

// Advance is the last thing that a change of the state does. The witness is one change
// behind, so that a state which then cannot be written does not seem to have been restored.
func (s *State) Advance(stateDir, logDir string, now time.Time) {
	s.Serial, s.Updated = max(s.Serial, readWitness(stateDir, logDir).Serial)+1, now.UTC()
	_ = store.WriteCheaply(filepath.Join(logDir, witnessName), &witness{StateDir: stateDir, Serial: s.Serial - 1}) // the next change tries again
}

// CatchUp takes in the real runs of the logs that ended after the state's last change.
// keys has the key of each configured playbook, by its name.
func (s *State) CatchUp(logDir string, keys map[string]string) {
	// A run may have begun long before one that ended first.
	const longest = 24 * time.Hour
	var missed []*Run
	for run, err := range History(logDir) {
		if err == nil && run.Started.Before(s.Updated.Add(-longest)) {
			break
		}
		if err == nil && !run.Noop && Converges(run.Command) && (run.Finished.IsZero() || run.Finished.After(s.Updated)) {
			missed = append(missed, run)
		}
	}
	for _, run := range slices.Backward(missed) {
		byPlaybook := map[string][]Turn{}
		for _, h := range run.Hosts {
			key := cmp.Or(keys[h.Playbook], Unlisted)
			if !h.Gathering && (key != Unlisted || h.Revision != "") {
				ended := cmp.Or(h.Started, run.Started).Add(time.Duration(h.Seconds * float64(time.Second)))
				byPlaybook[key] = append(byPlaybook[key], Turn{Host: h, Ended: ended, Unproven: run.Ref+run.Environment != ""})
			}
		}
		for key, turns := range byPlaybook {
			s.Add(run.ID, key, turns, time.Now())
		}
	}
}
