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

// Audit adds a command other than a run to the audit trail, with the hosts that it acted on.
// A failure is only a warning, since a full disk must not keep a host from being disabled.
func (s *Site) Audit(hosts ...*inventory.Host) {
	_, _ = s.secrets.Open(nil) // so that the mask knows the secrets
	act := record.OwnAct().Masked(s.Mask.String)
	act.Time, act.Hosts = time.Now(), IDs(hosts)
	if err := Trail(s.Config).Add(act); err != nil {
		s.Warn(err.Error())
	}
}
