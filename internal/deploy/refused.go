package deploy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"bridge/internal/record"
	"bridge/internal/record/notify"
	"bridge/internal/site/config"
)

// Whole reports whether the request is for every playbook on every host, as the timer's is.
func (r *Request) Whole() bool {
	return r.Kind == RunAll && r.Limit == "" && r.Where == "" && r.Only == nil
}

// Refused tells bridge status and Prometheus why a whole run-all could not
// start. Of cfg it needs only what config.Salvage gives.
func Refused(cfg *config.Config, reason error, warn func(string)) {
	now := time.Now().UTC()
	refusal := record.NewRefusal(reason, now)
	// A user who may write to neither folder cannot be the timer, so nothing is published. Other errors are
	// ignored: on a full disk, bridge status finds the fault itself.
	err := refusal.Save(cfg.StateDir, cfg.LogDir)
	if cfg.Notify.Prometheus == "" || errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 {
		return
	}
	state, err := record.ReadState(cfg.StateDir)
	if err != nil {
		state = &record.State{}
	}
	writeMetrics(cfg, state.Overview(record.Fleet{Partial: true}, now, record.DefaultMaxAge), refusal, warn)
}

func writeMetrics(cfg *config.Config, o *record.Overview, refusal *record.Refusal, warn func(string)) {
	o.Refusal = refusal
	o.Holds, _ = record.Holds(cfg.StateDir) // bridge status names a file that cannot be read
	if err := notify.WriteMetrics(cfg.Notify.Prometheus, o); err != nil {
		warn(fmt.Sprintf("cannot write %s: %v; make its folder, or correct notify.prometheus", cfg.Notify.Prometheus, err))
	}
}
