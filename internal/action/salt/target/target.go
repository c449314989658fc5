// Package target matches hosts against Salt's targets. A master's own matcher does
// that, in the renderer. Only plain names and globs are answered without it.
package target

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/system/memo"
	"bridge/internal/text/plain"
	"bridge/internal/text/pyregex"
	"bridge/internal/text/suggest"
)

// Types are the values of tgt_type.
var Types = []string{
	"glob", "list", "pcre", "grain", "grain_pcre", "pillar", "pillar_pcre", "pillar_exact",
	"ipcidr", "nodegroup", "compound", "compound_pillar_exact",
}

// ErrUnsupported is matched by the error for a target that a master might
// understand. After any other error, a master matches no minion.
var ErrUnsupported = errors.New("bridge cannot match this target")

// A Matcher reads targets, each only once. It is safe for concurrent use.
type Matcher struct {
	Renderer   *renderer.Pool
	Nodegroups map[string]any // the master's

	parsed memo.Map[string, *Target] // by kind and text
}

// A Target is a parsed target. It is safe for concurrent use.
type Target struct {
	// ReadsGrains and ReadsPillar are set if a name is not always enough.
	ReadsGrains, ReadsPillar bool

	byName func(id string) bool // nil if Salt has to be asked

	matcher  *Matcher
	tgt      any
	kind     string
	reads    []string // the top-level keys that it looks at, such as grains:os or pillar:db
	verdicts sync.Map // of verdict, by a digest of all that Salt was told of the minion
}

// Parse reads a target, which is a text or a list of texts. The kind "" is glob.
// With exactPillar, pillar and compound targets compare pillar with no wildcards,
// as they do in mine.get.
func (m *Matcher) Parse(tgt any, kind string, exactPillar bool) (*Target, error) {
	kind = cmp.Or(kind, "glob")
	if exact := map[string]string{"pillar": "pillar_exact", "compound": "compound_pillar_exact"}[kind]; exactPillar && exact != "" {
		kind = exact
	}
	key, _ := json.Marshal([]any{kind, tgt})
	return m.parsed.Get(string(key), func() (*Target, error) { return m.parse(tgt, kind) })
}

func (m *Matcher) parse(tgt any, kind string) (*Target, error) {
	text, isText := tgt.(string)
	list, isList := tgt.([]any)
	words := strings.Split(text, ",")
	if isList {
		words = strings.Split(pydata.Text(list), "\n")
	}
	switch {
	case kind == "range":
		return nil, fmt.Errorf("%w: range; use a nodegroup or G@bridge:groups:NAME", ErrUnsupported)
	case !slices.Contains(Types, kind):
		return nil, fmt.Errorf("%q is not a type of target; %s", kind, suggest.OneOf(kind, Types))
	case !isText && (!isList || kind != "glob" && kind != "list" && !strings.HasPrefix(kind, "compound")):
		return nil, fmt.Errorf("a %s target must be a text; put it in quotes", kind)
	case kind == "glob" || kind == "list":
		return &Target{byName: anyOf(words, kind == "glob")}, nil
	}
	t := &Target{matcher: m, tgt: tgt, kind: kind}
	answer, err := t.ask(nil)
	if err != nil {
		return nil, err
	} else if answer.Invalid != "" {
		return nil, m.explain(answer.Invalid)
	}
	t.reads = answer.Reads
	t.ReadsPillar = slices.ContainsFunc(t.reads, isOfPillar)
	t.ReadsGrains = slices.ContainsFunc(t.reads, func(read string) bool { return !isOfPillar(read) })
	return t, nil
}

func isOfPillar(read string) bool { return strings.HasPrefix(read, "pillar:") }

var unknownNodegroup = regexp.MustCompile(`unknown nodegroup "(.*)"`)

// explain adds a remedy to what Salt logged about a target.
func (m *Matcher) explain(logged string) error {
	if found := unknownNodegroup.FindStringSubmatch(logged); found != nil {
		remedy := suggest.Or(found[1], slices.Sorted(maps.Keys(m.Nodegroups)), "add it to nodegroups in the master's config")
		return fmt.Errorf("there is no nodegroup %q; %s", found[1], remedy)
	}
	remedy := "correct it"
	if strings.HasPrefix(logged, "Invalid compound") {
		remedy = `join targets with "and" or "or", and put spaces around parentheses`
	}
	return fmt.Errorf("to Salt it is wrong: %q; %s", plain.Clip(logged, 200), remedy)
}

// anyOf returns a test for some names, or for some globs.
func anyOf(words []string, areGlobs bool) func(id string) bool {
	var globs []func(string) (bool, error)
	for _, word := range words {
		if !areGlobs || !strings.ContainsAny(word, "*?[") {
			continue
		}
		if regex, err := pyregex.Compile(pyregex.FromGlob(word), pyregex.Options{}); err == nil { // [2-1] matches nothing
			globs = append(globs, regex.MatchString)
		}
	}
	return func(id string) bool {
		return slices.Contains(words, id) || slices.ContainsFunc(globs, func(match func(string) (bool, error)) bool {
			holds, _ := match(id)
			return holds
		})
	}
}

// An answer is what match in bridge_targets.py returns.
type answer struct {
	Matched          map[string]bool
	Undecided        map[string]string // by minion, the unknown data that its answer depends on
	Reads            []string
	Invalid, Refused string
}

func (t *Target) ask(minions map[string]string) (a answer, err error) {
	args := map[string]any{"tgt": t.tgt, "kind": t.kind, "nodegroups": t.matcher.Nodegroups, "minions": minions}
	if err := t.matcher.Renderer.Call(context.Background(), "match", args, &a); err != nil {
		return a, fmt.Errorf("%w: %w", ErrUnsupported, err)
	} else if a.Refused != "" {
		return a, fmt.Errorf("%w: %s", ErrUnsupported, a.Refused)
	}
	return a, nil
}
