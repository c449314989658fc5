package template

import (
	"os/exec"
	"reflect"
	"strings"
	"testing"
)

func FuzzCommandKeepsValuesAsText(f *testing.F) {
	for _, value := range []string{"plain", `it's "quoted"`, "$(echo x) `echo y` $HOME", "a  b\n* ; \\", "{{ v }}"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if value == "" || strings.Contains(value, "\x00") || len(value) > 1000 {
			return
		}
		for _, use := range []string{
			`printf %s. {{ v }}`, `printf %s "{{v}}."`, `printf %s '{{ v }}.'`,
			`printf %s "$(printf %s. {{ v }})"`, "# don't\nprintf %s. {{ v }}",
			": $(( (1) << 2 )) `true`; printf %s. {{ v }}", `printf %s "$( (true); printf %s. {{ v }})"`,
		} {
			command, err := Command(use, func(string) any { return value })
			if err != nil {
				t.Fatal(err)
			}
			if out, err := exec.Command("sh", "-c", command).Output(); err != nil || string(out) != value+"." {
				t.Errorf("%s printed %q (%v), want %q", command, out, err, value+".")
			}
		}
	})
}

func TestCommandRefusesWhatItCannotQuote(t *testing.T) {
	for _, command := range []string{"cat <<EOF\n{{ v }}\nEOF", "echo $(( (1) + {{ v }} ))", "echo \"`echo {{ v }}`\""} {
		if err := CheckCommand(command); err == nil || !strings.Contains(err.Error(), "start the command with v=") {
			t.Errorf("%s gave %v", command, err)
		}
	}
}

func TestText(t *testing.T) {
	vars := func(name string) any { return map[string]any{"n": 22, "a.b": "x", "empty": ""}[name] }
	for text, want := range map[string]string{
		"{{ n }}-{{a.b}}":                          "22-x",
		"{{ '{{' }}.State}}":                       "{{.State}}",
		"{{ missing }}":                            "error: {{ missing }} is undefined",
		"{{ empty }}":                              "error: {{ empty }} is empty",
		"{{ n | default(1) }}":                     "22",
		"docker -f {{.State}} ":                    "error: what follows {{ is not an expression",
		"{{ n + 1 }}/{{ {'a': {'b': '}}'}}.a.b }}": "23/}}",
		"{{ missing | upper }}":                    "error: {{ missing | upper }} is undefined",
		"{{ empty | trim }}":                       "error: {{ empty | trim }} is empty",
		"<{{ missing | default('') }}>":            "<>",
		"{{ n | shuffle }}":                        "error: what follows {{ is not an expression",
		"{{ n":                                     "error: what follows {{ is not an expression (it is not closed)",
	} {
		got, err := Text(text, vars)
		if err != nil {
			got = "error: " + err.Error()
		}
		if !strings.HasPrefix(got, want) || err == nil && got != want {
			t.Errorf("%s gave %q, want %q", text, got, want)
		}
	}
}

func TestAWholePlaceholderKeepsItsType(t *testing.T) {
	vars := func(name string) any {
		return map[string]any{"n": 22, "groups": map[string]any{"web": []any{"a", "b"}}}[name]
	}
	got, err := Value([]any{"{{ groups.web }}", "{{ n }}", "{{ n > 1 }}", "{{ n }} ", "{{ groups.web.1 }}", "x{{ groups.web }}"}, vars)
	if want := []any{[]any{"a", "b"}, 22, true, "22 ", "b", `x["a","b"]`}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v", got, err)
	}
}
