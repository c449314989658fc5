package puppet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/facts"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/inventory"
)

// storeconfigsFlags make Puppet use bridge's termini where it would use PuppetDB's.
// They also keep the catalog, which can hold secrets, out of any cache.
var storeconfigsFlags = []string{"--storeconfigs_backend=bridge", "--storeconfigs", "--catalog_cache_terminus=store_configs"}

// An exchange takes the place of PuppetDB in one play. It answers the collectors
// of a compile, and stores the facts, classes and exports that the compile reports.
type exchange struct {
	*grants
	play          *action.Play
	peers         []site.Play         // this play, and the other configured Puppet plays
	expectedParts map[string][]string // by host ID
	compileOnly   bool                // stop Puppet before it applies anything
}

func newExchange(play *action.Play) (*exchange, error) {
	all, err := readGrants(play.Generation)
	return &exchange{grants: all, play: play, peers: play.Peers(play.Kind), expectedParts: expectedParts(play.Generation)}, err
}

// compiled is what the catalog terminus reports.
type compiled struct {
	Noop    bool              `json:"noop"`
	Facts   json.RawMessage   `json:"facts"`
	Classes []string          `json:"classes"`
	Exports []json.RawMessage `json:"exports"`
}

// errCompiled is how a turn ends that had only to compile the catalog, and did.
var errCompiled = errors.New("the catalog is compiled")

// run runs a job of puppet apply. The catalog terminus adds its own report to
// Puppet's, after a NUL. run stores that one, and returns the exit with Puppet's alone.
func (x *exchange) run(ctx context.Context, s remote.Session, job remote.Job) (remote.Exit, error) {
	h := s.Host()
	settings, _ := json.Marshal(map[string]any{"compile_only": x.compileOnly, "ignored": x.ignored})
	job.Files = slices.Concat(job.Files, storeconfigsTermini, []remote.File{{Name: "exports.json", Data: settings}})
	var collected []string
	job.Answer = x.answerer(h, &collected)
	exit, err := s.Run(ctx, job)
	report, added, found := bytes.Cut(exit.Report, []byte{0})
	exit.Report = report
	switch {
	case err != nil:
		return exit, err
	case exit.Unanswered != nil:
		return exit, exit.Unanswered
	case !found: // the compile failed, or this puppet is a stand-in
		return exit, nil
	}
	err = x.store(h, added, collected)
	switch {
	case err != nil && (x.compileOnly || len(x.byType) > 0):
		return exit, fmt.Errorf("what it reports is not stored, so other hosts collect its old exports: %w", err)
	case err != nil:
		x.gen.Warn(fmt.Sprintf("what %s reports is not stored: %v", h.ID, err))
	case x.compileOnly:
		return exit, errCompiled
	}
	return exit, nil
}

// answerer returns a job's Answer, which adds each type that the host asks for to collected.
func (x *exchange) answerer(h *inventory.Host, collected *[]string) func(string) ([]byte, error) {
	return func(question string) ([]byte, error) {
		var q query
		if json.Unmarshal([]byte(question), &q) != nil {
			return nil, errQuery
		}
		q.Type = strings.ToLower(q.Type)
		*collected = append(*collected, q.Type)
		return x.answer(h, q)
	}
}

// answer returns what one of a host's collectors finds.
func (x *exchange) answer(h *inventory.Host, q query) ([]byte, error) {
	refusal := x.checkCollector(h, q.Type)
	switch {
	case refusal != nil && x.compileOnly: // others need its exports now, and its own apply will be refused
		return []byte("[]"), nil
	case refusal != nil:
		return nil, refusal
	case x.compileOnly:
		return x.collect(h, q)
	}
	return x.play.Ask(h, func() ([]byte, error) {
		if err := x.awaitSources(h, q.Type); err != nil {
			return nil, err
		}
		return x.collect(h, q)
	})
}

// store keeps what a host's compile reported. A run that is dry as a whole keeps it
// in memory, for its own collectors. One host's dry run in a real run is not kept.
func (x *exchange) store(h *inventory.Host, data []byte, collected []string) error {
	var c compiled
	if json.Unmarshal(data, &c) != nil {
		return errors.New("it is cut short or damaged; see whether the host's /run is full")
	}
	if c.Noop && !x.compileOnly && !x.gen.Reports.DryRun {
		return nil
	}
	part := partOf(x.play.Play)
	items, err := x.items(h, part, c.Exports)
	if err != nil {
		return err
	}
	return x.gen.Reports.Put(facts.Puppet, h, c.Facts, func(r *facts.Report) {
		// This play's part is replaced, and those that no play applies any more are dropped.
		for old := range r.Applied {
			if old == part || !slices.Contains(x.expectedParts[h.ID], old) {
				delete(r.Applied, old)
				r.Shared = slices.DeleteFunc(r.Shared, func(item facts.Item) bool { return item.Part == old })
			}
		}
		r.Applied[part], r.Shared = c.Classes, append(r.Shared, items...)
		slices.SortStableFunc(r.Shared, func(a, b facts.Item) int { return strings.Compare(a.Part, b.Part) })
		if !x.compileOnly {
			r.Asked = slices.Compact(slices.Sorted(slices.Values(append(r.Asked, collected...))))
		}
	})
}

// items checks a host's exports and returns them as they are stored. Those that no
// grant covers are kept as well, so that they are there when a grant is added.
func (x *exchange) items(h *inventory.Host, part string, exports []json.RawMessage) ([]facts.Item, error) {
	var items []facts.Item
	for _, data := range exports {
		var e export
		if json.Unmarshal(data, &e) != nil || e.Parameters == nil {
			return nil, errors.New("an export is malformed")
		}
		item := facts.Item{Type: strings.ToLower(e.Type), Name: e.Title, Part: part, Data: data, Secrets: sensitiveTexts(e.Parameters, false)}
		grant, granted := x.byType[item.Type]
		item.Withheld = !grant.from[h.ID]
		if granted && item.Withheld {
			x.warnDropped(h.ID, item.Type)
		}
		items = append(items, item)
	}
	return items, nil
}

// sensitiveTexts returns the texts that the catalog terminus has marked as Sensitive.
func sensitiveTexts(value any, marked bool) (texts []string) {
	switch v := value.(type) {
	case string:
		if marked {
			return []string{v}
		}
	case []any:
		for _, item := range v {
			texts = append(texts, sensitiveTexts(item, marked)...)
		}
	case map[string]any:
		for key, item := range v {
			texts = append(texts, sensitiveTexts(item, marked || key == "__bridge_sensitive")...)
		}
	}
	return texts
}
