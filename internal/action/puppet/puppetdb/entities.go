package puppetdb

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"bridge/internal/action/puppet/puppetdb/jsonb"
	"bridge/internal/text/suggest"
)

// A kind is the type of a field in PuppetDB's schema, which decides what its operators do.
type kind int

const (
	textKind kind = iota
	timeKind
	numberKind
	booleanKind
	tagsKind
	pathKind
	valueKind    // a fact's value
	documentKind // JSON that a dotted path leads into
	unknownKind  // is in whole rows, but cannot be asked for by name
)

type field struct {
	name string
	kind kind
	get  func(*cursor) jsonb.Value
	path []step // that follows the name of a document
}

type entity struct {
	name   string
	rows   func(*cursor, func())
	fields []field // in the order of a whole row
}

func stored(c column) func(*cursor) jsonb.Value {
	return func(at *cursor) jsonb.Value { return at.at(c, at.resource) }
}

func ifCompiled(get func(*cursor) jsonb.Value) func(*cursor) jsonb.Value {
	return func(c *cursor) jsonb.Value {
		if c.standIn {
			return nil
		}
		return get(c)
	}
}

func null(*cursor) jsonb.Value { return nil }

func ofReport(name string) field { return field{name: name, kind: unknownKind, get: null} }

var (
	trustedKey = jsonb.Quote("trusted")

	certname    = field{name: "certname", get: func(c *cursor) jsonb.Value { return c.certname }}
	environment = field{name: "environment", get: func(c *cursor) jsonb.Value { return c.environment }}
	compileTime = field{name: "timestamp", kind: timeKind, get: func(c *cursor) jsonb.Value { return c.timestamp }}
	factName    = field{name: "name", get: func(c *cursor) jsonb.Value { return c.name }}
	factValue   = field{name: "value", kind: valueKind, get: func(c *cursor) jsonb.Value { return c.value }}
)

var entities = map[string]*entity{
	"nodes": {"nodes", (*cursor).eachNode, []field{
		{name: "deactivated", kind: timeKind, get: null},
		ofReport("latest_report_hash"),
		{name: "facts_environment", get: environment.get},
		ofReport("cached_catalog_status"),
		ofReport("report_environment"),
		ofReport("latest_report_corrective_change"),
		{name: "catalog_environment", get: ifCompiled(environment.get)},
		{name: "facts_timestamp", kind: timeKind, get: compileTime.get},
		ofReport("latest_report_noop"),
		{name: "expired", kind: timeKind, get: null},
		ofReport("latest_report_noop_pending"),
		ofReport("report_timestamp"),
		certname,
		{name: "catalog_timestamp", kind: timeKind, get: ifCompiled(compileTime.get)},
		ofReport("latest_report_job_id"),
		ofReport("latest_report_status"),
	}},
	"inventory": {"inventory", (*cursor).eachInventory, []field{
		certname, compileTime, environment,
		{name: "facts", kind: documentKind, get: (*cursor).facts},
		{name: "trusted", kind: documentKind, get: func(c *cursor) jsonb.Value { return c.facts().Get(trustedKey) }},
	}},
	"facts": {"facts", (*cursor).eachFact, []field{certname, environment, factName, factValue}},
	"fact_contents": {"fact_contents", (*cursor).eachFactContent, []field{
		certname, environment,
		{name: "path", kind: pathKind, get: func(c *cursor) jsonb.Value { return c.path }},
		factName, factValue,
	}},
	"resources": {"resources", (*cursor).eachResource, []field{
		{name: "tags", kind: tagsKind, get: stored(tagsColumn)},
		{name: "file", get: stored(fileColumn)},
		{name: "type", get: stored(typeColumn)},
		{name: "title", get: stored(titleColumn)},
		{name: "line", kind: numberKind, get: stored(lineColumn)},
		{name: "resource", kind: unknownKind, get: resourceHash},
		environment, certname,
		{name: "parameters", kind: documentKind, get: stored(parametersColumn)},
		{name: "exported", kind: booleanKind, get: stored(exportedColumn)},
	}},
}

