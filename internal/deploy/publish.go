package deploy

import "bridge/internal/record"

// A publisher is the part of a run that tells the outside about it.
type publisher struct{}

// subscribe adds the configured notifications to the run's observers.
func (r *run) subscribe() error { return nil }

// publish passes on the record of a finished run.
func (r *run) publish(*record.Run) {}
