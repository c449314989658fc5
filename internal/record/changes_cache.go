package record

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/gob"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/sourcegraph/conc/iter"

	"bridge/logrotate"
	"bridge/runner"
)

// changesDir has a file for each finished run, which saves reading its record to
// find a change. A file's name holds the stamp of that record and the version of
// runChanges, so one that is out of date is never opened. It is only a copy:
// one that is missing or damaged is made again.
const (
	changesDir = ".changes"
	changesExt = ".1"
	blockRows  = 128
)

// runChanges are the changes of one run, newest first. What a filter looks at is in
// columns. The rest is compressed in blocks, which are opened only for rows that are shown.
type runChanges struct {
	ID        string
	Started   time.Time
	Hosts     []string
	Resources []resourceName
	Unknown   []unknownTurn

	Milli          []int64
	Host, Resource []int32
	Corrective     []bool
	Blocks         [][]byte // each has a changeDetail on each line

	open      [][]byte // the lines of the block that was opened last
	openIndex int
}

type resourceName struct{ Name, Target string }

type unknownTurn struct {
	Host  int32
	Milli int64
}

// A changeDetail is a revision, a ref, a playbook, a play and a message.
type changeDetail [5]string

// Neither can fail with these options.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil)
		return decoder
	})
)

// ReadChanges returns the changes of the runs under logDir, live ones too. The
// error names the runs that cannot be read, and comes with the rest.
func ReadChanges(logDir string) (*ChangeLog, error) {
	runs, err := listForChanges(logDir)
	if err != nil {
		return &ChangeLog{}, err
	}
	all, err := iter.MapErr(runs, func(r *cachedRun) (*runChanges, error) {
		if changes := r.read(); changes != nil {
			return changes, nil
		}
		return r.make(logDir, Read)
	})
	return &ChangeLog{slices.DeleteFunc(all, func(c *runChanges) bool { return c == nil })}, err
}

// updateChanges stores the changes of the newest runs that the cache lacks, no more than most of them.
func updateChanges(logDir string, most int, read reader) {
	runs, _ := listForChanges(logDir)
	runs = slices.DeleteFunc(runs, func(r cachedRun) bool { return r.stored })
	iter.ForEach(runs[:min(most, len(runs))], func(r *cachedRun) { _, _ = r.make(logDir, read) })
}

// A cachedRun is a run and its place in the cache.
type cachedRun struct {
	id, file string
	stored   bool
}

// listForChanges returns the runs, newest first, and removes from the cache the files of no such run.
func listForChanges(logDir string) ([]cachedRun, error) {
	dir := filepath.Join(logDir, changesDir)
	entries, _ := os.ReadDir(dir)
	ids, err := logrotate.List(logDir)
	if err != nil {
		return nil, err
	}
	unclaimed := make(map[string]bool, len(entries))
	for _, entry := range entries {
		unclaimed[entry.Name()] = true
	}
	var runs []cachedRun
	for _, id := range slices.Backward(ids) {
		name := id + "_" + logrotate.Stamp(logDir, id, FileName) + changesExt
		runs = append(runs, cachedRun{id, filepath.Join(dir, name), unclaimed[name]})
		delete(unclaimed, name)
	}
	for name := range unclaimed {
		_ = os.Remove(filepath.Join(dir, name))
	}
	return runs, nil
}

// read returns what the cache has of a run, or nil. Each file starts with a checksum of the bytes that follow.
func (r *cachedRun) read() *runChanges {
	data, err := os.ReadFile(r.file)
	if err != nil || len(data) < crc32.Size || binary.BigEndian.Uint32(data) != crc32.ChecksumIEEE(data[crc32.Size:]) {
		return nil
	}
	var changes runChanges
	if gob.NewDecoder(bytes.NewReader(data[crc32.Size:])).Decode(&changes) != nil {
		return nil
	}
	return &changes
}

// make reads a run's record, and stores its changes if it has finished. It returns nil for a run that has gone.
func (r *cachedRun) make(logDir string, read reader) (*runChanges, error) {
	run, err := read(logDir, r.id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	changes := changesOf(run)
	var data bytes.Buffer
	if run.Status != Running && gob.NewEncoder(&data).Encode(changes) == nil {
		// The reader may not be allowed to write, and the disk may be full.
		_ = os.Mkdir(filepath.Dir(r.file), 0o750)
		_ = os.WriteFile(r.file, append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(data.Bytes())), data.Bytes()...), 0o640)
	}
	return changes, nil
}

// changesOf returns what a run changed on hosts. A fetch changes only the bastion's
// copies, and the entries of launch-clouds are clouds.
func changesOf(run *Run) *runChanges {
	c := &runChanges{ID: run.ID, Started: run.Started}
	if run.Command == "fetch" || run.Command == "launch-clouds" {
		return c
	}
	ended := func(h *Host) int64 {
		return cmp.Or(h.Started, run.Started).UnixMilli() + int64(math.Round(h.Seconds*1000))
	}
	var entries []*Host
	for i := range slices.Backward(run.Hosts) {
		entries = append(entries, &run.Hosts[i])
	}
	slices.SortStableFunc(entries, func(a, b *Host) int { return cmp.Compare(ended(b), ended(a)) })
	hosts, resources := map[string]int32{}, map[resourceName]int32{}
	var details []changeDetail
	for _, h := range entries {
		host := number(h.Host, hosts, &c.Hosts)
		if !run.Noop && !h.Gathering && (h.Status == runner.Unknown || h.Status == runner.Timeout) {
			c.Unknown = append(c.Unknown, unknownTurn{host, ended(h)})
		}
		for _, r := range h.Resources {
			if r.Status == runner.Changed {
				c.Milli, c.Host, c.Corrective = append(c.Milli, ended(h)), append(c.Host, host), append(c.Corrective, r.Corrective)
				c.Resource = append(c.Resource, number(resourceName{r.Name, r.Target}, resources, &c.Resources))
				details = append(details, changeDetail{h.Revision, cmp.Or(h.Ref, run.Ref), h.Playbook, h.Play, r.Message})
			}
		}
	}
	for some := range slices.Chunk(details, blockRows) {
		var lines bytes.Buffer
		for _, d := range some {
			_ = appendLine(&lines, d) // strings always encode
		}
		c.Blocks = append(c.Blocks, compressor().EncodeAll(lines.Bytes(), nil))
	}
	return c
}

// number returns the place of a value in a list, to which it adds a new one.
func number[T comparable](value T, places map[T]int32, list *[]T) int32 {
	place, known := places[value]
	if !known {
		place = int32(len(*list))
		places[value], *list = place, append(*list, value)
	}
	return place
}

// detail opens a row's block, which the file's checksum has vouched for.
func (c *runChanges) detail(row int) (d changeDetail) {
	if c.open == nil || c.openIndex != row/blockRows {
		c.openIndex = row / blockRows
		lines, _ := decompressor().DecodeAll(c.Blocks[c.openIndex], nil)
		c.open = bytes.Split(lines, []byte("\n"))
	}
	_ = json.Unmarshal(c.open[row%blockRows], &d)
	return d
}
