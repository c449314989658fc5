package inputs

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"bridge/internal/remote"
	"bridge/internal/system/store"
)

// maxReads is the longest trace that is kept. A longer one counts as all of the code.
const maxReads = 50_000

// A Recorder is a host's session, in a turn whose inputs are to be recorded.
type Recorder struct {
	remote.Session
	step     *Step
	declared *Declaration
	given    map[string]string // the digests of its Given, whose data need not wait in memory for the host
	settings map[string]string
	answers  map[string][]byte
	trace    []byte
}

// Record returns a session that takes note of what passes through another.
func (s *Step) Record(session remote.Session) *Recorder {
	return &Recorder{Session: session, step: s, settings: map[string]string{}, answers: map[string][]byte{}}
}

// Declare implements Listener.
func (r *Recorder) Declare(describe func() (Declaration, error)) error {
	d, err := describe()
	if err != nil {
		return err
	}
	maps.Copy(d.Given, r.step.Given(r.Host().ID))
	r.given, d.Given = r.step.digests(&d, d.Given), nil
	r.declared = &d
	return nil
}

// Setting implements Listener.
func (r *Recorder) Setting(name string, ask func() (string, error)) (string, error) {
	value, err := ask()
	r.settings[name] = value
	return value, err
}

// Run implements remote.Session.
func (r *Recorder) Run(ctx context.Context, job remote.Job) (remote.Exit, error) {
	answer := job.Answer
	if answer != nil && r.declared != nil && (r.declared.Work == nil || r.declared.Work.Answers == nil) {
		job.Answer = func(question string) ([]byte, error) {
			data, err := answer(question)
			if _, asked := r.answers[question]; !asked {
				r.answers[question] = data
			}
			return data, err
		}
	}
	exit, err := r.Session.Run(ctx, job)
	r.trace = exit.Inputs
	return exit, err
}

// Save stores the record of an apply that has converged. It stores none if the
// engine declared nothing, or if the record would hold a secret.
func (r *Recorder) Save() error { return r.SaveTo(r.step) }

// SaveTo is Save for the records of another step, and for an apply that may not have converged.
func (r *Recorder) SaveTo(s *Step) error {
	d := r.declared
	if d == nil {
		return nil
	}
	if _, err := s.key(); err != nil {
		return err
	}
	rec := &record{At: time.Now().UTC(), Key: s.digest(), Settings: r.settings, Details: map[string]map[string]string{}}
	for part := range r.given {
		if details := s.details(d, part); details != nil {
			rec.Details[part] = details
		}
	}
	// If the host's own trace is missing or cut short, the combined trace must count as such too.
	trace := cmp.Or(string(r.trace), "missing")
	if w := d.Work; w != nil {
		trace = string(w.Late) + w.takeFrom(trace)
		if len(w.Trace)+len(w.Given) > 0 {
			s.setWork(rec, d)
		}
		if s.mayReadAll(d, string(w.Trace)) {
			trace = string(w.Trace) + trace
		}
	}
	rec.basis = s.basis(d, r.given, r.answers, trace)
	return s.write(r.Host().ID, rec)
}

// takeFrom moves to the work what a host's trace says of it, and returns the rest.
func (w *Work) takeFrom(trace string) string {
	var rest strings.Builder
	for entry := range strings.SplitAfterSeq(trace, "\x00") {
		if read, is := strings.CutPrefix(entry, ofWork); is {
			w.Trace = append(w.Trace, read...)
		} else if result, is := strings.CutPrefix(entry, workResult); is {
			w.Result = append(w.Result, strings.TrimSuffix(result, "\x00")...)
		} else {
			rest.WriteString(entry)
		}
	}
	return rest.String()
}

// setWork gives a record the inputs and the result of a declaration's work.
func (s *Store) setWork(rec *record, d *Declaration) {
	work := s.basis(d, s.digests(d, d.Work.Given), d.Work.Answers, string(d.Work.Trace))
	if rec.Work, rec.Result = &work, ""; d.Work.Result != nil {
		rec.Result = s.digest(d.Work.Result)
	}
}

