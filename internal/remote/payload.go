package remote

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"io"
	"path"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// maxHeld is the most content that a payload may have and still wait for its host in memory.
const maxHeld = 64 << 10

// A payload is a job's command, files and secrets, as a .tar.gz to unpack in /run/bridge.
type payload struct {
	size  int
	write func(io.Writer) error
}

// compressor is shared by all small payloads, because its tables take a megabyte.
// It only writes to memory, so a slow host cannot hold it.
var compressor = struct {
	sync.Mutex
	*gzip.Writer
}{Writer: gzip.NewWriter(nil)}

// payload packs the job with the given ID. If the host keeps the job's fixed files
// under the name kept, the archive has only hard links to those.
func (j *Job) payload(id, kept string) (payload, error) {
	if j.contentSize() >= maxHeld {
		return j.streamedPayload(id, kept)
	}
	compressor.Lock()
	defer compressor.Unlock()
	packed, z := new(bytes.Buffer), compressor.Writer
	z.Reset(packed)
	err := cmp.Or(j.writeArchive(z, id, kept), z.Close())
	return payload{packed.Len(), func(w io.Writer) error {
		_, err := packed.WriteTo(w)
		return err
	}}, err
}

// streamedPayload packs a large job once to measure it and again to send it, so that
// there is no copy in memory for each host.
func (j *Job) streamedPayload(id, kept string) (payload, error) {
	write := func(w io.Writer) error {
		out := bufio.NewWriter(w)
		z, _ := gzip.NewWriterLevel(out, gzip.StatelessCompression) // it holds no tables while it waits for the network
		blocks := bufio.NewWriterSize(z, 16<<10)
		return cmp.Or(j.writeArchive(blocks, id, kept), blocks.Flush(), z.Close(), out.Flush())
	}
	var size counter
	err := write(&size)
	return payload{int(size), write}, err
}

// contentSize returns the bytes of the job's command, files and secrets that travel with it.
func (j *Job) contentSize() int {
	size := len(j.Command)
	for _, files := range [][]File{j.Files, j.Secrets} {
		for _, f := range files {
			if !f.Fixed || j.Unlocked {
				size += len(f.Data)
			}
		}
	}
	return size
}

// writeArchive writes the tar file. It writes the same bytes each time.
func (j *Job) writeArchive(w io.Writer, id, kept string) (err error) {
	archive, fixed := tar.NewWriter(w), 0
	add := func(dir string, files ...File) {
		for _, f := range files {
			header := &tar.Header{Name: path.Join(dir, path.Clean("/"+f.Name)), Mode: 0o600, Size: int64(len(f.Data)), Format: tar.FormatGNU}
			if f.Link != "" {
				header.Typeflag, header.Linkname = tar.TypeSymlink, f.Link
			} else if f.Fixed && kept != "" {
				header.Typeflag, header.Linkname, header.Size, f.Data = tar.TypeLink, keptPath(kept, fixed), 0, nil
				fixed++
			}
			headerErr := archive.WriteHeader(header)
			_, dataErr := archive.Write(f.Data)
			err = cmp.Or(err, headerErr, dataErr)
		}
	}
	add("jobs/"+id, File{Name: "command", Data: []byte(j.Command + "\n")}, File{Name: "output"})
	add("jobs/"+id, j.Files...)
	add(path.Base(j.Lane.SecretsDir()), j.Secrets...)
	return cmp.Or(err, archive.Close())
}

// A counter counts the bytes that are written to it.
type counter int

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}
