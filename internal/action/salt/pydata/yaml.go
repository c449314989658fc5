package pydata

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"bridge/internal/yaml11"
)

// integer matches a whole number in base 8 or 10, and captures it without leading zeros.
var integer = regexp.MustCompile(`^(?:0+([0-7]+)|(-?[1-9][0-9]*))$`)

// IsInteger reports whether a text is a whole number.
func IsInteger(text string) bool { return integer.MatchString(text) }

// FromYAML returns a value as Salt reads it. Unlike Ansible, Salt drops leading
// zeros, so that 0640 is 640 and not 416.
func FromYAML(n *yaml11.Node) any {
	switch {
	case n.Kind == yaml11.List:
		return ListOf(n.Items, FromYAML)
	case n.Kind == yaml11.Map:
		m := &Map{}
		for _, p := range n.Pairs {
			key := p.Key.Text
			if _, isText := FromYAML(p.Key).(string); !isText {
				typed, _ := appendJSON(nil, FromYAML(p.Key))
				key = tag + string(typed)
			}
			m.Set(key, FromYAML(p.Value))
		}
		return m
	case strings.HasSuffix(n.Tag, "binary"):
		if data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(n.Text), "")); err == nil {
			return string(data)
		}
	case n.Typed && integer.MatchString(n.Text):
		return Plain(json.Number(integer.ReplaceAllString(n.Text, "$1$2")))
	}
	return n.Value()
}

// MapFromYAML is FromYAML for a mapping. Anything else gives nil, and so does a nil node.
func MapFromYAML(n *yaml11.Node) *Map {
	if n == nil {
		return nil
	}
	m, _ := FromYAML(n).(*Map)
	return m
}

// DumpYAML returns a document from which Salt would read the same value, with
// the order and the types of its keys.
func DumpYAML(value any) ([]byte, error) { return yaml.Dump(yamlNode(value), yaml.WithIndent(2)) }

func yamlNode(value any) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode}
	switch v := value.(type) {
	case *Map:
		n.Kind = yaml.MappingNode
		for key, item := range v.All {
			var typed any = key
			if encoded, ok := strings.CutPrefix(key, tag); ok {
				typed, _ = ParseJSON([]byte(encoded))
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
		} else if unquoted := (&yaml11.Node{Kind: yaml11.Scalar, Text: v, Typed: true}); !reflect.DeepEqual(FromYAML(unquoted), v) {
			n.Style = yaml.SingleQuotedStyle // such as yes or 22:22, which only YAML 1.1 reads as something else
		}
	default:
		number, _ := appendJSON(nil, v)
		n.Value = string(number)
		f, ok := v.(float64)
		if ok && (math.IsInf(f, 0) || math.IsNaN(f)) {
			n.Value = map[string]string{"+Inf": ".inf", "-Inf": "-.inf", "NaN": ".nan"}[fmt.Sprint(f)]
		}
	}
	return n
}
