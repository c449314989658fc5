package lint

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bridge/inventory"
)

func TestWhichVariableNamesAreMistakes(t *testing.T) {
	for name, want := range map[string]typo{
		"ansible_host":               {},
		"ansible_python_interpreter": {},
		"port":                       {},
		"ansible_prot":               {"ansible_prot is ignored", `did you mean "ansible_port"?`},
		"ansible_ssh_pass":           {"ansible_ssh_pass is ignored", useKey},
		"ansible_become_pass":        {"ansible_become_pass is ignored", useSudo},
	} {
		if got := nameTypo(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestWhichValuesAreMistakes(t *testing.T) {
	for variables, want := range map[string]string{
		"ansible_become_method=ansible.builtin.sudo ansible_become_user=root": "",
		"ansible_become_method=su":              "ansible_become_method is ignored",
		"ansible_become_user=app":               "ansible_become_user is ignored",
		"ansible_become=no ansible_user=root":   "",
		"ansible_become=False ansible_user=app": "ansible_become is ignored",
		"ansible_become=yes ansible_user=app":   "",
		"ansible_host=2001:db8::1":              "",
		"ansible_ssh_host=[2001:db8::1]:22":     "ansible_ssh_host holds a port",
		"ansible_port=65535 ansible_ssh_port=1": "",
		"ansible_port=65536":                    "ansible_port is not a port number",
		"ansible_ssh_port=0":                    "ansible_ssh_port is not a port number",
	} {
		h := &inventory.Host{Vars: map[string]any{}}
		for assignment := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(assignment, "=")
			h.Vars[name] = value
		}
		var causes []string
		for _, found := range valueTypos(h) {
			causes = append(causes, found.cause)
		}
		if got := strings.Join(causes, "; "); got != want {
			t.Errorf("%s: got %q, want %q", variables, got, want)
		}
	}
}

func TestASecretIsExposedIfOthersCanReachAndReadItsText(t *testing.T) {
	dir := t.TempDir()
	chmod := func(name string, mode os.FileMode) {
		if err := os.Chmod(filepath.Join(dir, name), mode); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"open.yaml", "own.yaml", "deep/key", "closed/key", "key.age", "README.md", ".gitignore", ".git/config"} {
		file := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte("word: text\n"), 0o600)); err != nil {
			t.Fatal(err)
		}
		chmod(name, 0o644)
		chmod(filepath.Dir(name), 0o711)
	}
	chmod("own.yaml", 0o640)
	chmod("closed", 0o754)
	if got, want := exposedIn(dir), []string{"deep/key", "open.yaml"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	chmod(".", 0o750)
	if got := exposedIn(dir); got != nil {
		t.Errorf("in a closed folder: got %q", got)
	}
}
