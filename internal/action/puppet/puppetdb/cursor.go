package puppetdb

import (
	"cmp"
	"crypto/cipher"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"bridge/internal/action/puppet/puppetdb/jsonb"
)

// A Node is a host that a query can see. Each of its plays with another manifest has
// its own catalog. The resources are their union, and the newest gives the facts.
type Node struct {
	Certname string
	Files    []string   // from Write
	Fresh    []*Catalog // held in memory, in a dry run

	// These stand in for a host that has no catalog. Facts may be nil, and may be called from any goroutine.
	Facts       func() (map[string]json.RawMessage, error)
	Environment string
	Time        time.Time

	HidesExport func(resourceType string) bool // leaves out the exported resources of a type. It may be nil
}

// A source is one catalog of the host that a cursor is at.
type source struct {
	stored  *storedCatalog
	fresh   *columns
	standIn bool
	time    time.Time

	environment, timestamp jsonb.Value
}

// A cursor is at one row. It reads a column when it is first asked for it, into
// buffers that it uses again for the next catalog, so whoever keeps a value must copy it.
type cursor struct {
	key  cipher.AEAD
	sets map[*selection]*set // the answers of subqueries
	err  error               // the first failure to read

	node     *Node
	certname jsonb.Value
	sources  []source // the newest first
	*source

	loaded  [columnCount]bool
	buffers [columnCount][]byte
	values  [columnCount][]jsonb.Value
	secrets []string

	resource          int
	name, value, path jsonb.Value // of a fact
	scratch           []byte
}

// visit calls row at each row that a node has of an entity.
func (c *cursor) visit(n *Node, e *entity, row func()) error {
	c.node, c.certname, c.sources, c.err = n, jsonb.Quote(n.Certname), c.sources[:0], nil
	defer func() {
		for _, s := range c.sources {
			if s.stored != nil {
				s.stored.Close()
			}
		}
	}()
	if err := c.open(); err != nil {
		return err
	}
	slices.SortStableFunc(c.sources, func(a, b source) int { return b.time.Compare(a.time) })
	c.use(0)
	e.rows(c, row)
	return c.err
}

func (c *cursor) open() error {
	add := func(s source, environment string, at time.Time) {
		if s.time = at; !at.IsZero() {
			s.timestamp = timestamp(at)
		}
		if environment != "" {
			s.environment = jsonb.Quote(environment)
		}
		c.sources = append(c.sources, s)
	}
	for _, catalog := range c.node.Fresh {
		columns, err := catalog.columns()
		if err != nil {
			return err
		}
		add(source{fresh: columns}, catalog.Environment, catalog.Time)
	}
	for _, file := range c.node.Files {
		stored, err := openCatalog(file, c.key)
		if err != nil {
			return err
		}
		add(source{stored: stored}, stored.Environment, stored.Time)
	}
	if len(c.sources) == 0 {
		add(source{standIn: true}, c.node.Environment, c.node.Time)
	}
	return nil
}

func timestamp(t time.Time) jsonb.Value {
	return t.UTC().AppendFormat(nil, `"2006-01-02T15:04:05.000Z"`)
}

func (c *cursor) use(source int) {
	c.source, c.loaded = &c.sources[source], [columnCount]bool{}
}

func (c *cursor) column(which column) []jsonb.Value {
	if !c.loaded[which] {
		data, err := c.read(which)
		c.err = cmp.Or(c.err, err)
		c.loaded[which], c.values[which] = true, split(c.values[which][:0], data)
	}
	return c.values[which]
}

func (c *cursor) read(which column) (_ []byte, err error) {
	switch {
	case c.stored != nil:
		c.buffers[which], err = c.stored.read(which, c.buffers[which])
		return c.buffers[which], err
	case c.fresh != nil:
		return c.fresh.data[which], nil
	case which != factsColumn || c.node.Facts == nil:
		return nil, nil
	}
	reported, err := c.node.Facts()
	if err != nil || len(reported) == 0 {
		return nil, err
	}
	var standIn columns
	err = standIn.addFacts(reported, reported["trusted"])
	return standIn.data[factsColumn], err
}

// at returns a value of a column, or NULL if the column could not be read.
func (c *cursor) at(which column, index int) jsonb.Value {
	if values := c.column(which); index < len(values) {
		return values[index]
	}
	return nil
}

func (c *cursor) facts() jsonb.Value { return c.at(factsColumn, 0) }

// secretTexts returns a copy of the catalog's secrets, which its rows share.
func (c *cursor) secretTexts() []string {
	if !c.loaded[secretsColumn] {
		c.secrets = nil
		for _, secret := range c.column(secretsColumn) {
			c.secrets = append(c.secrets, string(secret))
		}
	}
	return c.secrets
}

func (c *cursor) eachNode(row func()) { row() }

func (c *cursor) eachInventory(row func()) {
	if !c.standIn || c.facts() != nil {
		row()
	}
}

func (c *cursor) eachFact(row func()) {
	for c.name, c.value = range c.facts().All() {
		row()
	}
}

func (c *cursor) eachFactContent(row func()) {
	c.eachFact(func() { c.eachLeaf(append(append(c.path[:0], '['), c.name...), c.value, row) })
}

// eachLeaf takes a path that lacks its closing bracket.
func (c *cursor) eachLeaf(path []byte, v jsonb.Value, row func()) {
	if v.Type() != jsonb.Array && v.Type() != jsonb.Object {
		path = append(path, ']')
		c.path, c.value = path, v
		row()
		return
	}
	index := int64(0)
	for key, item := range v.All() {
		longer := append(append(path, ','), key...)
		if key == nil {
			longer = strconv.AppendInt(longer, index, 10)
		}
		c.eachLeaf(longer, item, row)
		index++
	}
}

// eachResource takes a resource that several catalogs have from the newest.
func (c *cursor) eachResource(row func()) {
	seen := map[string]bool{}
	for i := range c.sources {
		c.use(i)
		for c.resource = range c.column(typeColumn) {
			if c.hidden() {
				continue
			}
			if len(c.sources) > 1 {
				name := string(c.at(typeColumn, c.resource)) + string(c.at(titleColumn, c.resource))
				if seen[name] {
					continue
				}
				seen[name] = true
			}
			row()
		}
	}
}

func (c *cursor) hidden() bool {
	return c.node.HidesExport != nil && string(c.at(exportedColumn, c.resource)) == "true" &&
		c.node.HidesExport(string(c.at(typeColumn, c.resource).Text()))
}