func (s *Store) basis(d *Declaration, given map[string]string, answers map[string][]byte, trace string) basis {
	b := basis{Given: given, Asked: map[string]string{}}
	for question, answer := range answers {
		if d.Acts != nil && d.Acts(question) {
			b.Asked[""] = "" // no stamp has this digest
			continue
		}
		b.Asked[question] = ""
		if d.StampOf != nil {
			b.Asked[question] = s.digest([]byte(d.StampOf(answer)))
		}
	}
	if trace, b.Outside = splitOutside(trace); d.Code != nil {
		b.Tree = d.Code.Hash
		s.addReads(&b, d, trace)
	}
	return b
}

// write stores a record, unless it holds a secret.
func (s *Step) write(hostID string, rec *record) error {
	texts := fmt.Sprint(rec.Asked, rec.Settings, rec.Outside)
	if rec.Work != nil {
		texts += fmt.Sprint(rec.Work.Asked, rec.Work.Outside)
	}
	if s.holdsSecret(texts) {
		return nil
	}
	// A damaged record only has its host applied once more.
	return store.WriteCheaply(s.file(hostID), rec)
}

// mayReadAll reports whether a file in a trace may find its own way into the code.
func (s *Store) mayReadAll(d *Declaration, trace string) bool {
	inTree, _ := splitOutside(trace)
	reads, _ := parseTrace(inTree)
	return d.Code != nil && s.tree(d.Code).hasPathWord(d, reads)
}

func (s *Store) holdsSecret(text string) bool { return s.mask.String(text) != text }

type read struct{ kind, name string }

// addReads gives a basis the digest of each thing in a trace.
func (s *Store) addReads(b *basis, d *Declaration, trace string) {
	t := s.tree(d.Code)
	reads, keys := parseTrace(trace)
	usable := !s.holdsSecret(strings.Join(keys, "\n")) && !slices.ContainsFunc(keys, isLossy)
	if reads == nil || d.ReadsAll || t.hasPathWord(d, reads) {
		reads = []read{{readAll, wholeTree}}
	}
	b.Reads = slices.Grow(b.Reads, len(reads))
	for _, r := range reads {
		r = t.widened.get(r, func() read { return s.widened(r) })
		if r.kind == readData && usable && t.keys(s, d, r.name) != nil {
			if b.Data == nil {
				b.Data, b.Keys = map[string]dataRead{}, keys
			}
			b.Data[r.name] = dataRead{t.digest(readFile, r.name), only(t.keys(s, d, r.name), keys)}
			continue
		}
		if r.kind == readData {
			r.kind = readFile
		}
		b.Reads = append(b.Reads, r.kind+" "+t.digest(r.kind, r.name)+" "+r.name)
	}
}

// parseTrace returns no reads for a trace that is missing, or that cannot be trusted to be whole.
func parseTrace(trace string) (reads []read, keys []string) {
	trace, whole := strings.CutSuffix(trace, "\x00")
	if !whole || strings.Count(trace, "\x00") > maxReads {
		return nil, nil
	}
	entries := strings.Split(trace, "\x00")
	slices.Sort(entries)
	entries = slices.Compact(entries)
	for _, entry := range entries {
		kind, name, _ := strings.Cut(entry, " ")
		switch kind {
		case readKey:
			keys = append(keys, name)
		case readExists:
			_, alsoRead := slices.BinarySearch(entries, readFile+" "+name)
			if !alsoRead {
				reads = append(reads, read{kind, path.Clean(name)})
			}
		case readNames:
			reads = append(reads, read{kind, name})
		case readFile, readList, readAll, readData, readPlugins:
			reads = append(reads, read{kind, path.Clean(name)})
		default:
			return nil, nil
		}
	}
	return reads, keys
}

// widened replaces a read whose path cannot be stored with all of a folder above it.
func (s *Store) widened(r read) read {
	for r.name != wholeTree && (isLossy(r.name) || s.holdsSecret(r.name)) {
		r = read{readAll, path.Dir(r.name)}
	}
	if !fs.ValidPath(strings.TrimSuffix(r.name, "/")) {
		return read{readAll, wholeTree}
	}
	return r
}

// isLossy reports whether JSON, which holds only UTF-8, may alter a text.
func isLossy(text string) bool { return strings.ContainsRune(text, utf8.RuneError) }

// only returns the values of some keys, and that of AnyKey.
func only(values map[string]string, keys []string) map[string]string {
	kept := map[string]string{}
	for _, key := range append(slices.Clip(keys), AnyKey) {
		if value, has := values[key]; has {
			kept[key] = value
		}
	}
	return kept
}
