package source

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/ansible/ini"
)

// This file tells the formats apart.

// FirstLine returns the first line that is neither blank nor a comment.
func FirstLine(text []byte) string {
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = bytes.TrimSpace(line)
		if len(line) > 0 && line[0] != '#' && line[0] != ';' {
			return string(line)
		}
	}
	return ""
}

var yamlStart = regexp.MustCompile(`^(---|%YAML|\{|-(\s|$)|\[(\s*["'\]]|$|[^\]]*,)|("[^"]*"|'[^']*'|[^\s=#]*[^\s=#:])\s*:(\s|$))`)

// IsYAML tells YAML from INI by the content, since Ansible reads either under any name.
func IsYAML(file string, text []byte) bool {
	line := FirstLine(text)
	return yamlStart.MatchString(line) || line == "" && hasYAMLName(file) && !bytes.Contains(text, []byte(";"))
}

func hasYAMLName(file string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(file))
}

var (
	commentThenJSON = regexp.MustCompile(`\A(?:\s*(?:(?://|[#;]).*\n|/\*(?s:.*?)\*/))+\s*(\{)`)
	yamlComments    = regexp.MustCompile(`\A(\s*#.*\n)*\s*\z`)
)

// commentedJSON reports whether a text is JSON after a comment, which no format allows.
// After # comments it may be a YAML inventory, so there only a script's list counts.
func commentedJSON(text []byte) bool {
	at := commentThenJSON.FindSubmatchIndex(text)
	return at != nil && (isList(text[at[2]:]) || !yamlComments.Match(text[:at[2]]))
}

var listKey = regexp.MustCompile(`"_meta"\s*:|"(hosts|children)"\s*:\s*\[`)

// isList tells a script's JSON from a YAML inventory that is written as JSON.
func isList(text []byte) bool {
	var top map[string]json.RawMessage
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return false
	}
	if json.Unmarshal(text, &top) != nil {
		return listKey.Match(text) // a broken list should get an error about JSON, and not about YAML
	}
	if top["plugin"] != nil {
		return false
	}
	isArray := func(value json.RawMessage) bool { return bytes.HasPrefix(value, []byte("[")) }
	for name, value := range top {
		var group struct{ Hosts, Children json.RawMessage }
		_ = json.Unmarshal(value, &group) // it may be a list
		if name == "_meta" || isArray(value) || isArray(group.Hosts) || isArray(group.Children) {
			return true
		}
	}
	return false
}

// IsTxt reports whether a file's name ends in .txt, as that of a groups.txt does.
func IsTxt(file string) bool { return strings.EqualFold(filepath.Ext(file), ".txt") }

var (
	anySection = regexp.MustCompile(`(?m)^\s*\[`)
	assignment = regexp.MustCompile(`^[\w.-]+=`)
)

// isRules tells a groups.txt from a list of hosts.
func isRules(file string, text []byte) bool {
	line, _ := ini.CutComment(FirstLine(text))
	fields := strings.Fields(line)
	return strings.EqualFold(filepath.Base(file), "groups.txt") && !strings.HasPrefix(line, "[") ||
		IsTxt(file) && len(fields) > 1 && !assignment.MatchString(fields[1]) && !anySection.Match(text)
}
