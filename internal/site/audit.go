package site

import (
	"time"

	"bridge/internal/record"
	"bridge/internal/site/config"
	"bridge/inventory"
)

// Trail returns a site's audit trail.
func Trail(cfg *config.Config) record.Trail {
	return record.Trail{LogDir: cfg.LogDir, Keep: cfg.Logs.KeepAudit}
}

// Audit writes down that this command, which is no run, has done its work on some hosts.
// The work stands even if that fails, since a full disk must not keep a host from being disabled.
func (s *Site) Audit(hosts ...*inventory.Host) {
	_, _ = s.secrets.Open(nil) // for the mask
	act := record.OwnAct().Masked(s.Mask.String)
	act.Time = time.Now()
	for _, h := range hosts {
		act.Hosts = append(act.Hosts, h.ID)
	}
	if err := Trail(s.Config).Add(act); err != nil {
		s.Warn(err.Error())
	}
}
