package puppetdb

import (
	"cmp"
	"crypto/cipher"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"bridge/internal/action/puppet/puppetdb/jsonb"
)

const (
	maxRows       = 250_000
	maxAnswerSize = 100 << 20
	maxReaders    = 4 // each may hold groups, or a page, up to the limits
)

var errTooLarge = fmt.Errorf("the answer has more than %d rows or %d MB; narrow the query, or ask for fewer fields", maxRows, maxAnswerSize>>20)

func tooLarge(rows, size int) bool { return rows > maxRows || size > maxAnswerSize }

// Run returns the answer as PuppetDB's JSON, and the Secrets of the catalogs that it draws on. The same
// data gives the same bytes: where the query leaves the order open, it is by certname, or by group.
func (q *Query) Run(nodes []Node, key cipher.AEAD) (answer []byte, secrets []string, err error) {
	nodes = slices.SortedStableFunc(slices.Values(nodes), func(a, b Node) int { return cmp.Compare(a.Certname, b.Certname) })
	sets := map[*selection]*set{}
	for _, s := range q.subqueries {
		found, err := s.scan(nodes, cursor{key: key, sets: sets}, false)
		if err != nil {
			return nil, nil, err
		}
		sets[s] = newSet(found.page())
	}
	found, err := q.top.scan(nodes, cursor{key: key, sets: sets}, len(q.top.columns) > 0)
	if err != nil {
		return nil, nil, err
	}
	rows := found.page()
	for _, r := range rows {
		for _, secret := range r.secrets {
			found.secrets[secret] = true
		}
	}
	if answer = q.top.render(rows, found.size); len(answer) > maxAnswerSize {
		return nil, nil, errTooLarge
	}
	return answer, slices.Sorted(maps.Keys(found.secrets)), nil
}

// scan reads the nodes in parallel, each reader with a copy of a cursor.
func (s *selection) scan(nodes []Node, blank cursor, wantSecrets bool) (*table, error) {
	var next, rows, size atomic.Int64 // the last two are of all readers
	var readers sync.WaitGroup
	tables, failures := make([]*table, min(runtime.GOMAXPROCS(0), maxReaders)), make([]error, len(nodes))
	for i := range tables {
		t, c := newTable(s, wantSecrets), blank
		tables[i] = t
		readers.Go(func() {
			for n := int(next.Add(1) - 1); n < len(nodes); n = int(next.Add(1) - 1) {
				rowsBefore, sizeBefore := len(t.rows), t.size
				err := c.visit(&nodes[n], s.entity, func() {
					if s.where == nil || s.where(&c) == yes {
						t.add(&c, n)
					}
				})
				if err != nil {
					failures[n] = fmt.Errorf("the query cannot read what is stored about %s: %w", nodes[n].Certname, err)
				}
				tooMany := tooLarge(int(rows.Add(int64(len(t.rows)-rowsBefore))), int(size.Add(int64(t.size-sizeBefore))))
				if err != nil || t.overfull() || tooMany && !s.grouped && s.limit == unlimited {
					next.Store(int64(len(nodes)))
				}
			}
		})
	}
	readers.Wait()
	if err := cmp.Or(failures...); err != nil {
		return nil, err
	}
	all := newTable(s, wantSecrets)
	for _, t := range tables {
		if all.merge(t); all.overfull() {
			return nil, errTooLarge
		}
	}
	return all, nil
}

// resultKey is the key of a field in a row, which PuppetDB's driver writes in lower case.
func resultKey(name string) jsonb.Value { return jsonb.Quote(strings.ToLower(name)) }

func (s *selection) render(rows []*row, size int) []byte {
	var members []jsonb.Member
	sources := map[string]int{} // the column of each key
	if s.count != nil {
		members = append(members, jsonb.Member{Key: resultKey("count")})
	}
	for i, f := range s.columns {
		members, sources[string(resultKey(f.name))] = append(members, jsonb.Member{Key: resultKey(f.name)}), i
	}
	orderAsMap(members)
	out := append(make([]byte, 0, size+len(rows)*len(jsonb.Join(nil, jsonb.Object, members))), '[')
	for n, r := range rows {
		for i, m := range members {
			switch column, ok := sources[string(m.Key)]; {
			case !ok:
				members[i].Value = strconv.AppendInt(nil, int64(r.count), 10)
			case s.columns[column].kind == valueKind:
				members[i].Value = r.columns[column].Reordered(orderAsMap)
			default:
				members[i].Value = r.columns[column]
			}
		}
		if n > 0 {
			out = append(out, ',')
		}
		out = jsonb.Join(out, jsonb.Object, members)
	}
	return append(out, ']')
}