// resourceHash is PuppetDB's, unless a parameter has a number or a control character that Java spells in another way.
func resourceHash(c *cursor) jsonb.Value {
	parameters := c.at(parametersColumn, c.resource).Reordered(orderAsSortedMap)
	identity := fmt.Appendf(nil, "[%s,%s,%s]", c.at(typeColumn, c.resource), c.at(titleColumn, c.resource), parameters)
	return fmt.Appendf(nil, `"%x"`, sha1.Sum(identity))
}

func findEntity(name any) (*entity, error) {
	if text, ok := name.(string); ok && entities[text] != nil {
		return entities[text], nil
	}
	return nil, fmt.Errorf("bridge cannot query the entity %s; it has %s", show(name), strings.Join(slices.Sorted(maps.Keys(entities)), ", "))
}

// A step is a key of a dotted path, and perhaps an index after it.
type step struct {
	key   jsonb.Value
	index int // or -1
}

var (
	pathPart    = regexp.MustCompile(`(?s)^\.(?:"(.*?[^\\])"|([^.]+))(\.|$)`)
	indexedPart = regexp.MustCompile(`(?s)^(.+)\[(\d+)\]$`)
)

// field finds a field by its name, which may be a dotted path.
func (e *entity) field(name any) (field, error) {
	text, ok := name.(string)
	if !ok {
		return field{}, fmt.Errorf("bridge does not support %s as a field of %s here", show(name), e.name)
	}
	if text == "tag" && e.name == "resources" {
		return field{}, errors.New(`tag can only be compared with one string, by = or ~; join several with or, and ask for "tags" to get them`)
	}
	top, _, dotted := strings.Cut(text, ".")
	var names []string
	for _, f := range e.fields {
		switch {
		case f.name == top && f.kind == unknownKind:
			return f, fmt.Errorf("bridge does not keep the field %q of %s; leave it out of the query", top, e.name)
		case f.name == top && (!dotted || f.kind == documentKind):
			var err error
			f.name = text
			f.path, err = parsePath(text, text[len(top):])
			return f, err
		case f.kind != unknownKind:
			names = append(names, f.name)
		}
	}
	slices.Sort(names)
	return field{}, fmt.Errorf("%s has no field %s; %s", e.name, show(name), suggest.Or(text, names, "it has "+strings.Join(names, ", ")))
}

func parsePath(name, rest string) (path []step, _ error) {
	for rest != "" {
		part := pathPart.FindStringSubmatch(rest)
		switch {
		case strings.HasPrefix(rest, ".match("):
			return nil, fmt.Errorf("bridge does not support match() in %s; query fact_contents with path ~> instead", show(name))
		case part == nil || strings.HasPrefix(rest, `.""`):
			return nil, fmt.Errorf("the field %s has an empty key", show(name))
		}
		key, index := part[1]+part[2], int64(-1)
		if indexed := indexedPart.FindStringSubmatch(key); indexed != nil {
			var err error
			if index, err = strconv.ParseInt(indexed[2], 10, 32); err != nil {
				return nil, fmt.Errorf("the index in %s is too large", show(name))
			}
			key = indexed[1]
		}
		path, rest = append(path, step{jsonb.Quote(key), int(index)}), rest[len(part[0])-len(part[3]):]
	}
	return path, nil
}

func (f field) indexed() bool {
	return slices.ContainsFunc(f.path, func(s step) bool { return s.index >= 0 })
}

// value returns the field's value in a row, at the end of its path.
func (f *field) value(c *cursor) jsonb.Value { return follow(f.get(c), f.path) }

func follow(v jsonb.Value, path []step) jsonb.Value {
	for _, s := range path {
		if v = v.Get(s.key); s.index >= 0 {
			v = v.Item(s.index)
		}
	}
	return v
}
