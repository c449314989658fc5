package inputs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bridge/internal/bundle"
	"bridge/internal/checkout"
	"bridge/internal/remote"
	"bridge/internal/store"
	"bridge/inventory"
)

// A Verdict says how a host's inputs stand to those of its last apply.
type Verdict struct {
	Because []string  // what differs; empty if nothing does
	Applied time.Time // when the last apply converged, if there is a record of it
}

// Compare rehearses a host's turn, without a login, as far as the engine's
// declaration, and compares that with the host's record.
func (s *Step) Compare(h *inventory.Host, apply func(remote.Session) error) Verdict {
	var rec record
	err := store.Read(s.file(h.ID), &rec)
	if errors.Is(err, fs.ErrNotExist) {
		return Verdict{Because: []string{"it has no record of a whole apply"}}
	}
	if err == nil {
		_, err = s.key()
	}
	if err != nil || rec.Key != s.digest() {
		return Verdict{Because: []string{"the record of its last apply cannot be used"}}
	}
	r := &rehearsal{host: h, settings: rec.Settings}
	switch err := apply(r); {
	case r.declared != nil:
		maps.Copy(r.declared.Given, s.Given(h.ID))
		return Verdict{s.differences(&rec, r.declared), rec.At}
	case errors.Is(err, errNeedsHost):
		return Verdict{[]string{"it has to be asked about itself first"}, rec.At}
	default:
		return Verdict{[]string{fmt.Sprint("its turn would fail: ", err)}, rec.At}
	}
}

func (s *Store) differences(rec *record, d *Declaration) []string {
	var because []string
	given := s.digests(d)
	for _, part := range slices.Concat(slices.Sorted(maps.Keys(given)), slices.Sorted(maps.Keys(rec.Given))) {
		text := part + " changed"
		if given[part] != rec.Given[part] && !slices.Contains(because, text) {
			because = append(because, text)
		}
	}
	if d.Code != nil && d.Code.Hash != rec.Tree {
		because = append(because, s.codeDifferences(rec, d)...)
	}
	because = append(because, outsideDifferences(rec)...)
	if len(because) == 0 && s.answersDiffer(rec, d) {
		return []string{"what other hosts share with it changed"}
	}
	return because
}

func (s *Store) answersDiffer(rec *record, d *Declaration) bool {
	for question, digest := range rec.Asked {
		if d.Stamp == nil {
			return true
		}
		stamp, err := d.Stamp(question)
		if err != nil || s.digest([]byte(stamp)) != digest {
			return true
		}
	}
	return false
}

func (s *Store) codeDifferences(rec *record, d *Declaration) []string {
	if len(rec.Reads)+len(rec.Data) == 0 {
		return []string{"the code changed"}
	}
	t := s.tree(d.Code)
	var files, folders []string
	for _, line := range rec.Reads {
		kind, rest, _ := strings.Cut(line, " ")
		was, name, _ := strings.Cut(rest, " ")
		now := t.digest(kind, name)
		switch {
		case now == was:
		case kind == readFile || kind == readExists:
			files = append(files, t.shown(d, name)+whatBecame(was, now))
		case kind == readAll && name == wholeTree:
			folders = append(folders, "the code changed, and the host may read any of it")
		case kind == readAll:
			folders = append(folders, "something in "+t.shown(d, name)+" changed")
		case kind == readNames && !strings.HasSuffix(name, "/") && !t.code.Follow(name).Mode.IsDir():
			folders = append(folders, "the list of files like "+t.shown(d, name)+"* changed")
		default:
			folders = append(folders, "the list of files in "+t.shown(d, name)+" changed")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rec.Data)) {
		files = append(files, s.keyDifferences(rec, d, name)...)
	}
	slices.Sort(files)
	return slices.Compact(append(files, folders...))
}

func (s *Store) keyDifferences(rec *record, d *Declaration, name string) []string {
	t, was := s.tree(d.Code), rec.Data[name]
	file := t.digest(readFile, name)
	if file == was.File {
		return nil
	}
	values := t.keys(s, d, name)
	if values == nil || values[AnyKey] != was.Values[AnyKey] {
		return []string{t.shown(d, name) + whatBecame(was.File, file)}
	}
	var because []string
	for _, key := range rec.Keys {
		if values[key] != was.Values[key] {
			because = append(because, key+" in "+t.shown(d, name)+" changed")
		}
	}
	return because
}

func whatBecame(was, now string) string {
	switch absent {
	case was:
		return " was added"
	case now:
		return " was removed"
	}
	return " changed"
}

// shown returns a path of the tree as the operator knows it: within its git
// repository, or else as it is on the bastion.
func (t *tree) shown(d *Declaration, name string) string {
	top, rest, _ := strings.Cut(name, "/")
	at := slices.IndexFunc(d.Sources, func(source bundle.Source) bool { return source.As == top })
	if at < 0 {
		return name
	}
	folder := t.folders.get(top, func() string {
		dir, _ := filepath.EvalSymlinks(d.Sources[at].Dir)
		c, found := checkout.Holding(dir)
		if found && dir != "" {
			return "." + strings.TrimPrefix(dir, c.Top)
		}
		return d.Sources[at].Dir
	})
	return filepath.Join(folder, rest)
}

var errNeedsHost = errors.New("only the host can answer this")

// A rehearsal is a session that reaches no host.
type rehearsal struct {
	host     *inventory.Host
	settings map[string]string
	declared *Declaration
}

func (r *rehearsal) declare(d Declaration) bool {
	r.declared = &d
	return false
}

func (r *rehearsal) setting(name string, _ func() (string, error)) (string, error) {
	value, known := r.settings[name]
	if !known {
		return "", errNeedsHost
	}
	return value, nil
}

func (r *rehearsal) Host() *inventory.Host { return r.host }
func (*rehearsal) Log() io.Writer          { return io.Discard }
func (*rehearsal) Sent() bool              { return false }

func (*rehearsal) Run(context.Context, remote.Job) (remote.Exit, error) {
	return remote.Exit{}, errNeedsHost
}

func (*rehearsal) Transfer(context.Context, remote.Transfer) error { return errNeedsHost }
