// Package queries makes up hosts and queries from a seed, and compares bridge's answers with PuppetDB's.
package queries

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"bridge/internal/action/puppet/puppetdb"
)

// A Generator draws on few names and values, so that its queries often match its hosts.
type Generator struct{ random *rand.Rand }

// New returns a generator that does the same for the same seed.
func New(seed uint64) *Generator { return &Generator{rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](g *Generator, items ...T) T { return items[g.random.IntN(len(items))] }

func (g *Generator) oneIn(n int) bool { return g.random.IntN(n) == 0 }

var (
	certnames    = []any{"web1.example.org", "web10.example.org", "web2.example.org", "web-3.example.org", "db1.example.org", "lb"}
	environments = []any{"production", "staging"}
	keys         = []any{"a", "b", "port", "Port", "os_name", "x-y", "0", "1", "a.b", "é", "list", "/var/z"}
	types        = []any{"Class", "File", "Profile::Site", "Sshkey"}
	titles       = []any{"Web", "web", "Profile::Web", "/etc/motd", `it's "a" \ b`, "80", "Éa b", "web1.example.org"}
	tags         = []any{"class", "web", "profile::web", "public", "a-b", "node", "default", "é1", "x.y", "80"}
	files        = []any{"/code/site.pp", "/code/web.pp"}
	texts        = []any{"web", "Web", "", "80", "true", "a b", "two\nlines", "é", "<a&b>", "web1.example.org", "null", "a", `q"\`, "😀"}
	numbers      = []any{0, 1, 80, -3, 8080, json.Number("1.0"), 2.5, json.Number("80.0"), 1<<53 + 1, 1 << 53}
)

func (g *Generator) scalar() any {
	return pick(g, pick(g, texts...), pick(g, texts...), pick(g, numbers...), pick(g, numbers...), any(g.oneIn(2)))
}

func (g *Generator) value(depth int) any {
	switch n := g.random.IntN(12); {
	case n == 0:
		return nil
	case n < 3 && depth > 0:
		list := []any{}
		for range g.random.IntN(4) {
			list = append(list, g.value(depth-1))
		}
		return list
	case n < 6 && depth > 0:
		return g.object(pick(g, 0, 2, 4, 4, 4, 20), depth-1)
	}
	return g.scalar()
}

func (g *Generator) object(draws, depth int) map[string]any {
	object := map[string]any{}
	for range draws {
		object[pick(g, keys...).(string)] = g.value(depth)
	}
	return object
}

func (g *Generator) resources() (resources []any) {
	for _, kind := range types {
		for _, title := range titles {
			if !g.oneIn(4) {
				continue
			}
			list := []any{}
			for range g.random.IntN(6) {
				list = append(list, pick(g, tags...))
			}
			r := map[string]any{"type": kind, "title": title, "tags": list, "exported": g.oneIn(3), "parameters": g.object(pick(g, 0, 3, 6, 12), 1)}
			if !g.oneIn(3) {
				r["file"], r["line"] = pick(g, files...), pick(g, 1, 9, 80)
			}
			resources = append(resources, r)
		}
	}
	return resources
}

func mustJSON(v any) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err)
	}
	return bytes.TrimSpace(text.Bytes())
}

// Hosts returns catalogs by certname.
func (g *Generator) Hosts() map[string]puppetdb.Catalog {
	hosts := map[string]puppetdb.Catalog{}
	for i, name := range certnames {
		hostname, _, _ := strings.Cut(fmt.Sprint(name), ".")
		hosts[fmt.Sprint(name)] = puppetdb.Catalog{
			Environment: fmt.Sprint(pick(g, environments...)),
			Time:        time.Date(2026, 1, 1+i, 12, 0, 0, i*1e8, time.UTC),
			Facts:       mustJSON(g.object(16, 2)),
			Trusted:     mustJSON(map[string]any{"certname": name, "hostname": hostname, "extensions": g.object(4, 0)}),
			Resources:   mustJSON(g.resources()),
		}
	}
	return hosts
}
