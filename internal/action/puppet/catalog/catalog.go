// Package catalog tells whether two of a host's catalogs are the same, and how they differ.
package catalog

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/runner"
)

// A Source is what the compiler says of a catalog.
type Source struct {
	ForHost  json.RawMessage
	Served   map[string][]Served // by resource
	Exports  []json.RawMessage
	Redacted map[string][]string // by type, the parameters whose values Puppet does not log
}

// Served is what the file server has at a resource's source, or below it.
type Served struct {
	Name        string `json:"name"`    // within the source, which itself is "."
	InTree      string `json:"in_tree"` // its path in the code, if it lies there
	Type        string `json:"type"`
	Digest      string `json:"digest"`
	Checksum    string `json:"checksum"` // of the kind that the resource asks for
	Destination string `json:"destination"`
	Size        int    `json:"size"`
	Mode        int    `json:"mode"`
	Owner       any    `json:"owner"`
	Group       any    `json:"group"`
	Error       string `json:"error"`
}

// A Whole is a catalog with all of its values, secrets included.
type Whole struct {
	// Sum stands for all that the host would get and all that it exports, apart
	// from the version and from where each resource is declared.
	Sum string

	source Source
	wire
}

// wire is the part of Puppet's JSON that decides what an apply does.
type wire struct {
	Name        string     `json:"name"`
	Environment string     `json:"environment"`
	Classes     []string   `json:"classes"`
	Resources   []resource `json:"resources"`
	Edges       []struct {
		Source string `json:"source"` // contains the target
		Target string `json:"target"`
	} `json:"edges"`
}

type resource struct {
	Type       string                     `json:"type"`
	Title      string                     `json:"title"`
	Kind       string                     `json:"kind"`
	Tags       []string                   `json:"tags"`
	Parameters map[string]json.RawMessage `json:"parameters"`
	Sensitive  []string                   `json:"sensitive_parameters"`
}

func (r resource) ref() string { return r.Type + "[" + r.Title + "]" }

// text returns a parameter that is a string, or else its JSON.
func (r resource) text(name string) (text string) {
	if json.Unmarshal(r.Parameters[name], &text) != nil {
		return string(r.Parameters[name])
	}
	return text
}

// Read parses a catalog.
func Read(source Source) (*Whole, error) {
	var given struct {
		Catalog  string          `json:"catalog"`
		Deferred json.RawMessage `json:"deferred"`
	}
	w := &Whole{source: source}
	err := json.Unmarshal(source.ForHost, &given)
	if err == nil {
		err = json.Unmarshal([]byte(given.Catalog), &w.wire)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the catalog that the compiler made: %w", err)
	}
	for _, r := range w.Resources {
		slices.Sort(r.Tags)
	}
	served := map[string][]Served{}
	for ref, files := range source.Served {
		for _, f := range files {
			f.InTree = "" // a file may move
			served[ref] = append(served[ref], f)
		}
	}
	w.Sum = sum(w.wire, given.Deferred, served, source.Exports)
	return w, nil
}

func sum(values ...any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(values) // they have all come from JSON
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}

// holds reports whether a value has one of Puppet's rich types in it.
func holds(value json.RawMessage, richType string) bool {
	return strings.Contains(string(value), `"__ptype":"`+richType+`"`)
}

// isContainer reports whether a resource is a class or of a defined type, which by itself does nothing.
func (w *Whole) isContainer(r resource) bool {
	_, builtIn := w.source.Redacted[r.Type]
	return !builtIn
}

// Deferred says which values only the host works out.
func (w *Whole) Deferred() (notes []string) {
	for _, r := range w.Resources {
		for _, name := range slices.Sorted(maps.Keys(r.Parameters)) {
			if holds(r.Parameters[name], "Deferred") && !w.isContainer(r) {
				notes = append(notes, fmt.Sprintf("the %s of %s is Deferred, so only the host knows it", name, r.ref()))
			}
		}
	}
	return notes
}

// MissingSources returns the resources that would fail because the bastion has none of their sources.
func (w *Whole) MissingSources() (failed []runner.Resource) {
	for _, r := range w.Resources {
		sources := []string{r.text("source")}
		_ = json.Unmarshal(r.Parameters["source"], &sources) // if it is a list
		served, asked := w.source.Served[r.ref()]
		elsewhere := slices.ContainsFunc(sources, func(url string) bool {
			return !strings.HasPrefix(url, "puppet:///") && !strings.HasPrefix(url, "puppet://puppet/")
		})
		if !asked || elsewhere || r.text("ensure") == "absent" || slices.ContainsFunc(served, func(f Served) bool { return f.Error == "" }) {
			continue
		}
		message := "there is no file at " + strings.Join(sources, " or ")
		if len(served) > 0 {
			message = served[0].Error
		}
		failed = append(failed, runner.Resource{Name: r.ref(), Status: runner.Failed, Message: message})
	}
	return failed
}
