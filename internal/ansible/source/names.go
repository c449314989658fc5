package source

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"bridge/groups"
)

// IsHostName reports whether name is safe as a file's name, a word of a
// command, a line of INI and a term of a pattern.
func IsHostName(name string) bool {
	return name != "" && len(name) <= 240 && name[0] != '.' && name[0] != '-' && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '.' && r != '-' && r != '_' && !unicode.IsMark(r)
	})
}

var unsafeInName = regexp.MustCompile(`^[^\pL\pN_]|[^\pL\pM\pN_.-]`)

// SafeName makes text from a cloud or a script safe as the name of a group or a host.
func SafeName(text string) string {
	if IsHostName(text) && text[0] < 0x80 {
		return text
	}
	return unsafeInName.ReplaceAllString(text, "_")
}

var withPort = regexp.MustCompile(`^(?:\[(.*:.*:.*)\]|((?:[^:\[\]]|\[[^\]]*\])+)):(\d{1,5})$`)

// CutPort splits host:22 or [2001:db8::1]:22. The port is 0 if there is none.
func CutPort(entry string) (name string, port int) {
	if strings.Contains(entry, ":") {
		if m := withPort.FindStringSubmatch(entry); m != nil {
			port, _ = strconv.Atoi(m[3])
			return m[1] + m[2], port
		}
	}
	return entry, 0
}

// HostNames returns the hosts of an entry such as web[1:3]:2222, and its port or 0.
func HostNames(entry string) (names []string, port int, err error) {
	entry, port = CutPort(entry)
	names, err = groups.ExpandRanges(entry)
	if err != nil {
		return nil, 0, err
	}
	if !IsHostName(names[0]) {
		_, err := netip.ParseAddr(names[0])
		if err != nil || strings.Contains(names[0], "%") {
			return nil, 0, fmt.Errorf("%q is not the name of a host; write one name or address, and put globs in groups.txt", entry)
		}
	}
	return names, port, nil
}
