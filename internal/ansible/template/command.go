package template

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// CheckCommand reports a placeholder that Command would refuse.
func CheckCommand(command string) error {
	_, err := Command(command, nil)
	return err
}

// Command fills in a shell command. Each value travels in a shell variable, so
// the shell never parses it, whatever quotes surround the placeholder.
func Command(command string, vars Vars) (string, error) {
	var assignments []string
	var unsupported error
	filled, err := fillInPlay(command, vars, func(before, value string) string {
		name := fmt.Sprintf("bridge_value%d", len(assignments))
		assignments = append(assignments, name+"="+shellescape.Quote(value)+"; ")
		switch openQuote(before) {
		case 0:
			return `"${` + name + `}"`
		case '"':
			return "${" + name + "}"
		case '\'':
			return `'"${` + name + `}"'`
		}
		unsupported = errors.New(`a {{ variable }} cannot be quoted after <<, or inside backticks or $(( )); start the command with v={{ variable }} and use "$v"`)
		return ""
	})
	return strings.Join(assignments, "") + filled, cmp.Or(err, unsupported)
}

// otherRules stands for a here-document, backticks or $(( )), where the shell's quotes work differently.
const otherRules = '?'

// openQuote returns the quote that is open at the end of some shell text, 0 if
// none is, or otherRules.
func openQuote(text string) byte {
	open := []byte{0} // one entry for each level of parentheses
	backticks := false
	for i := 0; i < len(text); i++ {
		c, rest, quote := text[i], text[i:], &open[len(open)-1]
		switch {
		case *quote == otherRules && c == '(':
			open = append(open, otherRules)
		case *quote == otherRules && c == ')':
			open = open[:len(open)-1]
		case *quote == otherRules:
		case c == *quote:
			*quote = 0
		case *quote == '\'':
		case c == '\\':
			i++
		case c == '`':
			backticks = !backticks
		case strings.HasPrefix(rest, "$(("):
			open, i = append(open, otherRules), i+1
		case strings.HasPrefix(rest, "$("):
			open, i = append(open, 0), i+1
		case *quote != 0:
		case strings.HasPrefix(rest, "<<"):
			return otherRules
		case c == '\'' || c == '"':
			*quote = c
		case c == '(':
			open = append(open, 0)
		case c == ')' && len(open) > 1:
			open = open[:len(open)-1]
		case c == '#' && (i == 0 || strings.ContainsRune(" \t\n;", rune(text[i-1]))):
			comment, _, _ := strings.Cut(rest, "\n")
			i += len(comment)
		}
	}
	if backticks {
		return otherRules
	}
	return open[len(open)-1]
}
