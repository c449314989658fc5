package puppetdb

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"bridge/internal/action/puppet/puppetdb/jsonb"
)

type row struct {
	columns, order []jsonb.Value // order has the values of order by, and then those of group by
	node, serial   int
	count          int
	secrets        []string
}

// A table gathers the rows of a selection.
type table struct {
	*selection
	wantSecrets bool

	rows    []*row
	byGroup map[string]*row
	size    int
	serial  int
	last    *row // if the page is full, the row that another must come before

	secrets   map[string]bool // of all the rows that went into groups
	secretsOf *string         // the first of those that were last added
	key       []byte
	candidate row
}

func newTable(s *selection, wantSecrets bool) *table {
	return &table{selection: s, wantSecrets: wantSecrets, byGroup: map[string]*row{}, secrets: map[string]bool{}}
}

func (t *table) add(c *cursor, node int) {
	if t.last != nil && t.isPastPage(c, node) {
		return
	}
	var secrets []string
	if t.wantSecrets {
		secrets = c.secretTexts()
	}
	if !t.grouped {
		t.addRow(c, node).secrets = secrets
		if wanted := t.offset + t.limit; len(t.rows) > 2*wanted+100 {
			t.trim()
		}
		return
	}
	t.key = t.key[:0]
	for i := range t.groups {
		t.key = t.groups[i].value(c).AppendKey(t.key)
	}
	r := t.byGroup[string(t.key)]
	if r == nil {
		r = t.addRow(c, node)
		t.byGroup[string(t.key)] = r
	}
	if t.count != nil && len(t.count.value(c)) > 0 {
		r.count++
	}
	if len(secrets) > 0 && t.secretsOf != &secrets[0] {
		t.secretsOf = &secrets[0]
		for _, secret := range secrets {
			t.secrets[secret] = true
		}
	}
}

// isPastPage saves copying a row that the next trim would drop.
func (t *table) isPastPage(c *cursor, node int) bool {
	t.candidate = row{order: t.candidate.order[:0], node: node, serial: t.serial + 1}
	for i := range t.order {
		t.candidate.order = append(t.candidate.order, t.order[i].value(c))
	}
	return t.compare(&t.candidate, t.last) > 0
}

func (t *table) addRow(c *cursor, node int) *row {
	values := make([]jsonb.Value, 0, len(t.columns)+len(t.order)+len(t.groups))
	for i := range t.columns {
		values = append(values, bytes.Clone(t.columns[i].value(c)))
	}
	for i := range t.order {
		values = append(values, bytes.Clone(t.order[i].value(c)))
	}
	for i := range t.groups {
		values = append(values, bytes.Clone(t.groups[i].value(c)))
	}
	t.serial++
	r := &row{columns: values[:len(t.columns)], order: values[len(t.columns):], node: node, serial: t.serial}
	t.keep(r)
	return r
}

func (t *table) keep(r *row) {
	t.rows = append(t.rows, r)
	for _, v := range r.columns {
		t.size += len(v)
	}
}

func (t *table) merge(other *table) {
	maps.Copy(t.secrets, other.secrets)
	if !t.grouped {
		for _, r := range other.rows {
			t.keep(r)
		}
		return
	}
	for key, r := range other.byGroup {
		known := t.byGroup[key]
		switch {
		case known == nil:
			t.byGroup[key] = r
			t.keep(r)
		case r.node < known.node: // the first host decides between 1 and 1.0
			r.count += known.count
			*known = *r
		default:
			known.count += r.count
		}
	}
}

func (t *table) overfull() bool {
	if tooLarge(len(t.rows), t.size) && !t.grouped && t.limit != unlimited {
		t.trim()
	}
	return tooLarge(len(t.rows), t.size)
}

// trim sorts the rows, and drops those that are past the limit.
func (t *table) trim() {
	slices.SortFunc(t.rows, t.compare)
	rows := t.rows[:min(len(t.rows), t.offset+t.limit)]
	t.rows, t.size = nil, 0
	for _, r := range rows {
		t.keep(r)
	}
	if len(rows) > 0 && len(rows) == t.offset+t.limit {
		t.last = rows[len(rows)-1]
	}
}

func (t *table) page() []*row {
	if len(t.rows) == 0 && t.count != nil && t.groups == nil {
		t.keep(&row{})
	}
	t.trim()
	return t.rows[min(t.offset, len(t.rows)):]
}

func (s *selection) compare(a, b *row) int {
	for i := range a.order {
		compare := jsonb.Compare
		if i < len(s.order) && s.order[i].kind == pathKind {
			compare = comparePaths
		}
		order := compare(a.order[i], b.order[i])
		if i < len(s.order) && s.order[i].descending {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return cmp.Or(a.node-b.node, a.serial-b.serial)
}

// comparePaths compares as arrays of text, which is what paths are to PostgreSQL.
func comparePaths(a, b jsonb.Value) int {
	return slices.CompareFunc(a.Members(), b.Members(), func(m, n jsonb.Member) int { return bytes.Compare(m.Value.Text(), n.Value.Text()) })
}
