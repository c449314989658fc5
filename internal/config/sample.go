package config

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

//go:embed sample
var sample embed.FS

// WriteSample writes a small working site into dir, and returns its files. If
// any of them exists, it writes nothing. A site outside the default folder
// keeps its state and logs to itself.
func WriteSample(dir string) ([]string, error) {
	site, _ := fs.Sub(sample, "sample")
	var names, files []string
	err := fs.WalkDir(site, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file := filepath.Join(dir, name)
		if _, err := os.Lstat(file); err == nil {
			return fmt.Errorf("%s exists, and init never overwrites; name an empty folder", file)
		}
		names, files = append(names, name), append(files, file)
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		text, _ := fs.ReadFile(site, name)
		if name == "bridge.yaml" && files[i] != DefaultFile {
			text = []byte(strings.NewReplacer("/var/lib/bridge", "state", "/var/log/bridge", "logs").Replace(string(text)))
		}
		mode := fs.FileMode(0o755)
		if strings.HasPrefix(name, "secrets/") {
			mode = 0o700
		}
		if err := os.MkdirAll(filepath.Dir(files[i]), mode); err != nil {
			return nil, err
		}
		if err := os.WriteFile(files[i], text, mode&0o666); err != nil {
			return nil, err
		}
	}
	return files, nil
}
