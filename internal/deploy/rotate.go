package deploy

import (
	"errors"
	"fmt"

	"bridge/internal/config"
	"bridge/internal/record"
	"bridge/internal/store"
	"bridge/logrotate"
)

// plainRuns is how many of the newest runs stay uncompressed.
const plainRuns = 5

// RotateLogs compresses and removes old runs, as logs in bridge.yaml says.
// Whatever writes a run calls it afterwards, and treats an error as a warning.
func RotateLogs(cfg *config.Config) error {
	err := logrotate.Rotate(cfg.LogDir, logrotate.Options{
		Plain: plainRuns, Keep: cfg.Logs.Keep, MaxSize: int64(cfg.Logs.MaxSize),
		Spare: func(id string) bool {
			_, err := record.Read(cfg.LogDir, id)
			_, newer := errors.AsType[*store.NewerError](err)
			return newer
		},
	})
	if err != nil {
		return fmt.Errorf("cannot rotate every run in %s: %w", cfg.LogDir, err)
	}
	return nil
}
