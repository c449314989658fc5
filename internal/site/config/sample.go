package config

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed sample
var sample embed.FS

// WriteSample writes a small working site into dir, and returns its files. A file
// that is already as it would be written is left alone, as after the package has
// been installed. If any other exists, nothing is written. A site outside the default folder
// keeps its state and logs to itself.
func WriteSample(dir string) ([]string, error) {
	site, _ := fs.Sub(sample, "sample")
	var files []string
	missing := map[string][]byte{} // by name in the sample
	err := fs.WalkDir(site, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file := filepath.Join(dir, name)
		files = append(files, file)
		text, _ := fs.ReadFile(site, name)
		if name == "bridge.yaml" && file != DefaultFile {
			text = []byte(strings.NewReplacer("/var/lib/bridge", "state", "/var/log/bridge", "logs").Replace(string(text)))
		}
		if _, err := os.Lstat(file); err != nil {
			missing[name] = text
		} else if old, _ := os.ReadFile(file); !bytes.Equal(old, text) {
			return fmt.Errorf("%s exists, and init never overwrites; name an empty folder", file)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		file := filepath.Join(dir, name)
		mode := fs.FileMode(0o755)
		if strings.HasPrefix(name, "secrets/") {
			mode = 0o700
		}
		if err := os.MkdirAll(filepath.Dir(file), mode); err != nil {
			return nil, err
		}
		if err := os.WriteFile(file, missing[name], mode&0o666); err != nil {
			return nil, err
		}
	}
	return files, nil
}
