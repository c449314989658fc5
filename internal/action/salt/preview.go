package salt

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"bridge/internal/mask"
	"bridge/internal/yaml11"
	"bridge/inventory"
)

// Preview is ForEnv for an operator to read. With reveal, an error has Salt's
// own words, which quote the file.
func (p *Pillars) Preview(ctx context.Context, h *inventory.Host, env Env, reveal bool) (*Pillar, error) {
	pillar, err := p.ForEnv(ctx, h, env)
	if fault, ok := errors.AsType[*renderError](err); ok && reveal && fault.quoted != "" {
		return nil, fmt.Errorf("%w\n%s", err, fault.quoted)
	} else if err != nil {
		return nil, err
	}
	if heard, _ := p.lastHeard(h); heard == nil {
		for _, read := range pillar.reads {
			p.Warn(fmt.Sprintf("%s reads the grain %s, which is not in salt.trusted_grains; a run will refuse %s if it has that grain", read.Place, read.Name, h.ID))
		}
	}
	return pillar, nil
}

// Rendered returns a file of a host's pillar as Jinja left it, even if that is
// not valid YAML. The file is named by its path, from here or from a pillar root.
func (p *Pillars) Rendered(ctx context.Context, h *inventory.Host, env Env, file string) (string, error) {
	pillar, err := p.begin(h, env)
	if err != nil {
		return "", err
	}
	req := pillar.request()
	whole, _ := filepath.Abs(file)
	for i, root := range p.Code.PillarRoots.Dirs() {
		for _, path := range []string{whole, filepath.Join(root, file)} {
			if name, ok := strings.CutPrefix(path, filepath.Clean(root)+"/"); ok {
				req.Show = append(req.Show, filepath.Join(p.Code.copies.pillarEnvs.Dirs()[i], name))
			}
		}
	}
	answer, err := p.renderWithMine(ctx, req)
	switch {
	case err != nil:
		return "", err
	case answer.Shown != nil:
		return *answer.Shown, nil
	case answer.Error != "":
		return "", fmt.Errorf("%s\n%s", answer.Error, answer.Quoted)
	}
	return "", fmt.Errorf("%s is not among the files of its pillar; name the top file, or an SLS file that the top file gives it or that one includes", file)
}

// Hidden returns m with every value masked.
func (m *Map) Hidden() *Map { return hidden(m).(*Map) }

func hidden(value any) any {
	switch v := value.(type) {
	case *Map:
		m := &Map{}
		for key, item := range v.all {
			m.set(key, hidden(item))
		}
		return m
	case []any:
		return mapList(v, hidden)
	}
	return mask.Hidden
}

// YAML returns a document from which Salt would read m, with the order and the
// types of its keys.
func (m *Map) YAML() ([]byte, error) { return dumpYAML(m) }

func dumpYAML(value any) ([]byte, error) { return yaml.Dump(yamlNode(value), yaml.WithIndent(2)) }

func yamlNode(value any) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode}
	switch v := value.(type) {
	case *Map:
		n.Kind = yaml.MappingNode
		for key, item := range v.all {
			var typed any = key
			if encoded, ok := strings.CutPrefix(key, tag); ok {
				typed, _ = parseJSON([]byte(encoded))
			}
			n.Content = append(n.Content, yamlNode(typed), yamlNode(item))
		}
	case []any:
		n.Kind = yaml.SequenceNode
		for _, item := range v {
			n.Content = append(n.Content, yamlNode(item))
		}
	case string:
		n.Tag, n.Value = "!!str", v
		if !utf8.ValidString(v) {
			n.Tag, n.Value = "!!binary", base64.StdEncoding.EncodeToString([]byte(v))
		} else if unquoted := (&yaml11.Node{Kind: yaml11.Scalar, Text: v, Typed: true}); !reflect.DeepEqual(fromYAML(unquoted), v) {
			n.Style = yaml.SingleQuotedStyle // such as yes or 22:22, which only YAML 1.1 reads as something else
		}
	default:
		number, _ := appendJSON(nil, v)
		n.Value = string(number)
		if f, ok := v.(float64); ok && (math.IsInf(f, 0) || math.IsNaN(f)) {
			n.Value = map[string]string{"+Inf": ".inf", "-Inf": "-.inf", "NaN": ".nan"}[fmt.Sprint(f)]
		}
	}
	return n
}

// InOrder is a Map as ordinary JSON: its keys keep their order, and are all text.
type InOrder struct{ *Map }

// MarshalJSON implements json.Marshaler.
func (m InOrder) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	var err error
	out.WriteByte('{')
	for key, value := range m.all {
		if out.Len() > 1 {
			out.WriteByte(',')
		}
		err = errors.Join(err, encoder.Encode(strings.TrimPrefix(key, tag)), out.WriteByte(':'), encoder.Encode(inOrder(value)))
	}
	return append(out.Bytes(), '}'), err
}

func inOrder(value any) any {
	switch v := value.(type) {
	case *Map:
		return InOrder{v}
	case []any:
		return mapList(v, inOrder)
	}
	return plainValue(value)
}
