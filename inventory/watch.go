package inventory

import (
	"os"
	"syscall"
	"time"
)

// A fileStamp changes whenever a file does, except within one tick of its file
// system's clock. That of a file which cannot be opened is zero.
type fileStamp struct {
	device, inode     uint64
	size              int64
	modified, changed syscall.Timespec
}

// stampOf opens the file, because only that makes NFS ask its server.
func stampOf(file string) fileStamp {
	var s syscall.Stat_t
	f, err := os.Open(file)
	if err != nil {
		return fileStamp{}
	}
	defer f.Close()
	if syscall.Fstat(int(f.Fd()), &s) != nil {
		return fileStamp{}
	}
	return fileStamp{s.Dev, s.Ino, s.Size, s.Mtim, s.Ctim}
}

// tick returns how long a file may keep its stamp while it changes.
func (s fileStamp) tick() time.Duration {
	if s != (fileStamp{}) && s.changed.Nsec == 0 { // the file system counts whole seconds
		return 2 * time.Second
	}
	return 50 * time.Millisecond
}

// A watch saves reading the emergency file and the machine notes again for each
// host. A write just after another may leave a file's stamp the same. So the stamps
// are trusted only once the files have been read a whole tick after the stamps
// were first seen. Any later write then changes them.
type watch struct {
	stamps  [2]fileStamp
	since   time.Time
	trusted bool
}

// unchanged reports whether the files are as they were last read. If it is
// false, the caller reads them.
func (w *watch) unchanged(emergency, machineNotes string) bool {
	now := time.Now()
	stamps := [2]fileStamp{stampOf(emergency), stampOf(machineNotes)}
	if stamps != w.stamps || w.since.IsZero() {
		*w = watch{stamps: stamps, since: time.Now()}
		return false
	}
	trusted := w.trusted
	w.trusted = now.Sub(w.since) > max(stamps[0].tick(), stamps[1].tick())
	return trusted
}
