package template

import (
	"os/exec"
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
		"{{ n }}-{{a.b}}":       "22-x",
		"{{ '{{' }}.State}}":    "{{.State}}",
		"{{ missing }}":         "error: {{ missing }} is undefined",
		"{{ empty }}":           "error: {{ empty }} is empty",
		"{{ n | default(1) }}":  "error: only a variable's name",
		"docker -f {{.State}} ": "error: only a variable's name",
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
