package playbooks

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/ansible/template"
)

// Files puts files from the secrets folder on hosts.
type Files []File

// A File is one entry of a files play. Src and Dest may hold {{ variables }}.
type File struct {
	Src   string `yaml:"src"`   // under secrets.dir, with or without its .age
	Dest  string `yaml:"dest"`  // an absolute path on the host
	Owner string `yaml:"owner"` // a name or a number; root by default
	Group string `yaml:"group"` // likewise
	Mode  string `yaml:"mode"`  // octal; 0600 by default
	State string `yaml:"state"` // present, the default, or absent
}

// Absent reports whether the file is to be removed.
func (f File) Absent() bool { return f.State == "absent" }

var (
	octalMode = regexp.MustCompile(`^0?[0-7]{3,4}$`)
	account   = regexp.MustCompile(`^\w[\w.@$-]*$`)
)

func (f *Files) validate() error {
	if len(*f) == 0 {
		return errors.New("files is empty; list entries with src and dest")
	}
	for i, file := range *f {
		err := file.validate()
		if err == nil && slices.ContainsFunc((*f)[:i], func(earlier File) bool { return path.Clean(earlier.Dest) == path.Clean(file.Dest) }) {
			err = fmt.Errorf("%s is listed twice; keep one of the two", file.Dest)
		}
		if err != nil {
			return fmt.Errorf("entry %d of files: %w", i+1, err)
		}
	}
	return nil
}

func (f File) validate() error {
	switch {
	case f.State != "" && f.State != "present" && !f.Absent():
		return fmt.Errorf("state is %q; use present or absent", f.State)
	case f.Dest == "":
		return errors.New("there is no dest; give the file's path on the host")
	case !path.IsAbs(f.Dest) && !strings.HasPrefix(f.Dest, "{{"), strings.HasSuffix(f.Dest, "/"):
		return fmt.Errorf("dest is %q; give an absolute path that ends in the file's name", f.Dest)
	case f.Src == "" && !f.Absent():
		return errors.New("there is no src; give a path under secrets.dir, or state: absent")
	case f.Mode != "" && !octalMode.MatchString(f.Mode):
		return fmt.Errorf(`mode is %q; write it in octal, such as "0640"`, f.Mode)
	}
	for _, name := range []string{f.Owner, f.Group} {
		if name != "" && !account.MatchString(name) {
			return fmt.Errorf("%q cannot be an owner or a group; give one name or number", name)
		}
	}
	return template.Check([]any{f.Src, f.Dest})
}
