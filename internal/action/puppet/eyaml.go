package puppet

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/secrets"
	"bridge/internal/site"
	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// A run decrypts only the values that Hiera looks up. This file is for the commands that
// must know them all, such as check and secrets, and for the mask of other plays.

// otherMethod matches a value that only a plugin of hiera-eyaml can decrypt.
var otherMethod = regexp.MustCompile(`ENC\[(?:[A-OQ-Z]|P[^K])[A-Z0-9_]*,`)

// decryptAll decrypts the environment's values with bridge's key, and has them masked.
func (e *environment) decryptAll(store *secrets.Store, keyFile string) *hieraData {
	if keyFile == "" {
		return &hieraData{}
	}
	levels := slices.DeleteFunc(e.levels(true), func(l level) bool { return !l.eyaml })
	d := e.search(levels, func(f *dataFile, text []byte) bool {
		if !secrets.HasEyaml(text) {
			return false
		}
		if err := f.decrypt(store, text); !otherMethod.Match(text) {
			f.err = err
		}
		return true
	})
	for _, l := range d.levels {
		own, err := os.Stat(l.key)
		bridges, _ := os.Stat(keyFile)
		for _, file := range l.chosen {
			if err == nil && !os.SameFile(own, bridges) { // the compiler has another key to try
				d.files[file].err = nil
			}
		}
	}
	return d
}

func (f *dataFile) decrypt(store *secrets.Store, text []byte) error {
	decrypted, err := store.DecryptFile(f.name, text)
	if err != nil {
		return err
	}
	text, _ = textfile.Decode(text) // DecryptFile has decoded and parsed it without an error
	original, _ := yaml11.Parse(f.name, text)
	if secret := encryptedPart(original, decrypted.Root); secret != nil {
		f.secrets = secret.Pairs
	}
	return nil
}

// encryptedPart returns a file's decrypted form with only the values that differ, or nil if none does.
func encryptedPart(original, decrypted *yaml11.Node) *yaml11.Node {
	if original.Text != decrypted.Text {
		return decrypted
	}
	part := &yaml11.Node{Pos: decrypted.Pos, Kind: decrypted.Kind}
	for i, item := range original.Items {
		if secret := encryptedPart(item, decrypted.Items[i]); secret != nil {
			part.Items = append(part.Items, secret)
		}
	}
	for i, p := range original.Pairs {
		if secret := encryptedPart(p.Value, decrypted.Pairs[i].Value); secret != nil {
			part.Pairs = append(part.Pairs, yaml11.Pair{Key: p.Key, Value: secret})
		}
	}
	if part.Items == nil && part.Pairs == nil {
		return nil
	}
	return part
}

// encryptedFiles returns the files whose values a node may look up: those that the bastion can tell
// its hierarchy reaches, and those that its code last chose. Each has only its encrypted keys.
// The problems would fail a lookup.
func (n *node) encryptedFiles() (files []secrets.File, problems []error) {
	d := n.env.encrypted()
	var own []string
	for _, l := range d.levels {
		certain, possible := l.reach(l.chosen, n.variable)
		own = append(own, certain...)
		for _, file := range possible {
			if n.accepted != nil && slices.Contains(n.accepted.Files, d.files[file].name) {
				own = append(own, file)
			}
		}
	}
	for _, l := range d.levels {
		_, possible := l.reach(l.chosen, n.variable)
		at := slices.IndexFunc(possible, func(file string) bool { return !slices.Contains(own, file) })
		if fact := l.untrustedFact(n.variable); at >= 0 && fact != "" {
			problems = append(problems, l.Errorf("in the level %q, %w", l.name, untrustedFact(fact, d.files[possible[at]].name)))
		}
	}
	for _, file := range own {
		f := d.files[file]
		if f.err != nil {
			problems = append(problems, f.err)
		} else if !slices.Contains(secrets.Names(files), f.name) {
			files = append(files, secrets.File{Name: f.name, Root: &yaml11.Node{Kind: yaml11.Map, Pairs: f.secrets}})
		}
	}
	return files, problems
}

// untrustedFact returns a fact that chooses the level's files and that the bastion does not know. Any
// other variable may be the manifest's, which only a compile shows.
func (l *level) untrustedFact(variable scope) string {
	for _, name := range l.variables() {
		_, known := variable(name)
		fact := strings.Join(factName(name), ".")
		_, followsFromName := fromCertname(fact, "")
		if !known && !followsFromName && len(factName(name)) < len(segments(name)) {
			return fact
		}
	}
	return ""
}

// factName returns the segments of a variable's name, without a leading facts.
func factName(variable string) []string {
	parts := segments(variable)
	if len(parts) > 1 && parts[0] == "facts" {
		return parts[1:]
	}
	return parts
}

// refuseEyamlOnHosts returns an error if hosts would compile values that only the bastion has the key to.
func refuseEyamlOnHosts(g *site.Generation, e *environment) error {
	if e.master != nil || g.Secrets.EyamlKey == "" {
		return nil
	}
	return e.needsKey()
}

// findEncryptedValue returns an error that names the first level with encrypted values.
func (e *environment) findEncryptedValue() error {
	for _, l := range e.levels(true) {
		if !l.eyaml {
			continue
		}
		for _, file := range l.files(e.tree) {
			if text, _ := fs.ReadFile(e.tree, file); secrets.HasEyaml(text) {
				return fmt.Errorf("%s has encrypted values, which only a compile on the bastion decrypts; set puppet.compile: bastion in bridge.yaml, or move them to secrets.dir", e.onBastion(file))
			}
		}
	}
	return nil
}
