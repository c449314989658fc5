package remote

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/renameio/v2"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"bridge/internal/textfile"
)

// hostKeys are the known_hosts files, read once, and the keys added since.
type hostKeys struct {
	file string // where new keys go
	db   *knownhosts.HostKeyDB

	mu    sync.Mutex
	added map[string][]ssh.PublicKey // by host:port
}

func loadHostKeys(file string, warn func(string)) (*hostKeys, error) {
	files := []string{file}
	if file == "" {
		files = []string{expandHome("~/.ssh/known_hosts"), "/etc/ssh/ssh_known_hosts"}
	}
	k := &hostKeys{file: files[0], added: map[string][]ssh.PublicKey{}}
	// The library reads only files, and skips a bad line in silence, so it is
	// given a copy of the lines that have been checked.
	checked, err := os.CreateTemp("", "bridge-known-hosts")
	if err != nil {
		return nil, err
	}
	defer os.Remove(checked.Name())
	defer checked.Close()
	for _, file := range files {
		text, err := checkKnownHosts(file, warn)
		if err != nil {
			return nil, err
		}
		if _, err := checked.Write(text); err != nil {
			return nil, err
		}
	}
	k.db, err = knownhosts.NewDB(checked.Name())
	return k, err
}

// checkKnownHosts returns a file's valid lines, with names in lower case.
func checkKnownHosts(file string, warn func(string)) ([]byte, error) {
	text, err := textfile.Read(file)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var valid bytes.Buffer
	for pos, line := range textfile.Lines(file, text) {
		if line == "" || line[0] == '#' {
			continue
		}
		fields := strings.Fields(line)
		names := 0
		if line[0] == '@' {
			names = 1
		}
		fields = fields[:min(len(fields), names+3)] // without the comment
		if _, _, _, _, _, err := ssh.ParseKnownHosts([]byte(strings.Join(fields, " "))); err != nil {
			if fields[0] == "@revoked" {
				return nil, pos.Errorf("this @revoked line is malformed, so it would revoke nothing; write @revoked * TYPE KEY")
			}
			warn(pos.Errorf("not a host key, so it is ignored; write NAME TYPE KEY").Error())
			continue
		}
		if fields[names][0] != '|' {
			fields[names] = strings.ToLower(fields[names])
		}
		fmt.Fprintln(&valid, strings.Join(fields, " "))
	}
	return valid.Bytes(), nil
}

// lookup returns the keys and authorities that are known for host:port.
func (k *hostKeys) lookup(name string) []knownhosts.PublicKey {
	known := k.db.HostKeys(name)
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, key := range k.added[name] {
		known = append(known, knownhosts.PublicKey{PublicKey: key})
	}
	return known
}

func sameKey(key ssh.PublicKey) func(ssh.PublicKey) bool {
	return func(other ssh.PublicKey) bool { return bytes.Equal(key.Marshal(), other.Marshal()) }
}

func (k *hostKeys) wasAdded(name string, key ssh.PublicKey) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.ContainsFunc(k.added[name], sameKey(key))
}

// add appends keys under host:port, unless others were added before them.
func (k *hostKeys) add(name string, keys ...ssh.PublicKey) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if first := k.added[name]; first != nil && !slices.ContainsFunc(first, sameKey(keys[0])) {
		return refusedf("its host key CHANGED during this run, to %s; find out why before you trust it", Fingerprint(keys[0]))
	} else if first != nil {
		return nil
	}
	if strings.ContainsAny(name, " \t\r\n,*?!|#@") {
		return refusedf("its name cannot stand in a known_hosts file; rename the host")
	}
	for _, key := range keys {
		if err := appendLine(k.file, knownhosts.Line([]string{name}, key)); err != nil {
			return refusedf("cannot record its host key: %w", err)
		}
		k.added[name] = append(k.added[name], key)
	}
	return nil
}

// forget removes the lines that add wrote for host:port, and no others.
func (k *hostKeys) forget(name string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.added[name] == nil {
		return nil
	}
	file, err := filepath.EvalSymlinks(k.file)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	rest := "\n" + string(text)
	for _, key := range k.added[name] {
		rest = strings.Replace(rest, "\n"+knownhosts.Line([]string{name}, key)+"\n", "\n", 1)
	}
	delete(k.added, name)
	return renameio.WriteFile(file, []byte(rest[1:]), 0o644, renameio.WithTempDir(filepath.Dir(file)))
}

// appendLine adds a line to a file, even one whose last line is unfinished.
func appendLine(file, line string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(file, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	last := []byte{'\n'}
	if info, err := f.Stat(); err == nil && info.Size() > 0 {
		_, _ = f.ReadAt(last, info.Size()-1)
	}
	if last[0] != '\n' {
		line = "\n" + line
	}
	_, err = f.WriteString(line + "\n")
	return errors.Join(err, f.Close())
}
