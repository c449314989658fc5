package journal

import (
	"errors"
	"fmt"

	"bridge/internal/record"
	"bridge/internal/store"
	"bridge/logrotate"
)

// plainRuns is how many of the newest runs stay uncompressed.
const plainRuns = 5

// Rotate compresses and removes old runs, as logs in bridge.yaml says. Whatever
// writes a run calls it afterwards.
func (j *Journal) Rotate() {
	cfg := j.cfg
	err := logrotate.Rotate(cfg.LogDir, logrotate.Options{
		Plain: plainRuns, Keep: cfg.Logs.Keep, MaxSize: int64(cfg.Logs.MaxSize),
		Spare: func(id string) bool {
			_, err := record.Read(cfg.LogDir, id)
			_, newer := errors.AsType[*store.NewerError](err)
			return newer
		},
	})
	if err != nil {
		j.messages.Warn(fmt.Sprintf("cannot rotate every run in %s: %v", cfg.LogDir, err))
	}
}
