package record

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"bridge/internal/system/store"
)

// pendingDir has a file for each real run that is under way, or that died. The
// file is named after the run's ID, followed by wholeMark if the run covers every
// playbook and every host. So the name identifies the run even if a full disk
// leaves the file empty.
const (
	pendingDir = "running"
	pendingExt = ".jsonl"
	wholeMark  = ".whole"
)

// Pending is a file with one line for each turn that is not yet in the state.
// The run keeps the file locked. An unlocked file therefore belongs to a run that
// died, and the next reader of the state adds its turns.
//
// A nil Pending does nothing. Errors in writing are not reported, since the run
// meets the same ones when it updates the state.
type Pending struct {
	file       *os.File
	path       string
	incomplete bool // a line was lost, as on a full disk
}

type pendingLine struct {
	store.Versioned
	Playbook string `json:"playbook,omitempty"`
	Turn     *Turn  `json:"turn,omitempty"`
	Last     bool   `json:"last,omitempty"`   // the playbook has no later turn for the host
	Stored   bool   `json:"stored,omitempty"` // the state has the playbook's turns so far
	Error    string `json:"error,omitempty"`  // why the state could not be updated
}

// BeginPending notes in a state's folder that a run has begun. Call it within
// UpdateState, so that one process does so at a time.
func BeginPending(dir, run string, whole bool) (*Pending, error) {
	dir = filepath.Join(dir, pendingDir)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	if whole {
		run += wholeMark
	}
	file, err := os.OpenFile(filepath.Join(dir, ".new"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return nil, err
	}
	p := &Pending{file: file, path: filepath.Join(dir, run+pendingExt)}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	if err == nil { // only now may a reader find it
		err = os.Rename(file.Name(), p.path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return p, nil
}

func (p *Pending) write(line pendingLine) {
	if p == nil {
		return
	}
	if p.incomplete {
		_, _ = p.file.WriteString("\n") // end the line that was cut short
		line.Last = false               // the lost line may have been this host's failure
	}
	line.Format = store.Format
	if err := appendLine(p.file, line); err != nil {
		p.incomplete = true
	}
}

// Add keeps a turn, and whether it is its playbook's last for the host.
func (p *Pending) Add(playbook string, turn Turn, last bool) {
	p.write(pendingLine{Playbook: playbook, Turn: &turn, Last: last})
}

// Stored notes that the state has taken in a playbook's turns.
func (p *Pending) Stored(playbook string) { p.write(pendingLine{Playbook: playbook, Stored: true}) }

// End notes that the run is over. If storing its results gave an error, the
// file stays, as that of a dead run does.
func (p *Pending) End(storing error) {
	if p == nil {
		return
	}
	if storing != nil {
		p.write(pendingLine{Error: storing.Error()})
	} else {
		_ = os.Remove(p.path)
	}
	_ = p.file.Close()
}

// addDeadRuns adds the turns of runs that died, and returns their files.
func (s *State) addDeadRuns(dir string) (files []string) {
	entries, _ := os.ReadDir(filepath.Join(dir, pendingDir))
	for _, entry := range entries {
		name, isPending := strings.CutSuffix(entry.Name(), pendingExt)
		path := filepath.Join(dir, pendingDir, entry.Name())
		if !isPending {
			continue
		}
		if lines, dead := readDead(path); dead {
			id, whole := strings.CutSuffix(name, wholeMark)
			s.addDeadRun(id, whole, lines)
			files = append(files, path)
		}
	}
	return files
}

// readDead returns the lines of a file that no run holds.
func readDead(path string) (_ []pendingLine, dead bool) {
	file, err := os.Open(path)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	if syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil {
		return nil, false
	}
	if _, err := os.Stat(path); err != nil { // its run has just ended
		return nil, false
	}
	return readLines[pendingLine](file), true
}

// addDeadRun adds each failure of a dead run. It adds a success only if the
// playbook had no later play for that host, since that play might have failed.
func (s *State) addDeadRun(id string, whole bool, lines []pendingLine) {
	run := &Summary{ID: id, Status: Interrupted}
	if whole && (s.LastRun == nil || s.LastRun.ID != id) {
		s.Died = run
	}
	byPlaybook := map[string][]pendingLine{}
	for _, line := range lines {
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
