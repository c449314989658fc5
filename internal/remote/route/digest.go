package route

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"regexp"
	"strings"
)

// A configDigest identifies the lines of an ssh_config that can apply to each name, so that the
// answers of ssh -G can be cached. A Host block that lists only other names is left out, so adding
// a host to the file costs just one ssh -G.
type configDigest struct {
	whole, shared hash.Hash
	own           map[string]string // by name in lower case, the lines of the blocks that list it
	block         []string          // the names of the current Host block; nil if it has wildcards or is a Match
	sharedLines   int
	twice         bool // ssh reads the files again, and then matches Host with the HostName
	volatile      bool // an answer depends on more than the files
}

var (
	plainNames = regexp.MustCompile(`^[\w.\s-]+$`)
	outside    = regexp.MustCompile(`(?i)\$|canonicalizehostname|^\s*"?match\W.*(exec|localnetwork)|^\s*"?include\W.*["'\\%]|\W~\w`)
	secondPass = regexp.MustCompile(`(?i)final|canonical`)
)

func newConfigDigest() *configDigest {
	return &configDigest{whole: sha256.New(), shared: sha256.New(), own: map[string]string{}}
}

// add takes the next line, with its option in lower case.
func (d *configDigest) add(line, option, value string) {
	d.volatile = d.volatile || outside.MatchString(line)
	d.twice = d.twice || option == "match" && secondPass.MatchString(value)
	if option == "host" && plainNames.MatchString(value) {
		d.block = strings.Fields(strings.ToLower(value))
	} else if option == "host" || option == "match" {
		d.block = nil
	}
	fmt.Fprintln(d.whole, line)
	for _, name := range d.block {
		d.own[name] += fmt.Sprintln(d.sharedLines, line)
	}
	if d.block == nil {
		fmt.Fprintln(d.shared, line)
		d.sharedLines++
	}
}

// of returns a text that changes whenever the answer for a name may.
func (d *configDigest) of(name string) string {
	if d.twice || numeric.MatchString(strings.ToLower(name)) { // ssh may rewrite a numeric address before it matches
		return fmt.Sprintf("%x", d.whole.Sum(nil))
	}
	return fmt.Sprintf("%x %s", d.shared.Sum(nil), d.own[strings.ToLower(name)])
}
