package remote

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"

	"bridge/internal/textfile"
)

// hostKeys are the known_hosts files, read once, and the keys added since.
type hostKeys struct {
	file string // where new keys go
	db   *knownhosts.HostKeyDB

	mu    sync.Mutex
	added map[string]ssh.PublicKey
}

func loadHostKeys(file string, warn func(string)) (*hostKeys, error) {
	files := []string{file}
	if file == "" {
		files = []string{expandHome("~/.ssh/known_hosts"), "/etc/ssh/ssh_known_hosts"}
	}
	k := &hostKeys{file: files[0], added: map[string]ssh.PublicKey{}}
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

// A trust is what is known of one host's key.
type trust struct {
	*hostKeys
	target target
	names  []string // host:port forms whose entries vouch for the host
	known  []knownhosts.PublicKey
}

// of looks a host up by name and, unless its name has keys of its own, by
// address. Addresses move between servers, so a key known for the address
// cannot overrule one known for the name.
func (k *hostKeys) of(t target) *trust {
	tr := &trust{hostKeys: k, target: t}
	for _, name := range slices.Compact([]string{t.name, t.address}) {
		if !tr.pinned() {
			name = net.JoinHostPort(strings.ToLower(name), t.port)
			tr.names, tr.known = append(tr.names, name), append(tr.known, k.db.HostKeys(name)...)
		}
	}
	return tr
}

// pinned reports whether a key is known for the host itself, not just an authority.
func (tr *trust) pinned() bool {
	return slices.ContainsFunc(tr.known, func(key knownhosts.PublicKey) bool { return !key.Cert })
}

// algorithms lists the kinds of key that are known first, as OpenSSH does.
func (tr *trust) algorithms() []string {
	all := []string{ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	var first, certs []string
	for _, key := range tr.known {
		switch {
		case key.Cert: // an authority of one type signs keys of any
			certs = []string{
				ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01,
				ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
			}
		case key.Type() == ssh.KeyAlgoRSA:
			first = append(first, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA)
		default:
			first = append(first, key.Type())
		}
	}
	return slices.Concat(first, certs, all)
}

// errUnknownKey marks a key that nothing vouches for and nothing contradicts.
var errUnknownKey = errors.New("unknown host key")

// check compares a key with the files as they were read.
func (tr *trust) check(key ssh.PublicKey) error {
	bare := key
	if cert, ok := key.(*ssh.Certificate); ok {
		bare = cert.Key
	}
	describe := bare.Type() + " " + ssh.FingerprintSHA256(bare)
	known := func(name string, key ssh.PublicKey) error { return tr.db.HostKeyCallback()(name, &net.TCPAddr{}, key) }
	var err error
	for _, name := range tr.names {
		err = known(name, bare)
		if _, revoked := errors.AsType[*xknownhosts.RevokedError](err); revoked {
			return refusedf("its host key, %s, is revoked in %s; give the host a new key", describe, tr.file)
		}
		if err != nil && key.Type() != bare.Type() {
			err = known(name, key)
		}
		if err == nil {
			return nil
		}
	}
	switch {
	case tr.pinned():
		return refusedf("its host key has CHANGED to %s; if the server was rebuilt, run ssh-keygen -f %s -R %s and then bridge keyscan %s",
			describe, tr.file, knownhosts.Normalize(tr.names[len(tr.names)-1]), tr.target.name)
	case key.Type() != bare.Type():
		return refusedf("its host certificate, for %s, is not valid (%v); sign the host's key again", describe, err)
	}
	return refusedf("%w %s; check it, then run bridge keyscan %s or add it to %s", errUnknownKey, describe, tr.target.name, tr.file)
}

// verify is the ssh.HostKeyCallback.
func (tr *trust) verify(_ string, _ net.Addr, key ssh.PublicKey) error {
	err := tr.check(key)
	if errors.Is(err, errUnknownKey) && tr.target.acceptNew {
		return tr.add(key)
	}
	return err
}

// add appends a key under the host's name, unless another was added before it.
func (tr *trust) add(key ssh.PublicKey) error {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	name := tr.names[0]
	if first := tr.added[name]; first != nil && !bytes.Equal(first.Marshal(), key.Marshal()) {
		return refusedf("its host key CHANGED during this run, to %s %s; find out why before you trust it", key.Type(), ssh.FingerprintSHA256(key))
	} else if first != nil {
		return nil
	}
	if err := appendLine(tr.file, knownhosts.Line([]string{name}, key)); err != nil {
		return refusedf("cannot record its host key: %w", err)
	}
	tr.added[name] = key
	return nil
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
