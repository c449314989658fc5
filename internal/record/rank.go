package record

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/gofrs/flock"

	"bridge/internal/system/store"
)

// claimsDir has a file for each real run that is under way, which that run keeps locked.
const claimsDir = "claims"

// A Claim says that a run is about to give a host a play.
type Claim struct {
	store.Versioned
	Run  string `json:"run"`
	Host string `json:"host"`
	Play string `json:"play"`           // tells it from the site's other plays
	Code bool   `json:"code,omitempty"` // the play applies Puppet or Salt
}

// A Rank is a run's place among those that are under way. The runs that it finds when it
// begins are the older ones, so no clock decides. It adds its claims to their files, and
// reads those of newer runs in its own. A run that is alone therefore writes nothing.
//
// It is safe for concurrent use. A nil Rank knows of no other run.
type Rank struct {
	own   *os.File
	older []*os.File

	mu     sync.Mutex
	offset int64              // how much of own has been read
	newer  map[string][]Claim // by host
}

// TakeRank makes a run the newest in a state's folder. It is called before the run
// reads anything that it will apply. The caller closes the Rank.
func TakeRank(stateDir string) (*Rank, error) {
	dir := filepath.Join(stateDir, claimsDir)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	r := &Rank{newer: map[string][]Claim{}}
	if r.own, err = os.CreateTemp(dir, "*"+pendingExt); err != nil {
		return nil, err
	}
	err = syscall.Flock(int(r.own.Fd()), syscall.LOCK_EX)
	for _, entry := range entries {
		err = errors.Join(err, r.follow(filepath.Join(dir, entry.Name())))
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// follow takes note of an older run, or removes its file if it has died.
func (r *Rank) follow(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil {
		r.older = append(r.older, file)
		return nil
	}
	return errors.Join(os.RemoveAll(path), file.Close())
}

// Claim tells the older runs. Call it while the host's lock is held, so that one
// which gets the lock later is sure to know.
func (r *Rank) Claim(c Claim) (problem error) {
	if r == nil {
		return nil
	}
	c.Format = store.Format
	for _, file := range r.older {
		problem = errors.Join(problem, appendLine(file, c))
	}
	return problem
}

// Newer returns what newer runs have claimed of a host so far.
func (r *Rank) Newer(host string) ([]Claim, error) {
	if r == nil {
		return nil, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	text, err := io.ReadAll(io.NewSectionReader(r.own, r.offset, math.MaxInt32))
	if whole := bytes.LastIndexByte(text, '\n') + 1; whole > 0 {
		r.offset += int64(whole)
		for _, c := range readLines[Claim](bytes.NewReader(text)) {
			r.newer[c.Host] = append(r.newer[c.Host], c)
		}
	}
	return r.newer[host], err
}

// Close gives up the run's place.
func (r *Rank) Close() {
	if r == nil {
		return
	}
	_ = os.Remove(r.own.Name()) // or else the next run does
	for _, file := range append(r.older, r.own) {
		_ = file.Close()
	}
}
