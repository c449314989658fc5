// Package inputs records what each apply depended on, and tells whether any of
// it has changed since.
//
// An apply has three kinds of input. What the bastion gives it is declared by the
// engine. What it reads of the code is reported by the host. What it asks about
// other hosts passes through the bastion. Wherever one of them is not known, the
// host counts as changed. A change to the inputs of a job's Work counts only if it
// changes the result of that.
package inputs

import (
	"encoding/binary"
	"hash/crc32"
	"io/fs"

	"bridge/internal/code/bundle"
	"bridge/internal/remote"
)

// A Declaration is what an engine is about to give a host.
type Declaration struct {
	// Given holds all that decides the result, apart from the code. Each part is
	// named as it would be in "its secrets changed". Only keyed digests are kept.
	Given Given
	// Code is what the host can read, and Sources where that came from. Both may be nil.
	Code    *bundle.Snapshot
	Sources []bundle.Source
	// Moved, if set, returns where the host's ref has a path of the bastion.
	Moved func(path string) string
	// PathWords are words that show that a file may find its own way into the
	// code. A host that reads such a file depends on all of the code.
	PathWords []string
	// ReadsAll is set if the host may read any of the code, whatever it reports.
	ReadsAll bool
	// Keys, if set, returns the values of a data file by their keys, each as a
	// text that changes when the value does. What is under AnyKey concerns every
	// reader of the file. It returns nil for a file that must be taken whole.
	Keys func(code fs.FS, name string) map[string]string
	// Stamp returns a short text that stands for the answer that one of the job's
	// questions would get now, and StampOf the same for an answer that it did get.
	// Both may be nil. An answer can be as large as the fleet, so only stamps are compared.
	Stamp   func(question string) (string, error)
	StampOf func(answer []byte) string
	// Acts, if set, picks the questions that do something. Such a one is neither
	// stored nor asked again, so its host never counts as unchanged.
	Acts func(question string) bool
	// Details, if set, returns the pieces of a part of Given by their names, so
	// that a reason can name those that changed. It returns nil for other parts.
	Details func(part string) map[string][]byte
	// Work is set if the bastion can do some of the job alone, and is filled in as that is done.
	Work *Work
}

// Work is a part of a job that changes nothing, such as a compile, and on whose inputs the rest
// depends only through its Result. If only those inputs differ, doing it again shows whether that matters.
type Work struct {
	Given Given
	Trace []byte // as a host reports it
	// Answers are those to its questions. Unless this is nil, the job's own questions do not count.
	Answers map[string][]byte
	Result  []byte // nil if it is not known
	// Late is the trace of what the bastion read for the job afterwards, which Result does not cover.
	Late []byte

	// Redo does the work without the host, from what the host last reported. It may leave Trace nil.
	Redo func() error
	// Same says what it means that the Result has not changed.
	Same string
}

// AnyKey stands for the parts of a data file that belong to no one key.
const AnyKey = ""

// Given collects the parts of a Declaration.
type Given map[string][][]byte

// Add adds some data to a part.
func (g Given) Add(part string, data ...[]byte) { g[part] = append(g[part], data...) }

// AddFiles adds a job's files, each to the part that name returns. A file for
// which that is "" is left out.
func (g Given) AddFiles(files []remote.File, name func(file string) string) {
	for _, f := range files {
		if f.Fixed { // bridge's own scripts are most of every job, and no secret, so a fast checksum stands for each
			f.Data = binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(f.Data))
		}
		if part := name(f.Name); part != "" {
			g.Add(part, []byte(f.Name), []byte(f.Link), f.Data)
		}
	}
}

// A Listener hears of the inputs of an apply.
type Listener interface {
	// Declare is called by an engine just before the job that applies. The engine returns
	// its error, which in a rehearsal ends the turn without a login. A Listener that
	// keeps no inputs does not call describe.
	Declare(describe func() (Declaration, error)) error
	// Setting returns one of a host's own settings, by calling ask. In a rehearsal,
	// the answer of the last apply stands in.
	Setting(name string, ask func() (string, error)) (string, error)
}

// A Session runs jobs on a host, and hears of their inputs.
type Session interface {
	remote.Session
	Listener
}

// Unrecorded is the Listener of a turn whose inputs are not kept.
type Unrecorded struct{}

// Declare implements Listener.
func (Unrecorded) Declare(func() (Declaration, error)) error { return nil }

// Setting implements Listener.
func (Unrecorded) Setting(_ string, ask func() (string, error)) (string, error) { return ask() }
