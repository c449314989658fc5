package secrets

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	everyone    = "common" // the owner of common.yaml
	filesFolder = "files"  // where the sources of files plays belong
	ageSuffix   = ".age"

	// Files of up to alwaysMasked bytes are masked even if no play names them. So are larger ones,
	// until their sizes add up to largeMasked.
	alwaysMasked = 64 << 10
	largeMasked  = 2 << 20
)

var (
	// ownerFolders hold a file or a folder for each host or group.
	ownerFolders = []string{"host_vars", "group_vars", "fqdn", "group"}

	yamlSuffix = regexp.MustCompile(`\.(e?ya?ml|json)$`)
	sopsSuffix = regexp.MustCompile(`\.sops\.(ya?ml|json)$`)
	// leftover matches what editors, patch and package managers leave behind.
	leftover = regexp.MustCompile(`[~#]$|\.(bak|old|orig|rej|save|swp|tmp|dpkg-\w+|rpm(new|save))$|\.(e?ya?ml|json)\.[^/]*$`)
	// ignoredFiles matches READMEs and hidden files.
	ignoredFiles = regexp.MustCompile(`(^|/)(\.|README[^/]*$)`)
)

// list returns the name of every file in the folder, following symlinks, and records each path
// that it passes. The files in a folder NAME/ come after NAME.yaml.
func (s *Store) list() (names []string, err error) {
	var walk func(name string, above []fs.FileInfo) error
	walk = func(name string, above []fs.FileInfo) error {
		s.paths = append(s.paths, s.path(name))
		s.files.Add(s.path(name))
		info, err := os.Stat(s.path(name))
		s.listed[name] = info
		switch {
		case name != "." && !slices.Contains(ownerFolders, name) && (err != nil || !info.IsDir()):
			names = append(names, name) // whoever reads a broken link reports it
			return nil
		case err != nil:
			return err
		case slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }):
			return nil
		}
		entries, err := os.ReadDir(s.path(name))
		top, _, _ := strings.Cut(name, "/")
		if err != nil && (top == "." || slices.Contains(ownerFolders, top)) {
			return err
		}
		for _, folders := range []bool{false, true} {
			for _, entry := range entries {
				if entry.IsDir() != folders || entry.Name() == ".git" {
					continue
				}
				if err := walk(path.Join(name, entry.Name()), append(above, info)); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if err := walk(".", nil); err != nil {
		return nil, folderError(err)
	}
	return names, nil
}

func folderError(err error) error {
	remedy := "make it, or correct secrets.dir"
	if errors.Is(err, fs.ErrPermission) {
		remedy = "run bridge as root"
	}
	return fmt.Errorf("cannot read the secrets folder: %w; %s", err, remedy)
}

// Owner returns the host or group whose variables a file of the folder holds,
// or "" for any other file.
func Owner(file string) (name string, isGroup bool) {
	owner, _ := classify(file)
	folder, name, _ := strings.Cut(owner, "/")
	return name, strings.HasPrefix(folder, "group")
}

// classify returns whose variables a file holds, such as host_vars/NAME, and
// the file's name on a host. The owner is empty for any other file.
func classify(name string) (owner, onHost string) {
	plain := strings.TrimSuffix(name, ageSuffix)
	stem := yamlSuffix.ReplaceAllString(plain, "")
	onHost = stem + ".yaml"
	if sopsSuffix.MatchString(plain) {
		stem = strings.TrimSuffix(stem, ".sops")
	}
	parts := strings.Split(stem, "/")
	switch {
	case stem == everyone:
		return everyone, onHost
	case len(parts) == 1, !slices.Contains(ownerFolders, parts[0]), ignoredFiles.MatchString(name):
		return "", ""
	case stem == plain && leftover.MatchString(plain):
		return "", ""
	case stem == plain && len(parts) > 2 && path.Ext(plain) != "":
		return "", "" // as in Ansible, host_vars/NAME/tls.key holds no variables
	}
	return parts[0] + "/" + parts[1], onHost
}

// noteOtherFile notes a file that holds no one's variables. The folder may be shared
// with an inventory, so only what is plainly secret is masked before a play
// asks for it.
func (s *Store) noteOtherFile(name string) {
	if ignoredFiles.MatchString(name) {
		return
	}
	top, _, _ := strings.Cut(name, "/")
	plain := strings.TrimSuffix(name, ageSuffix)
	if top != filesFolder && (yamlSuffix.MatchString(plain) || leftover.MatchString(plain)) {
		s.unowned = append(s.unowned, name)
	}
	if top != filesFolder && plain == name {
		return
	}
	info := s.listed[name]
	if info != nil && info.Size() <= maxMasked && !s.isKey(info) {
		s.unmasked = append(s.unmasked, name)
	}
}

// maskOthers masks the files that noteOtherFile chose, the smallest first. Masking costs
// time and memory by the byte, so large ones may be masked only when a play names them.
func (s *Store) maskOthers() {
	slices.SortStableFunc(s.unmasked, func(a, b string) int { return cmp.Compare(s.listed[a].Size(), s.listed[b].Size()) })
	var spent int64
	for ; len(s.unmasked) > 0; s.unmasked = s.unmasked[1:] {
		if size := s.listed[s.unmasked[0]].Size(); size > alwaysMasked {
			spent += size
		}
		if spent > largeMasked {
			return
		}
		if _, err := s.Source(s.unmasked[0]); err != nil {
			s.failed = append(s.failed, err)
		}
	}
}

// Unmasked returns the files that are masked only in a run that sends them,
// because the folder has too many of their size.
func (s *Store) Unmasked() []string { return s.unmasked }
