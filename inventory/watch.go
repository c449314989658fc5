package inventory

import (
	"time"

	"bridge/internal/system/filestamp"
)

// A watch tells whether the emergency file and the machine notes have changed, so
// that they need not be read for each host. Two writes within one tick of the file
// system's clock can leave the same stamp. So a stamp is trusted only after the files
// have been read at least a tick after it was first seen.
type watch struct {
	stamps  [2]filestamp.Stamp
	since   time.Time
	trusted bool
}

// unchanged reports whether the files are as they were last read. If it is
// false, the caller reads them.
func (w *watch) unchanged(emergency, machineNotes string) bool {
	now := time.Now()
	stamps := [2]filestamp.Stamp{filestamp.Of(emergency), filestamp.Of(machineNotes)}
	if stamps != w.stamps || w.since.IsZero() {
		*w = watch{stamps: stamps, since: time.Now()}
		return false
	}
	trusted := w.trusted
	w.trusted = now.Sub(w.since) > max(stamps[0].Tick(), stamps[1].Tick())
	return trusted
}
