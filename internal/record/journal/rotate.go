package journal

import (
	"fmt"
	"math"

	"bridge/internal/record"
	"bridge/internal/system/store"
	"bridge/logrotate"
)

// plainRuns is how many of the newest runs stay uncompressed.
const plainRuns = 5

// Rotate compresses and removes old runs, as logs in bridge.yaml says. Whatever
// writes a run calls it afterwards.
func (j *Journal) Rotate() {
	if err := logrotate.Rotate(j.cfg.LogDir, j.rotation()); err != nil {
		j.messages.Warn(fmt.Sprintf("cannot rotate every run in %s: %v", j.cfg.LogDir, err))
	}
	var stored *record.Run
	if !j.record.Finished.IsZero() && len(j.record.Errors) == 0 { // a record that could not be stored has an error
		stored = &j.record
	}
	record.UpdateIndex(j.cfg.LogDir, stored)
}

// removeExpired frees space before a run, by removing the runs that are past logs.keep.
func (j *Journal) removeExpired() {
	opts := j.rotation()
	opts.Plain, opts.MaxSize = math.MaxInt, 0
	_ = logrotate.Rotate(j.cfg.LogDir, opts) // Rotate reports what is still wrong after the run
}

// makeRoom rotates as far as bridge.yaml allows, for a run that could not start.
func (j *Journal) makeRoom() {
	opts := j.rotation()
	opts.MakeRoom = true
	_ = logrotate.Rotate(j.cfg.LogDir, opts) // on a full disk nothing can be compressed
}

func (j *Journal) rotation() logrotate.Options {
	return logrotate.Options{
		Plain: plainRuns, Keep: j.cfg.Logs.Keep, MaxSize: int64(j.cfg.Logs.MaxSize),
		Spare: func(id string) bool {
			_, err := record.Read(j.cfg.LogDir, id)
			return store.IsNewer(err)
		},
	}
}
