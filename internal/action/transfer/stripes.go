// Package transfer holds the engines of bridge copy and bridge fetch, which move
// files over SFTP. A files play sends its large files through it too.
package transfer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/pkg/sftp"
	"github.com/sourcegraph/conc/pool"

	"bridge/internal/remote"
	"bridge/internal/text/plain"
	"bridge/runner"
)

const (
	// MaxFiles is how many files, folders and links one transfer may have.
	MaxFiles = 50_000
	// stripe is how many bytes one channel carries at a time. It just fits the channel's window.
	stripe = 60 * 32 << 10
	// maxChannels is how many channels carry one file.
	maxChannels = 4
	// inFlight is the most bytes that are under way at once, so only the last inFlight
	// bytes of an unfinished file can have holes.
	inFlight = maxChannels * stripe
	// small is the size up to which files travel side by side, smallAtOnce at a time.
	small, smallAtOnce = 256 << 10, 32
)

// spareChannels limits how many channels all hosts together open beyond their first, which
// bounds memory. With many hosts the link is full anyway, so the limit costs no speed.
var spareChannels = make(chan struct{}, 12)

// A move is one file on its way, in either direction.
type move struct {
	size int64
	// run moves what is still missing, over one or more channels.
	run func(clients []*sftp.Client, moved *atomic.Int64) error

	err   error // of the last try
	done  bool
	moved atomic.Int64 // bytes that are at the other end
}

var errSomeFailed = errors.New("some files were not moved")

// moveAll moves files. The failure of a single file is stored in its move, and is not returned.
func moveAll(ctx context.Context, s remote.Session, prepare string, moves []*move) error {
	transfer := remote.Transfer{Prepare: prepare, Work: func(clients []*sftp.Client) error { return moveRemaining(clients, moves) }}
	var total, largest int64
	for _, m := range moves {
		total, largest = total+m.size, max(largest, m.size)
	}
	for range min(maxChannels-1, largest/inFlight*maxChannels) {
		select {
		case spareChannels <- struct{}{}:
			transfer.Extra++
			defer func() { <-spareChannels }()
		default:
		}
	}
	defer showProgress(s.Log(), moves, total)()
	if err := s.Transfer(ctx, transfer); !errors.Is(err, errSomeFailed) {
		return err
	}
	return nil
}

func moveRemaining(clients []*sftp.Client, moves []*move) error {
	var failed atomic.Bool
	run := func(m *move, clients []*sftp.Client) {
		m.err = m.run(clients, &m.moved)
		m.done = m.err == nil
		if !m.done {
			failed.Store(true)
		}
	}
	smallFiles := pool.New().WithMaxGoroutines(smallAtOnce)
	for _, m := range moves {
		switch {
		case m.done:
		case m.size <= small:
			smallFiles.Go(func() { run(m, clients[:1]) })
		default:
			run(m, clients)
		}
	}
	smallFiles.Wait()
	if failed.Load() {
		return errSomeFailed
	}
	return nil
}

// resumeAt returns the offset to resume at, given the sizes of the unfinished copy and
// of the whole file.
func resumeAt(have, size int64) int64 {
	if size <= small && have == size { // A small file is written in order, so it has no holes.
		return size
	}
	return max(0, min(have, size)-inFlight)
}

// inStripes moves the bytes from an offset to size, giving each channel a
// stripe in turn. Stripes are awaited in order, so only the last inFlight bytes can have holes.
func inStripes(from, size int64, channels int, moved *atomic.Int64, run func(channel int, offset, length int64) error) (err error) {
	moved.Store(from)
	free := make([]chan error, channels)
	for channel := range free {
		free[channel] = make(chan error, 1)
		free[channel] <- nil
	}
	for channel, offset := 0, from; offset < size; channel, offset = (channel+1)%channels, offset+stripe {
		err = <-free[channel]
		if err != nil {
			free[channel] <- nil
			break
		}
		go func() {
			length := min(stripe, size-offset)
			err := run(channel, offset, length)
			if err == nil {
				moved.Add(length)
			}
			free[channel] <- err
		}()
	}
	for _, result := range free {
		err = cmp.Or(err, <-result)
	}
	return err
}

// openAll opens one file on each channel at once. The caller calls closeAll, even after an error.
func openAll(clients []*sftp.Client, name string, flags int) ([]*sftp.File, error) {
	files, opening := make([]*sftp.File, len(clients)), pool.New().WithErrors().WithFirstError()
	for i, c := range clients {
		opening.Go(func() (err error) {
			files[i], err = c.OpenFile(name, flags)
			return err
		})
	}
	return files, opening.Wait()
}

func closeAll(files []*sftp.File) error {
	closing := pool.New().WithErrors().WithFirstError()
	for _, f := range files {
		if f != nil {
			closing.Go(f.Close)
		}
	}
	return closing.Wait()
}

// showProgress logs how far a transfer has got, until stop is called.
func showProgress(log io.Writer, moves []*move, total int64) (stop func()) {
	stopped := make(chan struct{})
	var shown sync.WaitGroup
	shown.Go(func() {
		for wait := time.Second; ; wait = 5 * time.Second {
			select {
			case <-stopped:
				return
			case <-time.After(wait):
			}
			var moved int64
			for _, m := range moves {
				moved += m.moved.Load()
			}
			fmt.Fprintf(log, "%d%%, %s of %s\n", 100*moved/max(1, total), size(moved), size(total))
		}
	})
	return func() {
		close(stopped)
		shown.Wait()
	}
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func sumOf(r io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, r)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// shortSum returns a short hash of a text, for use in a file's name.
func shortSum(text string) string { return fmt.Sprintf("%.10x", sha256.Sum256([]byte(text))) }

// resultOf logs each file's outcome, and returns the host's result.
func resultOf(s remote.Session, resources []runner.Resource) runner.Result {
	result := runner.Result{Status: runner.Unchanged}
	for _, r := range resources {
		fmt.Fprintln(s.Log(), plain.Line(fmt.Sprintf("%s: %s: %s", r.Name, r.Status, r.Message)))
		result.Add(r)
		if result.Status != runner.Failed {
			result.Status = r.Status
		}
	}
	return result
}
