package expr

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"bridge/internal/yaml11"
)

// cases returns variables, and expressions that are true of them. A lab test
// asks Ansible the same.
func cases(t testing.TB) (map[string]any, []string) {
	root, err := yaml11.Read("testdata/vars.json")
	text, errText := os.ReadFile("testdata/true.txt")
	if err := errors.Join(err, errText); err != nil {
		t.Fatal(err)
	}
	return root.Value().(map[string]any), strings.Split(strings.TrimSpace(string(text)), "\n")
}

func evaluate(text string, vars map[string]any) (bool, error) {
	x, err := ParseCondition(text)
	if err != nil {
		return false, err
	}
	return x.True(vars, false)
}

func TestTruths(t *testing.T) {
	vars, truths := cases(t)
	for _, text := range truths {
		for text, want := range map[string]bool{text: true, "not (" + text + ")": false} {
			if got, err := evaluate(text, vars); got != want || err != nil {
				t.Errorf("%s is %v, %v", text, got, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	vars, _ := cases(t)
	for text, want := range map[string]string{
		"false and host | b64encode":    "unknown filter b64encode",
		"host | match('w')":             `write "is match"`,
		"host.title()":                  "unknown method title",
		"host is version('1', '>')":     "unknown test version",
		"lookup('pipe', 'id')":          "functions are not supported",
		"false and host is match('(')":  "not a valid regex",
		"host.startswith('w', 3)":       "does not take that argument",
		"host.startswith()":             "lacks an argument",
		"host[::2]":                     "unexpected :",
		"n ** 2":                        "unexpected *",
		"n == 4 && n":                   "as words",
		"n = 4":                         "unexpected =",
		"n ==":                          "ends too early",
		"'a":                            "quote is not closed",
		"{{ n }}":                       "remove the {{",
		strings.Repeat("(", 500):        "limit of 100 levels",
		strings.Repeat("not ", 500):     "limit of 100 levels",
		strings.Repeat("n or ", 20_000): "longer than the limit",
		"missing != 'x'":                "missing is undefined",
		"text > 3":                      "cannot compare text with a whole number",
		"n.lower()":                     "needs text",
		"n / 0":                         "division by zero",
		"host" + strings.Repeat(" | replace('', host)", 9): "longer than the limit",
	} {
		if _, err := evaluate(text, vars); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.40s gives %v, want %q", text, err, want)
		}
	}
}

func TestAComposedBackslashIsPlain(t *testing.T) {
	x, err := ParseValue(`'web02' | regex_replace('([a-z]+)\d+', '\1')`)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := x.Composed(nil); got != "web" {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzExpr(f *testing.F) {
	vars, truths := cases(f)
	for _, text := range truths {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		Literal(text)
		holds, err := evaluate(text, vars)
		if opposite, errNot := evaluate("not ("+text+")", vars); err == nil && errNot == nil && holds == opposite {
			t.Errorf("both it and its negation are %v", holds)
		}
	})
}
