package secrets

import (
	"maps"
	"sync"

	"bridge/inventory"
)

// A Folder opens one secrets folder repeatedly, and reuses what it has read while the files are
// unchanged. It is safe for concurrent use.
type Folder struct {
	Options

	mu   sync.Mutex
	last *Store
}

// Open returns a Store that has trusted as its Options.Trusted. It reads nothing if no file has
// changed since the last call.
func (f *Folder) Open(trusted func(*inventory.Host) *inventory.Host) (_ *Store, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	opts := f.Options
	opts.Trusted = trusted
	// If a file failed to decrypt, all are read again, since its key may have been mended.
	if last := f.last; last != nil && len(last.failed) == 0 && last.files.Unchanged() {
		last.mu.Lock()
		defer last.mu.Unlock()
		opts.Mask = last.opts.Mask
		return &Store{opts: opts, contents: last.contents, sources: maps.Clone(last.sources)}, nil
	}
	f.last, err = Open(opts)
	return f.last, err
}
