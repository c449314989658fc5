package route

import (
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
)

// options holds the OpenSSH options that differ from the defaults for one host, by their names in
// lower case.
type options map[string][]string

// text returns what parseOptions reads.
func (o options) text() (text []byte) {
	for option, values := range o {
		for _, value := range values {
			text = fmt.Appendln(text, option, value)
		}
	}
	return text
}

func parseOptions(output string) options {
	opts := options{}
	for line := range strings.Lines(output) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		name = strings.ToLower(name)
		opts[name] = append(opts[name], value)
	}
	return opts
}

func (o options) has(name string) bool { return len(o[name]) > 0 }

func (o options) get(name string) string {
	if !o.has(name) {
		return ""
	}
	return o[name][0]
}

func (o options) number(name string) int {
	n, _ := strconv.Atoi(o.get(name))
	return n
}

func (o options) list(name string) []string {
	if !o.has(name) {
		return nil
	}
	return strings.Split(o.get(name), ",")
}

// files returns the paths that an option lists, without none and /dev/null. ssh prints them
// unquoted with spaces between, so words are joined wherever that names an existing file.
func (o options) files(name, dir string) (files []string) {
	words := strings.Fields(o.get(name))
	for len(words) > 0 {
		count := 1
		for n := 2; n <= len(words); n++ {
			if _, err := os.Stat(absolute(strings.Join(words[:n], " "), dir)); err == nil {
				count = n
			}
		}
		file := strings.Join(words[:count], " ")
		if file != "none" && file != os.DevNull {
			files = append(files, absolute(file, dir))
		}
		words = words[count:]
	}
	return files
}

func (o options) without(names ...string) options {
	rest := maps.Clone(o)
	for _, name := range names {
		delete(rest, name)
	}
	return rest
}

// refused are the options that decide how a host is reached or which keys are
// trusted, and that bridge cannot honour. Each has one harmless value, and a remedy.
var refused = []struct{ name, harmless, remedy string }{
	{"BindInterface", "none", "give the interface's address as BindAddress"},
	{"KnownHostsCommand", "none", "keep the keys in a known_hosts file, and set KnownHostsCommand none"},
	{"RevokedHostKeys", "none", "write the keys as @revoked lines in known_hosts, and remove the option"},
	{"VerifyHostKeyDNS", "ask", "trust the keys with bridge keyscan, and set VerifyHostKeyDNS no"},
}

func (o options) refusal() error {
	for _, r := range refused {
		value := o.get(strings.ToLower(r.name))
		if value != "" && value != r.harmless {
			return fmt.Errorf("OpenSSH's configuration gives it %s, which bridge cannot honour; %s", r.name, r.remedy)
		}
	}
	return nil
}
