package filestamp

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestASetSeesEachKindOfChange(t *testing.T) {
	for name, change := range map[string]func(dir string) error{
		"nothing":         nil,
		"the same size":   func(dir string) error { return os.WriteFile(dir+"/file", []byte("new"), 0o600) },
		"a new neighbour": func(dir string) error { return os.WriteFile(dir+"/other", nil, 0o600) },
		"a removal":       func(dir string) error { return os.Remove(dir + "/file") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if err := os.WriteFile(dir+"/file", []byte("old"), 0o600); err != nil {
				t.Fatal(err)
			}
			time.Sleep(Of(dir).Tick())
			var files Set
			for _, name := range []string{".", "file", "absent"} {
				files.Add(filepath.Join(dir, name))
			}
			if change != nil {
				if err := change(dir); err != nil {
					t.Fatal(err)
				}
			}
			if got := files.Unchanged(); got != (change == nil) {
				t.Errorf("Unchanged() = %v", got)
			}
		})
	}
}
