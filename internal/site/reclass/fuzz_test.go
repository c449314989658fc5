package reclass

import (
	"encoding/json"
	"strings"
	"testing"

	"bridge/internal/text/textfile"
)

// FuzzTemplate checks that any text is refused or resolves, and that escaping
// its marks gives it back unchanged.
func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{
		"${a}", "x${d:${a}}y", `\${a}\\${a}`, `${a\}}`, "${", "${l:-1:k}", "${x}", "$[", `${a\:b}`,
		"$[ +AllEnvs exports:a if exports:b == 1.5 or self:a != exports:a ]", "$[ if exports:a == true ]",
	} {
		f.Add(seed)
	}
	syntax, pos := Syntax{}.withDefaults(), textfile.Pos{File: "fuzz"}
	known, err := data(pos, map[string]any{"a": "k", "d": map[string]any{"k": 1.5}, "l": []any{map[string]any{"k": nil}}})
	if err != nil {
		f.Fatal(err)
	}
	resolve := func(text string) (*item, error) {
		value := scalar(pos, text)
		if t, err := syntax.parseTemplate(text); err != nil {
			return nil, err
		} else if t != nil {
			value = &item{kind: templateKind, template: t}
		}
		inv := &Inventory{opts: Options{Syntax: syntax}}
		s := inv.newScope([]*file{{parameters: known}, {parameters: container(mapKind, pos, []entry{{key: "x", item: value}})}})
		s.asker = &asker{}
		return s.render(s.parameters)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if result, err := resolve(text); err == nil && (!result.final || !json.Valid(result.appendJSON(nil))) {
			t.Errorf("%q is not fully resolved", text)
		}
		if strings.Contains(text, `\$`) { // a backslash before a mark cannot be escaped
			return
		}
		result, err := resolve(strings.NewReplacer("${", `\${`, "$[", `\$[`).Replace(text))
		if err != nil || result.plain().(map[string]any)["x"] != text {
			t.Errorf("%q does not survive escaping: %v", text, err)
		}
	})
}
