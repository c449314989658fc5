package remote

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/renameio/v2"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"bridge/internal/text/textfile"
)

// hostKeys are the known_hosts files, read once, and the keys added since.
type hostKeys struct {
	file string // where new keys go
	// The library tries every line for every host, so it gets only those that
	// need it: patterns, authorities and revocations.
	db      *knownhosts.HostKeyDB
	literal map[string][]ssh.PublicKey // the lines with plain names, by host:port
	hashed  hashedKeys

	mu    sync.Mutex
	added map[string][]ssh.PublicKey
}

func loadHostKeys(files []string, opts Options) (_ *hostKeys, err error) {
	k := &hostKeys{file: files[0], literal: map[string][]ssh.PublicKey{}, added: map[string][]ssh.PublicKey{}}
	k.hashed.recall, k.hashed.found = opts.Recall, map[string][]ssh.PublicKey{}
	fd, err := unix.MemfdCreate("known_hosts", unix.MFD_CLOEXEC) // the library reads only files
	if err != nil {
		return nil, err
	}
	rest := os.NewFile(uintptr(fd), fmt.Sprint("/proc/self/fd/", fd))
	defer rest.Close()
	out := bufio.NewWriter(rest)
	for _, file := range files {
		if err := k.read(file, out, opts.Warn); err != nil {
			return nil, err
		}
	}
	if err := out.Flush(); err != nil {
		return nil, err
	}
	k.db, err = knownhosts.NewDB(rest.Name())
	return k, err
}

// read indexes a file's plain and hashed names, and writes its other lines to rest. It
// checks each line, since the library would skip a bad one in silence.
func (k *hostKeys) read(file string, rest io.Writer, warn func(string)) error {
	text, err := textfile.Read(file)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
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
		_, _, key, _, _, err := ssh.ParseKnownHosts([]byte(strings.Join(fields, " ")))
		if err != nil && fields[0] == "@revoked" {
			return pos.Errorf("this @revoked line is malformed, so it would revoke nothing; write @revoked * TYPE KEY")
		} else if err != nil {
			warn(pos.Errorf("not a host key, so it is ignored; write NAME TYPE KEY").Error())
			continue
		}
		if k.hashed.add(fields[0], key) {
			continue
		}
		if fields[names][0] != '|' {
			fields[names] = strings.ToLower(fields[names])
		}
		if strings.ContainsAny(fields[0], "@|*?!") {
			fmt.Fprintln(rest, strings.Join(fields, " "))
			continue
		}
		for name := range strings.SplitSeq(fields[0], ",") {
			host, port, found := strings.Cut(name, "]:")
			if !found {
				port = "22"
			}
			name = net.JoinHostPort(strings.Trim(host, "[]"), port)
			k.literal[name] = append(k.literal[name], key)
		}
	}
	return nil
}

// listed returns the keys that stand under exactly this host:port.
func (k *hostKeys) listed(name string) []ssh.PublicKey {
	hashed := k.hashed.of(name)
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Concat(hashed, k.literal[name], k.added[name])
}

// lookup returns the keys and authorities that are known for host:port.
func (k *hostKeys) lookup(name string) []knownhosts.PublicKey {
	known := k.db.HostKeys(name)
	for _, key := range k.listed(name) {
		known = append(known, knownhosts.PublicKey{PublicKey: key})
	}
	return known
}

func sameKey(key ssh.PublicKey) func(ssh.PublicKey) bool {
	return func(other ssh.PublicKey) bool { return bytes.Equal(key.Marshal(), other.Marshal()) }
}

// add appends keys under host:port, unless others were added before them.
func (k *hostKeys) add(name string, keys ...ssh.PublicKey) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	first := k.added[name]
	if first != nil && !slices.ContainsFunc(first, sameKey(keys[0])) {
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
	info, err := f.Stat()
	if err == nil && info.Size() > 0 {
		_, _ = f.ReadAt(last, info.Size()-1)
	}
	if last[0] != '\n' {
		line = "\n" + line
	}
	_, err = f.WriteString(line + "\n")
	return errors.Join(err, f.Close())
}
