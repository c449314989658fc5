// Package textfile reads the files that people write, and names places in them.
package textfile

import (
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the largest file that Read accepts.
const MaxSize = 64 << 20

// Read returns a file's text as UTF-8, without a byte order mark.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, Pos{File: path}.Errorf("larger than the limit of %d MiB; split it", MaxSize>>20)
	}
	return Decode(data)
}

// Decode is Read for bytes that are already in memory.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// Lines yields each line of text with its place, trimmed of surrounding space.
func Lines(file string, text []byte) iter.Seq2[Pos, string] {
	return lines(file, text, strings.TrimSpace)
}

// RawLines is Lines with nothing but the line ends removed.
func RawLines(file string, text []byte) iter.Seq2[Pos, string] {
	return lines(file, text, func(line string) string { return strings.TrimSuffix(line, "\n") })
}

func lines(file string, text []byte, trim func(string) string) iter.Seq2[Pos, string] {
	return func(yield func(Pos, string) bool) {
		pos := Pos{File: file}
		for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))) {
			pos.Line++
			if !yield(pos, trim(line)) {
				return
			}
		}
	}
}

// A Pos is a place in a file. Line 0 stands for the whole file.
type Pos struct {
	File string
	Line int
}

func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Errorf returns an error that starts with the place. By convention the text
// gives the cause, a semicolon and the remedy.
func (p Pos) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}
