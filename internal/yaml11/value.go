package yaml11

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

var (
	intPattern    = regexp.MustCompile(`^[-+]?(0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*)$`)
	floatPattern  = regexp.MustCompile(`^([-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?$`)
	base60Pattern = regexp.MustCompile(`^[-+]?([1-9][0-9_]*(:[0-5]?[0-9])+|[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*)$`)
)

// Value returns n as nil, bool, int, float64, string, []any or map[string]any.
// Keys, dates and integers too large for an int stay text, as written.
func (n *Node) Value() any {
	switch n.Kind {
	case List:
		list := make([]any, len(n.Items))
		for i, item := range n.Items {
			list[i] = item.Value()
		}
		return list
	case Map:
		mapping := make(map[string]any, len(n.Pairs))
		for _, p := range n.Pairs {
			mapping[p.Key.Text] = p.Value.Value()
		}
		return mapping
	case Scalar:
		if n.Typed {
			return resolve(n.Text)
		}
		return n.Text
	}
	return nil
}

func isNull(text string) bool {
	return text == "" || text == "~" || text == "null" || text == "Null" || text == "NULL"
}

func resolve(text string) any {
	switch text {
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return true
	case "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return false
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return math.Inf(1)
	case "-.inf", "-.Inf", "-.INF":
		return math.Inf(-1)
	case ".nan", ".NaN", ".NAN":
		return math.NaN()
	}
	// Most text, and any address, can be told from a number without the slower patterns below.
	if strings.IndexAny(text, "+-.0123456789") != 0 || strings.Count(text, ".") > 1 {
		return text
	}
	digits := strings.ReplaceAll(text, "_", "")
	switch {
	case intPattern.MatchString(text):
		if i, err := strconv.ParseInt(digits, 0, 0); err == nil {
			return int(i)
		}
	case floatPattern.MatchString(text):
		if f, err := strconv.ParseFloat(digits, 64); err == nil {
			return f
		}
	case base60Pattern.MatchString(text):
		return base60(digits)
	}
	return text
}

func base60(text string) any {
	var sum float64
	for part := range strings.SplitSeq(strings.TrimLeft(text, "+-"), ":") {
		f, _ := strconv.ParseFloat(part, 64)
		sum = sum*60 + f
	}
	if text[0] == '-' {
		sum = -sum
	}
	switch {
	case strings.Contains(text, "."):
		return sum
	case math.Abs(sum) >= 1<<53:
		return text
	}
	return int(sum)
}
