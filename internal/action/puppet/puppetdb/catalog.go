package puppetdb

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"bridge/internal/action/puppet/puppetdb/jsonb"
)

// A Catalog is what one compile showed of a host. It must not change once a query has seen it.
type Catalog struct {
	Environment    string
	Time           time.Time
	Facts, Trusted json.RawMessage
	Resources      json.RawMessage // PuppetDB's wire format: [{type, title, tags, exported, file, line, parameters}]
	Secrets        []string        // texts in it that must be masked wherever an answer is shown

	cached atomic.Value // its *columns
}

// A column is a list of values, each after its length. Most have one for each resource.
type column int

// The columns, in their order in a file.
const (
	secretsColumn column = iota
	factsColumn          // one object
	typeColumn
	titleColumn
	exportedColumn
	tagsColumn
	fileColumn
	lineColumn
	parametersColumn
	columnCount
)

type columns struct {
	of   *Catalog
	data [columnCount][]byte
}

func (c *columns) add(to column, value []byte) {
	c.data[to] = append(binary.AppendUvarint(c.data[to], uint64(len(value))), value...)
}

// split appends the values of a column.
func split(values []jsonb.Value, data []byte) []jsonb.Value {
	for len(data) > 0 {
		size, start := binary.Uvarint(data)
		end := start + int(size)
		values, data = append(values, data[start:end:end]), data[end:]
	}
	return values
}

func (c *Catalog) columns() (*columns, error) {
	if cached, _ := c.cached.Load().(*columns); cached != nil && cached.of == c {
		return cached, nil
	}
	out := &columns{of: c}
	for _, secret := range c.Secrets {
		out.add(secretsColumn, []byte(secret))
	}
	var facts map[string]json.RawMessage
	if len(c.Facts) > 0 && json.Unmarshal(c.Facts, &facts) != nil {
		return nil, errors.New("the facts are not a JSON object")
	}
	if err := out.addFacts(facts, c.Trusted); err != nil {
		return nil, fmt.Errorf("the facts cannot be stored: %w", err)
	}
	if err := out.addResources(c.Resources); err != nil {
		return nil, fmt.Errorf("the resources cannot be stored: %w", err)
	}
	c.cached.Store(out)
	return out, nil
}

// addFacts does as Puppet's terminus does: it adds trusted as a fact, and takes out the list of packages.
func (c *columns) addFacts(reported map[string]json.RawMessage, trusted json.RawMessage) error {
	given := map[string]json.RawMessage{}
	maps.Copy(given, reported)
	delete(given, "_puppet_inventory_1")
	if delete(given, "trusted"); len(trusted) > 0 {
		given["trusted"] = trusted
	}
	facts, err := jsonb.From(given)
	c.add(factsColumn, facts)
	return err
}

type resource struct {
	Type, Title string
	Tags        []string
	Exported    bool
	File        *string
	Line        *int
	Parameters  json.RawMessage
}

func (c *columns) addResources(wire json.RawMessage) error {
	if len(wire) == 0 {
		return nil
	}
	var resources []resource
	if err := json.Unmarshal(wire, &resources); err != nil {
		return err
	}
	slices.SortStableFunc(resources, func(a, b resource) int { return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Title, b.Title)) })
	for _, r := range resources {
		parameters, err := jsonb.From(r.Parameters)
		if err != nil {
			return fmt.Errorf("a %s: %w", r.Type, err)
		}
		if parameters.Type() != jsonb.Object {
			parameters = jsonb.Value("{}")
		}
		var file, line jsonb.Value
		if r.File != nil {
			file = jsonb.Quote(*r.File)
		}
		if r.Line != nil {
			line = strconv.AppendInt(nil, int64(*r.Line), 10)
		}
		c.add(typeColumn, jsonb.Quote(r.Type))
		c.add(titleColumn, jsonb.Quote(r.Title))
		c.add(exportedColumn, strconv.AppendBool(nil, r.Exported))
		c.add(tagsColumn, tagSet(r.Tags))
		c.add(fileColumn, file)
		c.add(lineColumn, line)
		c.add(parametersColumn, parameters)
	}
	return nil
}

func tagSet(tags []string) jsonb.Value {
	var members []jsonb.Member
	for _, tag := range tags {
		members = append(members, jsonb.Member{Value: jsonb.Quote(tag)})
	}
	return jsonb.Join(nil, jsonb.Array, orderAsSet(members))
}
