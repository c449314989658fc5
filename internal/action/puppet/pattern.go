package puppet

import (
	"iter"
	"regexp"

	"bridge/internal/textfile"
)

// A pattern finds a word in snippets. The word is in whichever of its groups took part.
type pattern struct {
	*regexp.Regexp
	hints []string // every match holds one; they are tried first, since the expression is slow
}

func newPattern(expression string, hints ...string) pattern {
	return pattern{regexp.MustCompile(expression), hints}
}

// find yields the word of each match, and its place.
func (p pattern) find(code snippet) iter.Seq2[textfile.Pos, string] {
	return func(yield func(textfile.Pos, string) bool) {
		if !containsAny(code.text, p.hints...) {
			return
		}
		for _, m := range p.FindAllStringSubmatchIndex(code.text, -1) {
			for i := 2; i < len(m); i += 2 {
				if m[i] >= 0 && !yield(code.at(m[i]), code.text[m[i]:m[i+1]]) {
					return
				}
			}
		}
	}
}

// callOf returns the expression for each way to call a function from Puppet or ERB:
// name(x), scope.function_name([x]), scope.call_function('name', [x]), call('name', x) and x.name.
// The argument x must start with start, or in the last form end with end.
func callOf(name, start, end string) string {
	return `(?:(?:^|[^\w:.$@]|\.function_)(?:::)?` + name + `\(|\bcall(?:_function)?[( ]\s*['":]` + name + `['"]?\s*,)[\s\[]*` + start +
		`|` + end + `\s*\.` + name + `\b`
}

// anyCallOf is callOf with any argument.
func anyCallOf(name string) string { return callOf(name, "", `(?:['"\])]|\$[\w:]+)`) }
