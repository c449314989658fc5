package inventory

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"bridge/internal/text/textfile"
)

// usualDisables are the files that sites usually disable hosts in. Each comes with
// the form of a line that disables, and with how to make bridge read it.
var usualDisables = []struct {
	name   string
	line   *regexp.Regexp
	remedy string
}{
	{"emergency", regexp.MustCompile(`^[^#;\[]`), "set inventory.emergency to it"},
	{"groups.txt", regexp.MustCompile(`(?i)^(disabled|emergency)\s+[^\s#]`), "add it to inventory.sources"},
}

// warnOfUnreadDisables reports the files beside bridge.yaml in which an operator
// has disabled hosts, but which bridge.yaml does not name.
func (s *sources) warnOfUnreadDisables() {
	if s.opts.Dir == "" {
		return
	}
	for _, usual := range usualDisables {
		file := filepath.Join(s.opts.Dir, usual.name)
		info, err := os.Stat(file)
		if err != nil || !info.Mode().IsRegular() || holdsFile(s.skipped, info) || holdsFile(s.seen, info) {
			continue
		}
		text, err := textfile.Read(file)
		if err != nil || hasLine(text, usual.line) {
			s.opts.Warn(file + " is not read, so it disables no host; " + usual.remedy + ", or remove it")
		}
	}
}

func hasLine(text []byte, form *regexp.Regexp) bool {
	for _, line := range textfile.Lines("", text) {
		if form.MatchString(line) {
			return true
		}
	}
	return false
}

func holdsFile(files []os.FileInfo, file os.FileInfo) bool {
	return slices.ContainsFunc(files, func(f os.FileInfo) bool { return os.SameFile(f, file) })
}
