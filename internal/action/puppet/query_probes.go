package puppet

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"bridge/internal/action/puppet/puppetdb"
	"bridge/internal/action/puppet/puppetdb/jsonb"
)

// A parsedQuery is the argument of a puppetdb_query, with probes that show whether a compile has changed its
// answer.
type parsedQuery struct {
	*puppetdb.Query
	// probes are run on one host at a time. While they give each host the same rows, the answer stands.
	probes []*puppetdb.Query
	// certname is set if only the host of that name matters.
	certname string
}

func parsePuppetDB(text string) (*parsedQuery, error) {
	q, err := puppetdb.Parse(text)
	if err != nil {
		return nil, err
	}
	var ast []any
	decoder := json.NewDecoder(strings.NewReader(q.String()))
	decoder.UseNumber()
	if decoder.Decode(&ast) == nil {
		ast = unpaged(ast)
		text, _ := json.Marshal(ast)
		if probe, err := puppetdb.Parse(string(text)); err == nil && staysOnOneHost(ast) {
			return &parsedQuery{q, []*puppetdb.Query{probe}, onlyCertname(ast[len(ast)-1])}, nil
		}
	}
	parsed, everything := &parsedQuery{Query: q}, []string{"nodes {}", "inventory {}"}
	if q.ReadsResources() {
		everything = append(everything, "resources[type, title, tags, exported, file, line, parameters, environment] {}")
	}
	for _, text := range everything {
		probe, err := puppetdb.Parse(text)
		if err != nil {
			return nil, err
		}
		parsed.probes = append(parsed.probes, probe)
	}
	return parsed, nil
}

// clause splits a node of an AST. It returns "" for anything else.
func clause(node any) (operator string, args []any) {
	if list, _ := node.([]any); len(list) > 0 {
		operator, _ = list[0].(string)
		return operator, list[1:]
	}
	return "", nil
}

func asList(node any) []any {
	if list, ok := node.([]any); ok {
		return list
	}
	return []any{node}
}

// unpaged returns ["from", ENTITY, ...] without its paging, and with what it orders or groups by among its fields.
func unpaged(ast []any) []any {
	var keys []any
	ast = slices.DeleteFunc(ast, func(node any) bool {
		operator, args := clause(node)
		if operator == "order_by" {
			for _, key := range asList(args[0]) {
				keys = append(keys, asList(key)[0])
			}
		}
		return operator == "order_by" || operator == "limit" || operator == "offset"
	})
	if operator, args := clause(ast[len(ast)-1]); operator == "extract" {
		if last, groups := clause(args[len(args)-1]); last == "group_by" {
			keys = append(keys, groups...)
		}
		for _, key := range keys {
			if !slices.Contains(asList(args[0]), key) {
				args[0] = append(asList(args[0]), key)
			}
		}
	}
	return ast
}

// staysOnOneHost reports whether no host's rows depend on another's, which is
// so if each subquery is joined by certname and is not cut short.
func staysOnOneHost(node any) bool {
	switch operator, args := clause(node); {
	case operator == "limit", operator == "offset":
		return false
	case operator == "in" && len(args) == 2:
		kind, source := clause(args[1])
		if kind == "array" {
			return true
		}
		if kind == "from" && len(source) > 1 {
			kind, source = clause(source[1])
		}
		if kind != "extract" || len(source) == 0 || !startsWithCertname(args[0]) || !startsWithCertname(source[0]) {
			return false
		}
	}
	list, _ := node.([]any)
	return !slices.ContainsFunc(list, func(item any) bool { return !staysOnOneHost(item) })
}

func startsWithCertname(fields any) bool { return slices.Index(asList(fields), any("certname")) == 0 }

// onlyCertname returns the certname that a projection or a condition insists on, if any.
func onlyCertname(node any) (certname string) {
	switch operator, args := clause(node); {
	case operator == "extract" && len(args) > 1:
		return onlyCertname(args[1])
	case operator == "=" && len(args) == 2 && args[0] == "certname":
		certname, _ = args[1].(string)
	case operator == "and":
		for _, condition := range args {
			if certname = onlyCertname(condition); certname != "" {
				break
			}
		}
	}
	return certname
}

// Gauges are the built-in facts that differ from one run to the next.
var (
	gauges = []string{
		"uptime", "uptime_seconds", "uptime_hours", "uptime_days", "system_uptime", "load_averages", "memoryfree", "memoryfree_mb", "swapfree", "swapfree_mb",
		"_timestamp", "clientnoop", // which is true when a host is gathered
	}
	usage        = []string{"available", "available_bytes", "capacity", "used", "used_bytes"}
	gaugesWithin = map[string][]string{"memory": usage, "mountpoints": usage, "processors": {"speed"}}
)

// steadySum returns the digest of an answer without its timestamps and gauges. With them,
// a host that is in its own answer would be applied twice in every run, and never be left out.
func steadySum(rows []byte) string {
	sum := sha256.New()
	for _, row := range jsonb.Value(rows).All() {
		for key, value := range row.All() {
			switch field := strings.Split(string(key.Text()), "."); {
			case strings.HasSuffix(field[0], "timestamp"):
			case field[0] == "facts":
				writeSteady(sum, key, field[1:], value)
			case field[0] == "value":
				writeSteady(sum, key, factPath(row), value)
			default:
				fmt.Fprintf(sum, "%s:%s,", key, value)
			}
		}
		fmt.Fprintln(sum)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// factPath returns where the value of a row of facts or fact_contents lies, if the row says so.
func factPath(row jsonb.Value) (path []string) {
	for _, step := range row.Get(jsonb.Quote("path")).All() {
		path = append(path, string(step.Text()))
	}
	if path == nil {
		path = []string{string(row.Get(jsonb.Quote("name")).Text())}
	}
	return path
}

func writeSteady(sum io.Writer, key jsonb.Value, path []string, value jsonb.Value) {
	switch {
	case len(path) > 0 && (slices.Contains(gauges, path[0]) || slices.Contains(gaugesWithin[path[0]], path[len(path)-1])):
	case value.Type() == jsonb.Object && (len(path) == 0 || gaugesWithin[path[0]] != nil):
		fmt.Fprintf(sum, "%s:{", key)
		for name, item := range value.All() {
			writeSteady(sum, name, append(slices.Clip(path), string(name.Text())), item)
		}
		fmt.Fprint(sum, "}")
	default:
		fmt.Fprintf(sum, "%s:%s,", key, value)
	}
}
