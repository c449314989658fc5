package bundle

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/gzip"
)

// packLayout is part of a scan's fingerprint, so that a pack with another layout is written anew.
const packLayout = 2

// A packer writes a pack: one gzip member for each entry, holding that entry's
// part of a tar file. Any choice of members, joined, is therefore a .tar.gz.
type packer struct {
	file    *os.File
	out     *bufio.Writer
	written int64
	gzip    *gzip.Writer
	buffer  []byte
	small   bytes.Buffer // the content of the last file, if it is searched for keys
}

func newPacker(file *os.File) *packer {
	return &packer{file: file, out: bufio.NewWriterSize(file, 256<<10), gzip: gzip.NewWriter(nil), buffer: make([]byte, 64<<10)}
}

func (p *packer) Write(data []byte) (int, error) {
	n, err := p.out.Write(data)
	p.written += int64(n)
	return n, err
}

// reuse copies an entry's member from an older pack.
func (p *packer) reuse(e *entry, old entry, pack io.ReaderAt) error {
	e.Sum, e.Key, e.Offset, e.Length = old.Sum, old.Key, p.written, old.Length
	_, err := io.CopyBuffer(p, io.NewSectionReader(pack, old.Offset, old.Length), p.buffer)
	return err
}

// add reads an entry from the disk. Its Sum is of the very bytes packed.
func (p *packer) add(e *entry) (err error) {
	header := &tar.Header{Name: e.Path, Mode: int64(e.Mode.Perm()), Typeflag: tar.TypeDir, Format: tar.FormatGNU}
	content := io.MultiReader() // nothing, unless it is a file
	switch e.Mode.Type() {
	case fs.ModeSymlink:
		header.Typeflag, header.Linkname = tar.TypeSymlink, e.link
	case 0:
		f, err := os.Open(e.source)
		if err != nil {
			return err
		}
		defer f.Close()
		header.Typeflag, header.Size, content = tar.TypeReg, e.Stat.Size, io.LimitReader(f, e.Stat.Size)
	}
	p.small.Reset()
	if header.Size <= maxSearched {
		content = io.TeeReader(content, &p.small)
	}
	e.Offset = p.written
	p.gzip.Reset(p)
	archive, sum := tar.NewWriter(p.gzip), sha256.New()
	fmt.Fprint(sum, header.Linkname)
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	if n, err := io.CopyBuffer(io.MultiWriter(archive, sum), content, p.buffer); err != nil {
		return err
	} else if n != header.Size {
		return errChanging
	}
	err = errors.Join(archive.Flush(), p.gzip.Close())
	e.Sum, e.Key, e.Length = shortSum(sum), keySum(p.small.Bytes()), p.written-e.Offset
	return err
}

// takeBack removes the last entry from the pack.
func (p *packer) takeBack(e entry) error {
	if err := p.out.Flush(); err != nil {
		return err
	}
	p.written = e.Offset
	_, err := p.file.Seek(e.Offset, io.SeekStart)
	return errors.Join(err, p.file.Truncate(e.Offset))
}

// appendEntries ends a pack with the list of its entries, and then the offset of that list.
// Every run reads the list, which takes a tenth of the time that the manifest's JSON would.
func appendEntries(pack *os.File, entries []entry) error {
	start, err := pack.Seek(0, io.SeekEnd)
	return errors.Join(err, gob.NewEncoder(pack).Encode(entries), binary.Write(pack, binary.BigEndian, start))
}

// readEntries returns the list that appendEntries wrote.
func readEntries(pack *os.File) (entries []entry, err error) {
	info, err := pack.Stat()
	if err != nil {
		return nil, err
	}
	var start int64
	if err := binary.Read(io.NewSectionReader(pack, info.Size()-8, 8), binary.BigEndian, &start); err != nil {
		return nil, err
	}
	err = gob.NewDecoder(io.NewSectionReader(pack, start, info.Size()-start)).Decode(&entries)
	return entries, err
}

func shortSum(sum hash.Hash) string { return base64.RawStdEncoding.EncodeToString(sum.Sum(nil)[:18]) }

// trailer is the gzip member that ends an archive: tar's two empty blocks.
const trailer = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\x63\x60\x18\x05\xa3\x60\x14\x8c\x54\x00\x00\x2e\xaf\xb5\xef\x00\x04\x00\x00"
