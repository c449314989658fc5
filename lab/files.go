package lab

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
)

// Modules holds Debian's Puppet modules, each under a name such as puppetlabs-stdlib.
const Modules = Tools + "/puppet-modules/usr/share/puppet/modules.available"

// ModuleName returns the name by which Puppet knows one of Modules.
func ModuleName(module string) string {
	_, name, _ := strings.Cut(module, "-")
	return strings.ReplaceAll(name, "-", "_")
}

// Run runs a script, which stops at its first failure, and returns its standard
// output. The script finds the arguments in $1 and so on.
func (h *Host) Run(script string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := h.Command("set -e\n" + script)
	cmd.Args, cmd.Stdout, cmd.Stderr = append(append(cmd.Args, "sh"), args...), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		said := stdout.String() + stderr.String()
		return stdout.String(), fmt.Errorf("%s: %.60q: %w\n%s", h.Name, script, err, said[max(0, len(said)-4000):])
	}
	return stdout.String(), nil
}

// Write writes files, by their paths under a folder of the host. One that starts with #! is executable.
func (h *Host) Write(dir string, files map[string]string) error {
	root, err := os.OpenRoot(h.Path("/")) // or an absolute link would lead to this machine's own files
	if err != nil {
		return err
	}
	defer root.Close()
	for name, text := range files {
		file, mode := path.Join(".", dir, name), os.FileMode(0o644)
		if strings.HasPrefix(text, "#!") {
			mode = 0o755
		}
		err = errors.Join(err, root.MkdirAll(path.Dir(file), 0o755), root.WriteFile(file, []byte(text), mode))
	}
	return err
}
