package groups

import (
	"encoding/binary"
	"fmt"
	"path"
	"regexp"
	"strings"
)

// A glob matches whole names with *, ? and [classes].
type glob struct {
	pattern        string // for path.Match
	prefix, needle string // every match starts with prefix and contains needle, which is cheap to test
}

var (
	globClass = regexp.MustCompile(`\[[^\]]*\]`)
	wildcards = regexp.MustCompile(`\[[^\]]*\]|[*?]`)
)

func isGlob(text string) bool { return strings.ContainsAny(text, "*?[") }

func compileGlob(text string) (glob, error) {
	literals := wildcards.Split(text, -1)
	g := glob{prefix: literals[0]}
	for _, literal := range literals[1:] {
		if len(literal) > len(g.needle) {
			g.needle = literal
		}
	}
	g.pattern = globClass.ReplaceAllStringFunc(text, func(class string) string {
		open, members := "[", class[1:len(class)-1]
		if strings.IndexAny(members, "!^") == 0 {
			open, members = "[^", members[1:]
		}
		if inner := strings.Trim(members, "-"); inner != members {
			members = inner + `\-`
		}
		return open + members + "]"
	})
	if _, err := path.Match(g.pattern, ""); err != nil {
		return g, fmt.Errorf("%s has a broken [class]; write one such as [0-9] or [!ab]", text)
	}
	return g, nil
}

// A head is the first eight bytes of a name. A glob can pass over a slice of
// heads many times faster than it can visit the names.
type head uint64

func headOf(name string) head {
	var bytes [8]byte
	copy(bytes[:], name)
	return head(binary.LittleEndian.Uint64(bytes[:]))
}

// headsWith returns want and mask such that h&mask == want for the head h of every
// name that starts with prefix.
func headsWith(prefix string) (want, mask head) {
	return headOf(prefix), head(1)<<(8*min(8, len(prefix))) - 1
}

func (g *glob) match(name string) bool {
	if !strings.HasPrefix(name, g.prefix) || !strings.Contains(name, g.needle) {
		return false
	}
	ok, _ := path.Match(g.pattern, name) // compileGlob has checked the pattern
	return ok
}
