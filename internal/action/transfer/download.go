package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"strings"
	"sync/atomic"

	"al.essio.dev/pkg/shellescape"
	"github.com/pkg/sftp"

	"bridge/internal/remote"
	"bridge/runner"
)

// A download is one file to fetch.
type download struct {
	hostFile
	sum  string
	root *os.Root // the host's folder on the bastion
	log  io.Writer
}

var errChangedOnHost = errors.New("it changed on the host while it was fetched; run again, or fetch a copy of it")

// fetchFiles gets the files that the bastion does not have as they are on the host.
func fetchFiles(ctx context.Context, s remote.Session, files []*download) (resources []runner.Resource, _ error) {
	calls := []string{sumScript, fetchScript}
	for _, d := range files {
		calls = append(calls, shellescape.QuoteCommand([]string{"entry", "hash_file", strconv.FormatInt(d.size, 10), d.name}))
	}
	sums, err := runEntries(ctx, s, strings.Join(calls, "\n"), len(files))
	if err != nil {
		return nil, err
	}
	var wanted []*download
	var moves []*move
	for i, d := range files {
		d.sum = sums[i]
		if len(d.sum) != 64 || strings.Contains(d.sum, " ") {
			cause, _, _ := strings.Cut(strings.TrimPrefix(d.sum, "failed "), "\n")
			resources = append(resources, runner.Resource{Name: d.name, Status: runner.Failed, Message: cause})
		} else if !d.isAt("." + d.name) {
			wanted, moves = append(wanted, d), append(moves, &move{size: d.size, run: d.get})
		}
	}
	if len(moves) > 0 {
		err = moveAll(ctx, s, "", moves)
	}
	for i, d := range wanted {
		if moves[i].done {
			resources = append(resources, runner.Resource{Name: d.name, Status: runner.Changed, Message: "fetched " + size(d.size)})
		} else if err == nil { // After a lost connection the part stays, so that the next run can resume.
			_ = d.root.Remove(d.part())
			resources = append(resources, runner.Resource{Name: d.name, Status: runner.Failed, Message: moves[i].err.Error()})
		}
	}
	return resources, err
}

// isAt reports whether the named file on the bastion has the same content as the host's.
func (d *download) isAt(name string) bool {
	info, err := d.root.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() != d.size {
		return false
	}
	file, err := d.root.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	sum, err := sumOf(file)
	return err == nil && sum == d.sum
}

// part returns the path at which the file is kept until all of it has arrived.
func (d *download) part() string {
	return "." + path.Join(path.Dir(d.name), ".bridge."+shortSum(d.name)+".part")
}

func (d *download) get(clients []*sftp.Client, moved *atomic.Int64) error {
	if err := d.root.MkdirAll(path.Dir(d.part()), 0o700); err != nil {
		return err
	}
	var from int64
	if have, err := d.root.Stat(d.part()); err == nil {
		from = resumeAt(have.Size(), d.size)
	}
	if from > 0 && from < d.size {
		fmt.Fprintf(d.log, "resuming %q after %s\n", d.name, size(from))
	}
	err := d.fill(clients, from, moved)
	if errors.Is(err, errChangedOnHost) && from > 0 { // The part may be left from an older version of the file.
		err = d.fill(clients, 0, moved)
	}
	if err != nil {
		return err
	}
	_ = d.root.Chtimes(d.part(), d.modified, d.modified) // The file is still worth having without its time.
	return d.root.Rename(d.part(), "."+d.name)
}

// fill writes the part from an offset on, and checks all of it.
func (d *download) fill(clients []*sftp.Client, from int64, moved *atomic.Int64) error {
	part, err := d.root.OpenFile(d.part(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer part.Close()
	sources, err := openAll(clients, d.name, os.O_RDONLY)
	defer closeAll(sources) //nolint:errcheck // they were only read
	if err != nil {
		return fmt.Errorf("cannot open it on the host: %w", err)
	}
	if err := part.Truncate(from); err != nil {
		return err
	}
	buffers := make([][]byte, len(sources))
	err = inStripes(from, d.size, len(sources), moved, func(channel int, offset, length int64) error {
		if buffers[channel] == nil {
			buffers[channel] = make([]byte, length)
		}
		data := buffers[channel][:length]
		n, err := sources[channel].ReadAt(data, offset)
		if n < len(data) && errors.Is(err, io.EOF) {
			return errChangedOnHost
		} else if n < len(data) {
			return err
		}
		_, err = part.WriteAt(data, offset)
		return err
	})
	err = cmp.Or(err, part.Sync())
	if err == nil && !d.isAt(d.part()) {
		return errChangedOnHost
	}
	return err
}
