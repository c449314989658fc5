package reclass

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dlclark/regexp2/v2"
	"github.com/google/shlex"

	"bridge/internal/text/pyregex"
	"bridge/internal/text/textfile"
)

// A mapping gives classes to the nodes whose names match.
type mapping struct {
	regex   *regexp2.Regexp
	classes []string
}

var (
	regexMapping  = regexp.MustCompile(`^/((?:[^/\\]|\\.)*)/(\s.*)?$`)
	backreference = regexp.MustCompile(`\\(\d\d?)|\\g<(\w+)>`)
)

// CheckMapping returns the error that Open would give for a class mapping.
func CheckMapping(text string) error {
	_, err := parseMapping(text)
	return err
}

// parseMapping splits text as a shell would, as reclass does, which is why a
// backreference needs two backslashes.
func parseMapping(text string) (*mapping, error) {
	text = strings.TrimSpace(text)
	var expr string
	words, err := shlex.Split(text)
	if m := regexMapping.FindStringSubmatch(text); m != nil {
		expr = strings.NewReplacer(`\\`, `\`, `\/`, `/`).Replace(m[1])
		words, err = shlex.Split(m[2])
	} else if len(words) > 0 && text[0] != '/' {
		expr, words = pyregex.FromGlob(words[0]), words[1:]
	} else {
		words = nil
	}
	if err != nil || len(words) == 0 {
		return nil, fmt.Errorf("%q is not a class mapping; write GLOB CLASS... or /REGEX/ CLASS..., and close every quote", text)
	}
	regex, err := pyregex.Compile(expr, pyregex.Options{})
	return &mapping{regex, words}, err
}

// mapped returns the classes that the mappings give a node.
func (inv *Inventory) mapped(name string, src *source) ([]include, error) {
	if inv.opts.MapByPath {
		name = src.stem
	}
	pos := textfile.Pos{File: "class_mappings"}
	var classes []include
	for _, m := range inv.mappings {
		match, err := m.regex.FindStringMatch(name)
		if err != nil {
			return nil, pos.Errorf("%q takes longer than %s to match; simplify it", m.regex, pyregex.Timeout)
		} else if match == nil {
			continue
		}
		for _, class := range m.classes {
			inc, err := inv.opts.Syntax.parseInclude(pos, substitute(class, match))
			if err != nil {
				return nil, err
			}
			classes = append(classes, inc)
		}
	}
	return classes, nil
}

// substitute fills in \1 and \g<name>. A backreference that names no group is left
// as it is, so that it shows in the error about the missing class.
func substitute(class string, match *regexp2.Match) string {
	return backreference.ReplaceAllStringFunc(class, func(written string) string {
		m := backreference.FindStringSubmatch(written)
		group := match.GroupByName(m[2])
		if number, err := strconv.Atoi(m[1] + m[2]); err == nil {
			group = match.GroupByNumber(number)
		}
		if group == nil {
			return written
		}
		return group.String()
	})
}
