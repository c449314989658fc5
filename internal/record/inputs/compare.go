package inputs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bridge/internal/code/bundle"
	"bridge/internal/code/checkout"
	"bridge/internal/system/store"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

// A Verdict says how a host's inputs stand to those of its last apply.
type Verdict struct {
	Because []string  // what differs; empty if nothing does
	OnHost  []string  // those of Because that the job's Work does not cover
	Applied time.Time // when the last apply converged, if there is a record of it

	step     *Step
	hostID   string
	record   *record
	declared *Declaration
}

func unknown(why string, applied time.Time) Verdict {
	return Verdict{Because: []string{why}, OnHost: []string{why}, Applied: applied}
}

// Revision returns the revision of the code that the host would be given, or "".
func (v Verdict) Revision() string {
	if v.declared == nil || v.declared.Code == nil {
		return ""
	}
	return v.declared.Code.Revision
}

// SameResult does the job's Work again, if nothing else differs. If the result is the same as in the
// last apply, it returns the Work's Same text. With keep, the record is then updated with the new inputs.
func (v Verdict) SameResult(keep bool) (meaning string) {
	if len(v.OnHost) > 0 || v.record.Result == "" {
		return ""
	}
	w := v.declared.Work
	if w == nil || w.Redo() != nil || v.step.digest(w.Result) != v.record.Result {
		return ""
	}
	// A kick may have applied the host meanwhile. A record that is not renewed only costs the same work again.
	var stored record
	if keep && w.Trace != nil && store.Read(v.step.file(v.hostID), &stored) == nil && stored.At.Equal(v.Applied) {
		v.step.setWork(v.record, v.declared)
		_ = v.step.write(v.hostID, v.record)
	}
	return w.Same
}

// Compare rehearses a host's turn, without a login, as far as the engine's
// declaration, and compares that with the host's record.
func (s *Step) Compare(h *inventory.Host, apply func(Session) error) Verdict {
	var rec record
	err := store.Read(s.file(h.ID), &rec)
	if errors.Is(err, fs.ErrNotExist) {
		return unknown("it has no record of a whole apply", time.Time{})
	}
	if err == nil {
		_, err = s.key()
	}
	if err != nil || rec.Key != s.digest() {
		return unknown("the record of its last apply cannot be used", time.Time{})
	}
	r := &rehearsal{noLogin: noLogin{host: h, log: io.Discard}, settings: rec.Settings}
	switch err := apply(r); {
	case r.declared != nil:
		maps.Copy(r.declared.Given, s.Given(h.ID))
		v := Verdict{Applied: rec.At, step: s, hostID: h.ID, record: &rec, declared: r.declared}
		v.Because, v.OnHost = s.differences(&rec, r.declared)
		return v
	case errors.Is(err, errNeedsHost):
		return unknown(errNeedsHost.Error(), rec.At)
	default:
		return unknown(fmt.Sprint("its turn would fail: ", err), rec.At)
	}
}

func (s *Store) differences(rec *record, d *Declaration) (all, onHost []string) {
	const shared = "what other hosts share with it changed"
	onHost = s.basisDifferences(rec, &rec.basis, d, d.Given)
	if len(onHost) == 0 && s.answersDiffer(&rec.basis, d) {
		onHost = []string{shared}
	}
	if rec.Work != nil {
		all = s.basisDifferences(rec, rec.Work, d, cmp.Or(d.Work, &Work{}).Given)
		if len(all)+len(onHost) == 0 && s.answersDiffer(rec.Work, d) {
			all = []string{shared}
		}
	}
	all = slices.DeleteFunc(all, func(cause string) bool { return slices.Contains(onHost, cause) })
	return slices.Concat(onHost, all), onHost
}

func (s *Store) basisDifferences(rec *record, b *basis, d *Declaration, given Given) (because []string) {
	digests := s.digests(d, given)
	for _, part := range differingKeys(b.Given, digests) {
		text := part + " changed"
		if rec.Details[part] != nil {
			text = strings.TrimSuffix(text+" at "+plain.Some(differingKeys(rec.Details[part], s.details(d, part))), " at ")
		}
		because = append(because, text)
	}
	if d.Code != nil && d.Code.Hash != b.Tree {
		because = append(because, s.codeDifferences(b, d)...)
	}
	return append(because, outsideDifferences(b, d.Moved)...)
}

func differingKeys(was, now map[string]string) (keys []string) {
	for _, either := range []map[string]string{was, now} {
		for key := range either {
			if was[key] != now[key] {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (s *Store) answersDiffer(b *basis, d *Declaration) bool {
	for question, digest := range b.Asked {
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

func (s *Store) codeDifferences(b *basis, d *Declaration) []string {
	if len(b.Reads)+len(b.Data) == 0 {
		return []string{"the code changed"}
	}
	t := s.tree(d.Code)
	var files, folders []string
	for _, line := range b.Reads {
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
	for _, name := range slices.Sorted(maps.Keys(b.Data)) {
		files = append(files, s.keyDifferences(b, d, name)...)
	}
	slices.Sort(files)
	return slices.Compact(append(files, folders...))
}

func (s *Store) keyDifferences(b *basis, d *Declaration, name string) []string {
	t, was := s.tree(d.Code), b.Data[name]
	file := t.digest(readFile, name)
	if file == was.File {
		return nil
	}
	values := t.keys(s, d, name)
	if values == nil || values[AnyKey] != was.Values[AnyKey] {
		return []string{t.shown(d, name) + whatBecame(was.File, file)}
	}
	var because []string
	for _, key := range b.Keys {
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
