package route

import (
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// configPatterns are the host names and wildcards that an ssh_config mentions. Hosts
// that match the same ones get the same options, so one ssh -G serves them all.
// The values always come from ssh, and in any doubt a host gets its own ssh -G.
type configPatterns struct {
	names    map[string]bool // in lower case
	patterns []string
	perName  bool // every name needs its own ssh -G
	seen     map[string]bool
	digest   *configDigest
}

var (
	configLine = regexp.MustCompile(`^\s*"?(\w+)"?[\s=]*(.*)`)
	numeric    = regexp.MustCompile(`^\d[\dxa-f.]*$|:`)
	// expandedLater are the options whose tokens ssh -G leaves alone, or bridge does not use.
	expandedLater = []string{"proxycommand", "proxyjump", "identityfile", "certificatefile", "controlpath", "localcommand"}
)

func readConfigPatterns(files []string) *configPatterns {
	o := &configPatterns{names: map[string]bool{}, seen: map[string]bool{}, digest: newConfigDigest()}
	for _, file := range files {
		o.read(file)
	}
	return o
}

func (o *configPatterns) read(file string) {
	if o.seen[file] {
		return
	}
	o.seen[file] = true
	text, _ := os.ReadFile(file) // ssh reports what cannot be read
	// A file may be included again from another block, so its lines count for every name.
	block := o.digest.block
	defer func() { o.digest.block = block }()
	o.digest.add(file, "match", "")
	for line := range strings.Lines(string(text)) {
		m := configLine.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		option, value := strings.ToLower(m[1]), m[2]
		o.perName = o.perName || usesName(option, value)
		o.digest.add(line, option, value)
		switch option {
		case "host", "match", "hostname":
			o.perName = o.perName || strings.ContainsAny(value, `[\`)
			o.addPatterns(value)
		case "include":
			o.perName = o.perName || strings.ContainsAny(value, `"'\$`)
			for _, pattern := range strings.Fields(value) {
				o.include(pattern)
			}
		}
	}
}

func (o *configPatterns) addPatterns(value string) {
	for _, word := range strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" \t\r,=!\"'", r) }) {
		if !strings.ContainsAny(word, "*?") {
			o.names[strings.ToLower(word)] = true
		} else if !slices.Contains(o.patterns, word) {
			o.patterns = append(o.patterns, word)
		}
	}
}

func (o *configPatterns) include(pattern string) {
	for _, dir := range []string{filepath.Dir(ownConfig()), filepath.Dir(systemConfig)} {
		files, _ := filepath.Glob(absolute(pattern, dir))
		for _, file := range files {
			o.read(file)
		}
	}
}

// usesName reports whether a line's effect depends on more than which patterns a name matches.
func usesName(option, value string) bool {
	return option == "canonicalizehostname" || option == "match" && strings.Contains(strings.ToLower(value), "exec") ||
		strings.Contains(value, "%") && !slices.Contains(expandedLater, option)
}

func argumentUsesName(word string) bool {
	m := configLine.FindStringSubmatch(strings.TrimPrefix(word, "-o"))
	if m == nil {
		return strings.Contains(word, "%") || strings.Contains(strings.ToLower(word), "hostname")
	}
	return strings.EqualFold(m[1], "hostname") || usesName(strings.ToLower(m[1]), m[2])
}

// classOf returns a text that is equal for names that get the same options.
func (o *configPatterns) classOf(name string) (class string, shared bool) {
	lower := strings.ToLower(name)
	ip, _ := netip.ParseAddr(name)
	rewritten := numeric.MatchString(lower) && ip.String() != name // ssh puts an address in its usual form
	if o.perName || o.names[lower] || rewritten {
		return "", false
	}
	var matches []byte
	for _, pattern := range o.patterns {
		// ssh treats letter case differently from one keyword to another, so all three ways are
		// compared.
		for _, pair := range [][2]string{{pattern, name}, {pattern, lower}, {strings.ToLower(pattern), lower}} {
			mark := byte('-')
			if ok, _ := path.Match(pair[0], pair[1]); ok {
				mark = '+'
			}
			matches = append(matches, mark)
		}
	}
	return string(matches), true
}
