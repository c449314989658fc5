package record

import (
	"io"
	"os"
	"path/filepath"

	"bridge/internal/system/store"
	"bridge/runner"
)

// ProgressName is the file in a run's folder that gets a line for each Event,
// so that a killed run loses no result. It goes once the finished record is stored.
const ProgressName = "run.jsonl"

// An Event is something that happens to a host's entry during a run.
type Event string

// The events.
const (
	TurnStarted    Event = "started"
	TurnEnded      Event = "ended"
	TurnSuperseded Event = "superseded"
)

type progressLine struct {
	store.Versioned
	Event Event `json:"event"`
	Entry Host  `json:"entry"`
}

// WriteProgress adds an event to a run's progress file.
func WriteProgress(w io.Writer, event Event, entry Host) error {
	return appendLine(w, progressLine{store.Versioned{Format: store.Format}, event, entry})
}

// addProgress gives an unfinished record the entries of its progress file. If the run
// has died, the hosts that it was working on are Unknown.
func (r *Run) addProgress(progress io.Reader) {
	type turn struct{ playbook, play, action, host string }
	var entries, started []Host
	latest, running := map[turn]int{}, map[string]int{}
	for _, line := range readLines[progressLine](progress) {
		h := line.Entry
		key := turn{h.Playbook, h.Play, h.Action, h.Host}
		switch line.Event {
		case TurnStarted:
			running[h.Host], started = len(started), append(started, h)
		case TurnEnded:
			latest[key], entries = len(entries), append(entries, h)
			delete(running, h.Host)
		case TurnSuperseded:
			if i, ok := latest[key]; ok {
				entries[i].Superseded = true
			}
		}
	}
	if len(entries) < len(r.Hosts) { // the disk was full
		return
	}
	for i, h := range started {
		last, ok := running[h.Host]
		if ok && last == i && r.Status != Running {
			h.Status, h.Reason = runner.Unknown, "bridge died during its turn"
			entries = append(entries, h)
		}
	}
	r.Hosts = append([]Host{}, entries...)
}

// CloseAbandoned marks the record in a run's folder as that of a process that
// died, and moves the results that had come in into it.
func CloseAbandoned(dir string) error {
	r, err := Load(dir)
	if err != nil || r.Status != Running {
		return err
	}
	r.Status = Interrupted
	file := filepath.Join(dir, ProgressName)
	if progress, err := os.Open(file); err == nil {
		defer progress.Close()
		r.addProgress(progress)
	}
	r.Groups = r.Grouped()
	r.Errors = append(r.Errors, "bridge died during this run; hosts that had started finished by themselves")
	if err := r.Save(dir); err != nil {
		return err
	}
	return os.RemoveAll(file)
}
