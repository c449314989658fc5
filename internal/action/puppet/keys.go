package puppet

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"bridge/internal/record/inputs"
	"bridge/internal/yaml11"
)

var (
	// plainKey matches the keys that Hiera reads as the text that they are written as.
	plainKey = regexp.MustCompile(`^[A-Za-z_][\w:./@-]*$`)
	// dateLike matches what Ruby's YAML may take for a date, which Hiera then refuses.
	dateLike = regexp.MustCompile(`^\d{4}-\d\d?-\d\d?`)
)

// hieraKeys is inputs.Declaration's Keys. It describes each value as it is
// written, and not as bridge would read it, since Ruby reads YAML in its own way.
func (e *environment) hieraKeys(code fs.FS, name string) map[string]string {
	text, err := fs.ReadFile(code, name)
	if err != nil || strings.HasSuffix(name, ".json") && !json.Valid(text) {
		return nil
	}
	var document yaml.Node
	_, err = yaml11.Parse(name, text)
	if err != nil || yaml.Unmarshal(text, &document) != nil {
		return nil
	}
	if len(document.Content) != 1 || document.Content[0].Kind != yaml.MappingNode || bytes.HasPrefix(text, []byte("\ufeff")) {
		return nil
	}
	inModule := slices.ContainsFunc(e.moduleFolders, func(dir string) bool { return strings.HasPrefix(name, dir+"/") })
	d := describer{values: map[string]string{}, sums: map[*yaml.Node]string{}}
	for pair := range slices.Chunk(document.Content[0].Content, 2) {
		switch key, value := pair[0], pair[1]; {
		case key.Value != "lookup_options":
			d.add(key, value)
		case inModule || value.Kind != yaml.MappingNode: // a module's wrong entry fails every lookup
			d.addToAll(key, value)
		default:
			d.addOptions(value)
		}
	}
	return d.values
}

// A describer turns the values of one file into texts.
type describer struct {
	values map[string]string
	sums   map[*yaml.Node]string // so that each anchor is described once
}

func (d describer) add(key, value *yaml.Node) {
	if key.Kind == yaml.ScalarNode && plainKey.MatchString(key.Value) {
		d.values[key.Value] += d.sum(key) + d.sum(value)
	} else {
		d.addToAll(key, value)
	}
}

func (d describer) addToAll(nodes ...*yaml.Node) {
	for _, n := range nodes {
		sum := d.sum(n)
		d.values[inputs.AnyKey] += sum
	}
}

// addOptions counts each entry of lookup_options with its key. One that is a
// pattern, or that interpolates, concerns every key.
func (d describer) addOptions(options *yaml.Node) {
	for pair := range slices.Chunk(options.Content, 2) {
		key, value := pair[0], pair[1]
		if !plainKey.MatchString(key.Value) || interpolates(value) {
			d.addToAll(key, value)
			continue
		}
		d.values[key.Value] += "options" + d.sum(value)
	}
}

func interpolates(n *yaml.Node) bool {
	return n.Kind == yaml.AliasNode || strings.Contains(n.Value, "%{") || slices.ContainsFunc(n.Content, interpolates)
}

// sum describes a value. A tag or a date can make Hiera refuse the whole file,
// so it also counts for every key.
func (d describer) sum(n *yaml.Node) string {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if sum, known := d.sums[n]; known {
		return sum
	}
	hash := sha256.New()
	isPlain := n.Kind == yaml.ScalarNode && n.Style == 0
	fmt.Fprintf(hash, "%d %t %q %q", n.Kind, isPlain, n.Tag, n.Value)
	for _, child := range n.Content {
		fmt.Fprint(hash, d.sum(child))
	}
	d.sums[n] = fmt.Sprintf("%x", hash.Sum(nil)[:16])
	if n.Style&yaml.TaggedStyle != 0 || isPlain && dateLike.MatchString(n.Value) {
		d.values[inputs.AnyKey] += d.sums[n]
	}
	return d.sums[n]
}
