package playbooks

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/ansible/template"
)

var (
	// fieldUse matches NAME.FIELD or NAME['FIELD'], and a parenthesis that makes it a call.
	fieldUse     = regexp.MustCompile(`(?:^|[^\w.])(\w+)(?:\.(\w+)|\[['"](\w+)['"]\])(\s*\()?`)
	viaLocalhost = regexp.MustCompile(`hostvars(\.localhost|\[['"]localhost['"]\])\.`)
)

// CheckRegistered refuses a play that reads a field of a registered value, such as
// result.rc, if the earlier play that registers the value does not give that field.
func CheckRegistered(plays []Play) error {
	registered := map[string]Play{}
	for _, play := range plays {
		for _, expression := range template.Expressions(strings.Join(play.Templates(), "\n")) {
			for _, m := range fieldUse.FindAllStringSubmatch(viaLocalhost.ReplaceAllString(expression, ""), -1) {
				source, ok := registered[m[1]]
				_, has, _ := strings.Cut(source.Register, ".")
				has, field := cmp.Or(has, "stdout"), m[2]+m[3]
				if ok && field != has && m[4] == "" {
					return fmt.Errorf("%s: %s has no field %s: what %s registers has only %s; write {{ %[2]s.%[5]s }}", play.Source, m[1], field, source.Source, has)
				}
			}
		}
		if name, _, _ := strings.Cut(play.Register, "."); name != "" {
			registered[name] = play
		}
	}
	return nil
}

// Templates returns the play's texts that can hold placeholders.
func (p *Play) Templates() []string {
	texts := []string{p.Check}
	switch action := p.Action.(type) {
	case *Run:
		texts = append(texts, action.Command)
	case *Puppet:
		texts = append(texts, textsIn(action.Facts)...)
	case *Salt:
		if action.Pillar != nil {
			texts = append(texts, textsIn(action.Pillar.Value())...)
		}
	case *Files:
		for _, file := range *action {
			texts = append(texts, file.Src, file.Dest)
		}
	case *Certificate:
		texts = slices.Concat(texts, []string{action.Key, action.Cert, action.CACert, action.CRL}, action.Names)
	}
	return texts
}

func textsIn(value any) (texts []string) {
	switch v := value.(type) {
	case string:
		return []string{v}
	case []any:
		for _, item := range v {
			texts = append(texts, textsIn(item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			texts = append(texts, textsIn(v[key])...)
		}
	}
	return texts
}
