package lint

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/remote"
	"bridge/internal/secrets"
	"bridge/internal/text/plain"
)

// permissions warns of keys and secrets that any user of the bastion can read.
func (l *linter) permissions() {
	keys := []string{l.SSH.IdentityFile, l.Secrets.AgeIdentity, l.Secrets.EyamlKey}
	info, err := os.Stat(l.Secrets.VaultPasswordFile)
	if err == nil && info.Mode()&0o111 == 0 { // a script only fetches the password
		keys = append(keys, l.Secrets.VaultPasswordFile)
	}
	if l.SSH.IdentityFile == "" {
		keys = append(keys, remote.DefaultIdentities()...)
	}
	keys = append(keys, l.KeyFiles()...)
	authorities, _ := filepath.Glob(filepath.Join(l.StateDir, "ca", "*", "*.key")) // none, if state_dir is no valid glob
	keys = append(keys, authorities...)
	broker, _ := l.Broker()
	if broker != nil && broker.Password != "" {
		keys = append(keys, l.Notify.MQTT)
	}
	if l.Clouds != nil {
		for _, file := range l.Clouds.Files {
			text, err := os.ReadFile(file)
			if err == nil && l.Mask.String(string(text)) != string(text) {
				keys = append(keys, file)
			}
		}
	}
	for _, key := range keys {
		if othersMay(key, 0o004) {
			l.Warn(fmt.Sprintf("others can read %s; run chmod o-rwx %[1]s", key))
		}
	}
	if exposed := exposedIn(l.Secrets.Dir); len(exposed) > 0 {
		l.Warn(fmt.Sprintf("others can read %s in %s; run chmod -R o-rwx %[2]s", plain.Some(exposed), l.Secrets.Dir))
	}
	for _, file := range []string{l.File, l.Inventory.Emergency} {
		if othersMay(file, 0o002) {
			l.Warn(fmt.Sprintf("others can write %s; run chmod o-w %[1]s", file))
		}
	}
}

func othersMay(path string, bit fs.FileMode) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&bit != 0
}

// exposedIn returns the unencrypted files of a folder that others can reach and read.
func exposedIn(dir string) (names []string) {
	if dir == "" {
		return nil
	}
	// What cannot be listed has been reported by secrets.Open.
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch path := filepath.Join(dir, name); {
		case err != nil:
		case entry.IsDir() && (!othersMay(path, 0o001) || entry.Name() == ".git"):
			return fs.SkipDir
		case entry.IsDir(), strings.HasPrefix(entry.Name(), ".git"), slices.Contains([]string{".age", ".eyaml", ".md"}, filepath.Ext(name)):
		case othersMay(path, 0o004) && !secrets.IsEncryptedFile(path):
			names = append(names, name)
		}
		return nil
	})
	return names
}
