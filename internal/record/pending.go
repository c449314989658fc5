package record

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"bridge/internal/store"
)

// pendingDir has a file for each real run that is under way, or that died.
const pendingDir = "running"

// Pending holds the turns of a run that the state has yet to take in, a line
// each. Its process keeps it locked, so a file that is not locked is that of a
// run that died, and whoever reads the state next takes its turns in.
//
// A nil Pending does nothing. Errors in writing are not reported, since the run
// meets the same ones when it updates the state.
type Pending struct {
	file   *os.File
	failed bool // an update of the state has failed
}

type pendingLine struct {
	store.Versioned
	Run *Summary `json:"run,omitempty"` // in the first line
	// Whole is set beside Run if that is of every playbook on every host.
	Whole    bool   `json:"whole,omitempty"`
	Playbook string `json:"playbook,omitempty"`
	Turn     *Turn  `json:"turn,omitempty"`
	Last     bool   `json:"last,omitempty"`   // the playbook has no later turn for the host
	Stored   bool   `json:"stored,omitempty"` // the state has the playbook's turns so far
	Error    string `json:"error,omitempty"`  // why the state could not be updated
}

// BeginPending notes in a state's folder that a run has begun. Call it within
// UpdateState, so that no other update takes the new file for a dead run's.
func BeginPending(dir, run string, whole bool, now time.Time) (*Pending, error) {
	if err := os.MkdirAll(filepath.Join(dir, pendingDir), 0o750); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, pendingDir, run+".jsonl"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	p := &Pending{file: file}
	p.write(pendingLine{Run: &Summary{ID: run, Status: Interrupted, Started: now}, Whole: whole})
	return p, nil
}

func (p *Pending) write(line pendingLine) {
	if p != nil {
		line.Format = store.Format
		_ = appendLine(p.file, line)
	}
}

// Add keeps a turn, and whether it is its playbook's last for the host.
func (p *Pending) Add(playbook string, turn Turn, last bool) {
	p.write(pendingLine{Playbook: playbook, Turn: &turn, Last: last})
}

// Stored notes that the state has taken in a playbook's turns.
func (p *Pending) Stored(playbook string) { p.write(pendingLine{Playbook: playbook, Stored: true}) }

// Failed notes that the state could not be updated, so that the file outlasts
// the run as that of a dead one does.
func (p *Pending) Failed(err error) {
	if p != nil {
		p.failed = true
		p.write(pendingLine{Error: err.Error()})
	}
}

// End notes that the run is over.
func (p *Pending) End() {
	if p == nil {
		return
	}
	if !p.failed {
		_ = p.file.Truncate(0) // for a reader who has opened it already
		_ = os.Remove(p.file.Name())
	}
	_ = p.file.Close()
}

// addDeadRuns takes in what runs that died have left, and returns their files.
func (s *State) addDeadRuns(dir string) (files []string) {
	entries, _ := os.ReadDir(filepath.Join(dir, pendingDir))
	for _, entry := range entries {
		file, err := os.Open(filepath.Join(dir, pendingDir, entry.Name()))
		if err != nil {
			continue
		}
		if syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
			s.addDeadRun(readLines[pendingLine](file))
			files = append(files, file.Name())
		}
		file.Close()
	}
	return files
}

// addDeadRun takes in each failure, and each success that no later play of its
// playbook could have undone.
func (s *State) addDeadRun(lines []pendingLine) {
	if len(lines) == 0 || lines[0].Run == nil {
		return
	}
	run := lines[0].Run
	if lines[0].Whole && (s.LastRun == nil || s.LastRun.ID != run.ID) {
		s.Died = run
	}
	byPlaybook := map[string][]pendingLine{}
	for _, line := range lines[1:] {
		switch {
		case line.Error != "":
			run.Errors = []string{line.Error}
		case line.Stored:
			delete(byPlaybook, line.Playbook)
		case line.Turn != nil:
			byPlaybook[line.Playbook] = append(byPlaybook[line.Playbook], line)
		}
	}
	for playbook, lines := range byPlaybook {
		var turns []Turn
		settled := map[string]bool{}
		for _, line := range lines {
			turns = append(turns, *line.Turn)
			if line.Last || line.Turn.Bad() {
				settled[line.Turn.Host.Host] = true
			}
		}
		s.Add(run.ID, playbook, slices.DeleteFunc(turns, func(t Turn) bool { return !settled[t.Host.Host] }), time.Now())
	}
}
