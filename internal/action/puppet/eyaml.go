package puppet

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/internal/remote"
	"bridge/internal/secrets"
	"bridge/internal/textfile"
	"bridge/internal/yaml11"
)

func (f *dataFile) decrypt(store *secrets.Store, text []byte) error {
	decrypted, err := store.DecryptFile(f.name, text)
	if err != nil {
		return err
	}
	text, _ = textfile.Decode(text) // DecryptFile has decoded and parsed it without an error
	original, _ := yaml11.Parse(f.name, text)
	f.values = map[string][]byte{}
	if secret := f.encryptedPart(original, decrypted.Root); secret != nil {
		f.secrets = secret.Pairs
	}
	return nil
}

// encryptedPart notes each value that differs between a file and its decrypted
// form, and returns the latter with only those values, or nil if there is none.
func (f *dataFile) encryptedPart(original, decrypted *yaml11.Node) *yaml11.Node {
	if original.Text != decrypted.Text {
		value := []byte(decrypted.Text)
		if decrypted.Tag == "!!binary" {
			value, _ = base64.StdEncoding.DecodeString(decrypted.Text)
		}
		f.values[fmt.Sprintf("%x", sha256.Sum256([]byte(original.Text)))] = value
		return decrypted
	}
	part := &yaml11.Node{Pos: decrypted.Pos, Kind: decrypted.Kind}
	for i, item := range original.Items {
		if secret := f.encryptedPart(item, decrypted.Items[i]); secret != nil {
			part.Items = append(part.Items, secret)
		}
	}
	for i, p := range original.Pairs {
		if secret := f.encryptedPart(p.Value, decrypted.Pairs[i].Value); secret != nil {
			part.Pairs = append(part.Pairs, yaml11.Pair{Key: p.Key, Value: secret})
		}
	}
	if part.Items == nil && part.Pairs == nil {
		return nil
	}
	return part
}

// An allowance holds the encrypted files whose values a host is sent: those that its hierarchy reaches.
type allowance struct {
	files []*dataFile
	// withheld says why the host is not sent other files that it may reach. The
	// host fails only if it looks up a value in one of them.
	withheld []error
}

// allow works out a host's files from what the bastion itself knows about it.
func (d *hieraData) allow(variable scope) allowance {
	var own allowance
	possible := map[*dataLevel][]string{}
	for i := range d.levels {
		l := &d.levels[i]
		if len(l.encrypted) == 0 {
			continue
		}
		var certain []string
		certain, possible[l] = l.reach(l.encrypted, variable)
		for _, name := range certain {
			if f := d.files[name]; f.err != nil {
				own.withheld = append(own.withheld, f.err)
			} else if !slices.Contains(own.files, f) {
				own.files = append(own.files, f)
			}
		}
	}
	for i := range d.levels {
		l := &d.levels[i]
		at := slices.IndexFunc(possible[l], func(name string) bool { return !slices.Contains(own.files, d.files[name]) })
		if at >= 0 {
			own.withheld = append(own.withheld, l.untrusted(d.files[possible[l][at]], variable))
		}
	}
	return own
}

// untrusted returns the error for a level by which a host could choose its own secrets.
func (l *level) untrusted(example *dataFile, variable scope) error {
	unknown := slices.DeleteFunc(l.variables(), func(name string) bool {
		_, known := variable(name)
		return known
	})
	if len(unknown) == 0 { // a known value holds the wildcard itself
		return l.Errorf("a variable of the level %q holds a NUL; correct it in the inventory or the ENC", l.name)
	}
	fact := factName(unknown[0])
	remedy := fmt.Sprintf("add %s to puppet.trusted_facts in bridge.yaml, or set it in the play's facts or by the ENC", fact[0])
	if _, ok := fromCertname(strings.Join(fact, "."), ""); ok {
		remedy = "use %{trusted.certname}, or " + remedy
	}
	return l.Errorf("the level %q depends on the fact %s, which a host could forge, and reaches encrypted values such as those in %s; %s",
		l.name, strings.Join(fact, "."), example.name, remedy)
}

// factName returns the segments of a variable's name, without a leading facts.
func factName(variable string) []string {
	parts := segments(variable)
	if len(parts) > 1 && parts[0] == "facts" {
		return parts[1:]
	}
	return parts
}

// encryptedBy returns the variables that choose among the encrypted files.
func (d *hieraData) encryptedBy() []string {
	var names []string
	for _, l := range d.levels {
		if len(l.encrypted) > 0 {
			names = append(names, l.variables()...)
		}
	}
	return names
}

// secretFiles returns the files, by their paths on the bastion, each with only
// the keys that hold an encrypted value.
func (own allowance) secretFiles() []secrets.File {
	var files []secrets.File
	for _, f := range own.files {
		files = append(files, secrets.File{Name: f.name, Root: &yaml11.Node{Kind: yaml11.Map, Pairs: f.secrets}})
	}
	return files
}

// secret returns the file from which a host's Hiera takes the decrypted values.
func (own allowance) secret() remote.File {
	values := map[string][]byte{}
	for _, f := range own.files {
		maps.Copy(values, f.values)
	}
	var reasons []string
	for _, err := range own.withheld {
		reasons = append(reasons, err.Error())
	}
	why := cmp.Or(strings.Join(reasons, "; or "), "by what the bastion knows of this host, its hierarchy does not reach that file; "+
		"if a trusted fact has rightly changed, run bridge lookup HOST KEY --refresh-facts")
	data, _ := json.Marshal(map[string]any{"values": values, "withheld": "the value was not sent: " + why})
	return remote.File{Name: "eyaml.json", Data: data}
}
