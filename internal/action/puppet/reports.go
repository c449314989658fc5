package puppet

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"bridge/internal/action"
	"bridge/internal/facts"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/playbooks"
)

// storeconfigsFlags make Puppet use bridge's termini where it would use PuppetDB's.
// They also keep the catalog, which can hold secrets, out of any cache.
var storeconfigsFlags = []string{"--storeconfigs_backend=bridge", "--storeconfigs", "--catalog_cache_terminus=store_configs"}

//go:embed termini/*/bridge.rb
var terminiSource embed.FS

// termini are the job's files for RUBYLIB, without the comments and indentation
// that would otherwise travel to every host on every run.
var termini = func() (files []remote.File) {
	spare := regexp.MustCompile(`(?m)^\s*(#.*\n\s*)*`)
	names, _ := fs.Glob(terminiSource, "termini/*/bridge.rb")
	for _, name := range names {
		source, _ := terminiSource.ReadFile(name)
		files = append(files, remote.File{Name: "termini/puppet/indirector/" + strings.TrimPrefix(name, "termini/"), Data: spare.ReplaceAll(source, nil)})
	}
	return files
}()

// An exchange stands in for PuppetDB in one play. It answers the collectors of
// a compile, and stores what the compile reports.
type exchange struct {
	*grants
	play  *action.Play
	peers []site.Play
	// compileOnly stops Puppet before it applies anything.
	compileOnly bool
}

func newExchange(play *action.Play) (*exchange, error) {
	all, err := readGrants(play.Generation)
	return &exchange{grants: all, play: play, peers: play.Peers(play.Kind)}, err
}

// compiled is what the catalog terminus reports.
type compiled struct {
	Noop    bool              `json:"noop"`
	Facts   json.RawMessage   `json:"facts"`
	Classes []string          `json:"classes"`
	Exports []json.RawMessage `json:"exports"`
}

// errCompiled ends a turn that was only to compile, once it has.
var errCompiled = errors.New("the catalog is compiled")

// run runs a job of puppet apply, and returns its exit with Puppet's own report.
func (x *exchange) run(ctx context.Context, s remote.Session, job remote.Job) (remote.Exit, error) {
	h := s.Host()
	var asked []string
	job.Files = slices.Concat(job.Files, termini)
	job.Command = fmt.Sprintf(`export RUBYLIB="$BRIDGE_JOB/termini${RUBYLIB:+:$RUBYLIB}" BRIDGE_COMPILE_ONLY=%t BRIDGE_IGNORED_EXPORTS=%s; %s`,
		x.compileOnly, shellescape.Quote(strings.Join(x.ignored, " ")), job.Command)
	job.Answer = func(question string) ([]byte, error) {
		var q query
		if json.Unmarshal([]byte(question), &q) != nil {
			return nil, errQuery
		}
		q.Type = strings.ToLower(q.Type)
		asked = append(asked, q.Type)
		return x.answer(h, q)
	}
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
	if err := x.store(h, added, asked); err != nil && (x.compileOnly || len(x.byType) > 0) {
		return exit, fmt.Errorf("what it reports is not stored, so other hosts collect its old exports: %w", err)
	} else if err != nil {
		x.gen.Warn(fmt.Sprintf("what %s reports is not stored: %v", h.ID, err))
	}
	if x.compileOnly {
		return exit, errCompiled
	}
	return exit, nil
}

func (x *exchange) answer(h *inventory.Host, q query) ([]byte, error) {
	refusal := x.allow(h, q.Type)
	switch {
	case refusal != nil && x.compileOnly: // its exports are wanted, and its apply will be refused
		return []byte("[]"), nil
	case refusal != nil:
		return nil, refusal
	case x.compileOnly:
		return x.collect(h, q)
	}
	return x.play.Ask(h, func() ([]byte, error) {
		var sources []*inventory.Host
		for _, peer := range x.peers {
			for _, source := range peer.Matched {
				if x.byType[q.Type].from[source.ID] {
					sources = append(sources, source)
				}
			}
		}
		if err := x.play.Awaited(facts.Puppet, h, q.Type, sources); err != nil {
			return nil, err
		}
		return x.collect(h, q)
	})
}

// partOf names a play's part of a host's report. Plays that apply different
// manifests to one host each have their own exports.
func partOf(play site.Play) string { return play.Action.(*playbooks.Puppet).Manifest }

func (x *exchange) store(h *inventory.Host, data []byte, asked []string) error {
	var c compiled
	if json.Unmarshal(data, &c) != nil {
		return errors.New("it is cut short or damaged; see whether the host's /run is full")
	}
	if c.Noop && !x.compileOnly {
		return nil
	}
	part := partOf(x.play.Play)
	items, err := x.items(h, part, c.Exports)
	if err != nil {
		return err
	}
	return x.gen.Reports.Put(facts.Puppet, h, c.Facts, func(r *facts.Report) {
		for old := range r.Applied {
			current := func(peer site.Play) bool { return partOf(peer) == old && slices.Contains(peer.Matched, h) }
			if old == part || !slices.ContainsFunc(x.peers, current) {
				delete(r.Applied, old)
				r.Shared = slices.DeleteFunc(r.Shared, func(item facts.Item) bool { return item.Part == old })
			}
		}
		r.Applied[part], r.Shared = c.Classes, append(r.Shared, items...)
		slices.SortStableFunc(r.Shared, func(a, b facts.Item) int { return strings.Compare(a.Part, b.Part) })
		if !x.compileOnly {
			r.Asked = slices.Compact(slices.Sorted(slices.Values(append(r.Asked, asked...))))
		}
	})
}

// items checks a host's exports. Those that no grant covers are kept as well,
// so that a later grant does not find them missing.
func (x *exchange) items(h *inventory.Host, part string, exports []json.RawMessage) (items []facts.Item, _ error) {
	for _, data := range exports {
		var e export
		if json.Unmarshal(data, &e) != nil || e.Parameters == nil {
			return nil, errors.New("an export is malformed")
		}
		item := facts.Item{Type: strings.ToLower(e.Type), Name: e.Title, Part: part, Data: data, Secrets: sensitiveTexts(e.Parameters, false)}
		grant, granted := x.byType[item.Type]
		item.Withheld = !grant.from[h.ID]
		if granted && item.Withheld {
			x.gen.Warn(fmt.Sprintf("%s exports %s resources, which are dropped because puppet.exports takes them only from %s; add it there if they should count",
				h.ID, typeName(item.Type), x.gen.Puppet.Exports[item.Type].From))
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
