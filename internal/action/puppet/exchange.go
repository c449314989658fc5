package puppet

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"bridge/internal/action"
	"bridge/internal/action/puppet/compiler"
	"bridge/internal/record/facts"
	"bridge/internal/site"
	"bridge/inventory"
)

// An exchange takes the place of PuppetDB in one play. It answers the collectors and queries
// of a compile, and stores the facts, classes, exports and catalog that the compile reports.
type exchange struct {
	*database
	play          *action.BoundPlay
	peers         []site.MatchedPlay  // this play, and the other configured Puppet plays
	expectedParts map[string][]string // by host ID
	compileOnly   bool                // no catalog is applied
	hurried       bool                // a query may be answered from slightly older reports
	queriers      sync.Map            // the IDs of the hosts that have made a query
}

func newExchange(play *action.BoundPlay) (*exchange, error) {
	db, err := databaseOf(play.Generation)
	return &exchange{database: db, play: play, peers: play.Peers(play.Kind), expectedParts: expectedParts(play.Generation)}, err
}

// compiled is what a compile shows of a host.
type compiled struct {
	noop      bool
	facts     json.RawMessage
	classes   []string
	exports   []json.RawMessage
	collected []string        // types
	reply     *compiler.Reply // nil if the host compiled
}

// answerer returns a function that answers a host's collectors and queries, and adds each of their kinds to collected.
func (x *exchange) answerer(h *inventory.Host, collected *[]string) func(string) ([]byte, error) {
	return func(question string) ([]byte, error) {
		q, err := parseQuery(question)
		if err != nil {
			return nil, err
		}
		*collected = append(*collected, q.kind())
		return stamped(x.answer(h, q))
	}
}

func stamped(found action.Answer, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return found.Stamped()
}

// stamper returns a function that gives the stamp of what a host's question would get now.
func (x *exchange) stamper(h *inventory.Host) func(string) (string, error) {
	return func(question string) (string, error) {
		q, err := parseQuery(question)
		if err != nil {
			return "", err
		}
		found, err := x.answer(h, q)
		return found.Stamp, err
	}
}

// preview answers a collector or a query of a catalog that no host will get.
func (x *exchange) preview(h *inventory.Host, question string) ([]byte, error) {
	q, err := parseQuery(question)
	if err != nil {
		return nil, err
	}
	if q.Type == "" {
		return stamped(x.runQuery(h, q.Text, false))
	}
	return stamped(x.collect(h, q))
}

// answer returns what one of a host's collectors or queries finds.
func (x *exchange) answer(h *inventory.Host, q query) (action.Answer, error) {
	if q.Type == "" {
		return x.answerQuery(h, q)
	}
	refusal := x.checkCollector(h, q.Type)
	switch {
	case refusal != nil && x.compileOnly: // gathering must not fail, since others need its exports; its own apply is refused later
		return withoutOwn(action.Shares{}, h), nil
	case refusal != nil:
		return action.Answer{}, refusal
	case x.compileOnly:
		return x.collect(h, q)
	}
	return x.play.Ask(h, func() (action.Answer, error) {
		if err := x.awaitSources(h, q.Type); err != nil {
			return action.Answer{}, err
		}
		return x.collect(h, q)
	})
}

// store keeps what a host's compile reported. A run that is dry as a whole keeps it
// in memory, for its own collectors. One host's dry run in a real run is not kept.
func (x *exchange) store(n *node, c compiled) error {
	if c.noop && !x.compileOnly && !x.gen.Reports.DryRun {
		return nil
	}
	h, part := n.host, partOf(x.play.MatchedPlay)
	items, err := x.items(h, part, c.exports)
	if err != nil {
		return err
	}
	err = x.gen.Reports.Put(facts.Puppet, h, c.facts, func(r *facts.Report) {
		// This play's part is replaced, and those that no play applies any more are dropped.
		for old := range r.Applied {
			if old == part || !slices.Contains(x.expectedParts[h.ID], old) {
				delete(r.Applied, old)
				r.Shared = slices.DeleteFunc(r.Shared, func(item facts.Item) bool { return item.Part == old })
			}
		}
		r.Environment = n.ownEnvironment
		r.Applied[part], r.Shared = c.classes, append(r.Shared, items...)
		slices.SortStableFunc(r.Shared, func(a, b facts.Item) int { return strings.Compare(a.Part, b.Part) })
		if !x.compileOnly {
			r.Asked = slices.Compact(slices.Sorted(slices.Values(append(r.Asked, c.collected...))))
		}
	})
	if err != nil {
		return err
	}
	return x.keep(n, part, c, x.expectedParts[h.ID])
}

// items checks a host's exports and returns them as they are stored. Those that a
// grant drops are kept as well, so that they are there when it is widened.
func (x *exchange) items(h *inventory.Host, part string, exports []json.RawMessage) ([]facts.Item, error) {
	var items []facts.Item
	for _, data := range exports {
		var e export
		if json.Unmarshal(data, &e) != nil || e.Parameters == nil {
			return nil, errors.New("an export is malformed")
		}
		item := facts.Item{Type: strings.ToLower(e.Type), Name: e.Title, Part: part, Data: data, Secrets: sensitiveTexts(e.Parameters, false)}
		if item.Withheld = !x.takesFrom(item.Type, h.ID); item.Withheld {
			x.warnDropped(h.ID, item.Type)
		}
		items = append(items, item)
	}
	return items, nil
}

// sensitiveTexts returns the texts that the compiler has marked as Sensitive.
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
