package reclass

import (
	"math"
	"regexp"

	"bridge/internal/yaml11"
)

// These are as in PyYAML, which reads the files for reclass.
var (
	datePattern    = regexp.MustCompile(`^\d{4}-(\d\d-\d\d|\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?)$`)
	integerPattern = regexp.MustCompile(`^[-+]?(0b[01_]+|0x[\da-fA-F_]+|0[0-7_]+|[1-9][\d_]*(:[0-5]?\d)*)$`)
)

func scalarOf(n *yaml11.Node) any {
	value := n.Value()
	f, isFloat := value.(float64)
	switch {
	case !isFloat:
		return value
	case math.IsInf(f, 0), math.IsNaN(f): // JSON has no such numbers
		return n.Text
	}
	return pythonFloat(f)
}

// lostType names the type that reclass would give a value, if scalarOf leaves that value
// as text. Otherwise it returns "".
func lostType(n *yaml11.Node) string {
	_, isText := scalarOf(n).(string)
	if !isText || !n.Typed {
		return ""
	}
	_, isFloat := n.Value().(float64)
	switch {
	case isFloat, integerPattern.MatchString(n.Text):
		return "a number"
	case datePattern.MatchString(n.Text):
		return "a date"
	}
	return ""
}
