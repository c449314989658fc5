package inventory

import (
	"time"

	"bridge/internal/system/filestamp"
)

// A watch saves reading the emergency file and the machine notes again for each
// host. A write just after another may leave a file's stamp the same. So the stamps
// are trusted only once the files have been read a whole tick after the stamps
// were first seen. Any later write then changes them.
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
