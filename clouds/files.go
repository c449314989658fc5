package clouds

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/system/fspath"
	"bridge/internal/yaml11"
)

// searchPath returns the folders that openstacksdk looks in.
func searchPath() []string {
	dirs := []string{"."}
	if dir := os.Getenv("XDG_CONFIG_HOME"); dir != "" {
		dirs = append(dirs, filepath.Join(dir, "openstack"))
	}
	if home, err := os.UserHomeDir(); err == nil {
		dirs = append(dirs, filepath.Join(home, ".config", "openstack"))
	}
	return append(dirs, "/etc/xdg/openstack", "/etc/openstack")
}

func candidates(stem string, dirs ...string) []string {
	var paths []string
	for _, dir := range dirs {
		for _, suffix := range []string{".yaml", ".yml", ".json"} {
			paths = append(paths, absolute(filepath.Join(dir, stem+suffix)))
		}
	}
	return paths
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// find reads the file that a variable names, or else the first readable one of
// some name in dirs. If there is none, the node has no File.
func (l *loader) find(variable, stem string, dirs []string) (*yaml11.Node, error) {
	paths, named := candidates(stem, dirs...), os.Getenv(variable)
	if named != "" {
		paths = slices.Insert(paths, 0, absolute(named))
	}
	for i, path := range paths {
		if _, err := os.Stat(path); err != nil {
			if i == 0 && named != "" {
				l.Warn(fmt.Sprintf("$%s is skipped: %v", variable, err))
			}
			continue
		}
		root, err := yaml11.Read(path)
		if !errors.Is(err, fs.ErrPermission) {
			return root, err
		}
		l.Warn(path + " is skipped: permission denied")
	}
	return &yaml11.Node{}, nil
}

// readFiles reads clouds.yaml, secure.yaml and clouds-public.yaml. If Options name
// a clouds.yaml, the files beside it come before any on the search path.
func (l *loader) readFiles() error {
	var root *yaml11.Node
	var err error
	dirs := searchPath()
	if l.File != "" {
		root, err = yaml11.Read(absolute(l.File))
		if _, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf("%w; correct inventory.openstack.clouds_file", err)
		}
		dirs = slices.Insert(dirs, 0, filepath.Dir(l.File))
	} else {
		root, err = l.find("OS_CLIENT_CONFIG_FILE", "clouds", dirs)
		if err == nil {
			dirs = append(dirs, filepath.Dir(root.File))
		}
	}
	if err != nil {
		return err
	}
	l.File = root.File
	secure, err := l.find("OS_CLIENT_SECURE_FILE", "secure", dirs)
	if err != nil {
		return err
	}
	public, err := l.find("", "clouds-public", dirs)
	if err != nil {
		return err
	}
	l.public = public.Get("public-clouds")

	for _, file := range []*yaml11.Node{root, secure, public} {
		if err := file.CheckQuoting(); err != nil {
			return err
		}
		before := len(l.Secrets)
		l.notePrivate("", file)
		if file.File != "" && (file != public || len(l.Secrets) > before) {
			l.Files = append(l.Files, file.File)
		}
	}
	if l.File != "" {
		for i, path := range candidates("secure", filepath.Dir(l.File)) {
			_, err := os.Lstat(path)
			if err == nil || i == 0 {
				l.Files = append(l.Files, path)
			}
		}
	}
	if err := l.add(root, false); err != nil {
		return err
	}
	if err := l.add(secure, true); err != nil {
		return err
	}
	for _, c := range l.clouds {
		l.noteCertificate(c.settings)
	}
	return nil
}

// notePrivate collects the secrets and client keys at or under a key.
func (l *loader) notePrivate(key string, n *yaml11.Node) {
	for _, p := range n.Pairs {
		l.notePrivate(canonical(p.Key.Text), p.Value)
	}
	for _, item := range n.Items {
		l.notePrivate(key, item)
	}
	if n.Kind != yaml11.Scalar || n.Text == "" {
		return
	}
	switch key[strings.LastIndex(key, "_")+1:] {
	case "password", "passcode", "secret", "token":
		l.Secrets = append(l.Secrets, n.Text)
	case "key":
		if key == "key" {
			l.Files = append(l.Files, pathOf(n))
		} else {
			l.Secrets = append(l.Secrets, n.Text)
		}
	}
}

// noteCertificate collects a client certificate that holds its own key.
func (l *loader) noteCertificate(s settings) {
	if s.text("cert") != "" && s.text("key") == "" {
		l.Files = append(l.Files, pathOf(s["cert"]))
	}
}

// pathOf returns the file that a value names, or "". A relative path starts at
// the folder of the file that holds it.
func pathOf(n *yaml11.Node) string {
	if n == nil || n.Text == "" {
		return ""
	}
	return fspath.Abs(absolute(filepath.Dir(n.File)), n.Text)
}
