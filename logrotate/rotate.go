package logrotate

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// Options say which runs Rotate keeps, and how.
type Options struct {
	Plain   int           // how many of the newest runs stay uncompressed
	Keep    time.Duration // remove runs that began longer ago; zero is no limit
	MaxSize int64         // remove the oldest runs until all fit in this many bytes; zero is no limit
	// MakeRoom says that a new run is waiting for the space. Then even the newest run is removed
	// if it is too old.
	MakeRoom bool
	// Spare, if not nil, is asked before a run is compressed or removed, and
	// returns true to leave it as it is.
	Spare func(id string) bool
}

// Rotate removes the runs under dir that are too old, compresses all but the
// newest, and then removes the oldest until the rest fit.
//
// It never touches a live run or the newest, and it may be killed at any point:
// a file is removed only once its archive is on disk and has been read back. A
// run that cannot be rotated is reported, and does not hold up the others. If
// another process is rotating dir, Rotate leaves the work to it.
func Rotate(dir string, opts Options) error {
	if !exists(filepath.Join(dir, "runs")) {
		return nil
	}
	lock := flock.New(filepath.Join(dir, ".rotate.lock"))
	if locked, err := lock.TryLock(); !locked {
		return err
	}
	defer lock.Close()
	ids, err := listUnderLock(dir)
	if err != nil {
		return err
	}
	inUse := func(id string) bool { return Live(dir, id) || opts.Spare != nil && opts.Spare(id) }
	untouchable := func(id string) bool { return id == ids[len(ids)-1] || inUse(id) }
	expired := opts.expired(ids)
	problems := []error{remove(filepath.Join(dir, "runs", partialName))}
	var total int64
	sizes := map[string]int64{}
	for i, id := range ids {
		path := folder(dir, id)
		switch {
		case expired[id] && (opts.MakeRoom || i < len(ids)-1) && !inUse(id):
			problems = append(problems, discard(path))
			continue
		case i < len(ids)-opts.Plain && isRun(path) && !untouchable(id):
			problems = append(problems, compress(path))
		}
		if opts.MaxSize > 0 {
			sizes[id] = size(path)
			total += sizes[id]
		}
	}
	for _, id := range ids {
		size, kept := sizes[id]
		if kept && total > opts.MaxSize && !untouchable(id) {
			problems = append(problems, discard(folder(dir, id)))
			total -= size
		}
	}
	return errors.Join(problems...)
}

// listUnderLock returns the runs, at a moment when none is beginning.
func listUnderLock(dir string) ([]string, error) {
	beginLock, err := lockBeginning(dir)
	if err != nil {
		return nil, err
	}
	defer beginLock.Close()
	return List(dir)
}

// expired returns the runs that are too old. The clock may have been wrong when a run began, so it
// goes through the runs in order and stops at the first recent one. A run that is dated too early
// is thus never removed before the runs that came before it. A run that is dated in the future
// counts as being as old as the next run that is not.
func (o Options) expired(ids []string) map[string]bool {
	expired := map[string]bool{}
	if o.Keep <= 0 {
		return expired
	}
	var future []string
	for _, id := range ids {
		began, err := time.Parse(timeLayout, id[:len(timeLayout)])
		switch age := time.Since(began); {
		case err != nil:
		case age < 0:
			future = append(future, id)
		case age <= o.Keep:
			return expired
		default:
			for _, id := range append(future, id) {
				expired[id] = true
			}
			future = nil
		}
	}
	return expired
}

// size returns the bytes that a run takes, as far as they can be read.
func size(folder string) (total int64) {
	if info, err := os.Lstat(folder + archiveExt); err == nil {
		total = info.Size()
	}
	sizes, _ := files(folder)
	for _, size := range sizes {
		total += size
	}
	return total
}

// compress replaces a run's files with an archive. If there is one already, a
// rotation was killed while it removed them, and the archive is the whole run.
func compress(folder string) error {
	plain, err := files(folder)
	switch {
	case err != nil:
		return err
	case len(plain) == 0:
		return removeFiles(folder, nil)
	case !exists(folder + archiveExt):
		if err := pack(folder, slices.Collect(maps.Keys(plain))); err != nil {
			return err
		}
	}
	packed, err := contents(folder + archiveExt)
	if err != nil {
		return err
	}
	maps.DeleteFunc(plain, func(name string, size int64) bool {
		packedSize, ok := packed[name]
		return !ok || packedSize != size
	})
	return removeFiles(folder, plain)
}

// discard removes a run, plain or compressed.
func discard(folder string) error {
	plain, err := files(folder)
	if err != nil {
		return err
	}
	return errors.Join(removeFiles(folder, plain), remove(folder+archiveExt))
}

// leftovers matches what a killed run leaves: its lock, and a half-written record.
var leftovers = regexp.MustCompile(`^\.(live|run\.json\d+)$`)

// removeFiles removes some files of a run, and then its folder if that is empty.
func removeFiles(folder string, names map[string]int64) error {
	info, err := os.Lstat(folder)
	if err != nil || !info.IsDir() {
		return nil
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if leftovers.MatchString(entry.Name()) {
			err = errors.Join(err, remove(filepath.Join(folder, entry.Name())))
		}
	}
	for name := range names {
		err = errors.Join(err, remove(filepath.Join(folder, name)))
	}
	// Rmdir refuses a folder that holds someone else's files, and a link.
	_ = syscall.Rmdir(filepath.Join(folder, "hosts"))
	_ = syscall.Rmdir(folder)
	return err
}
