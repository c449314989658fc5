package remote

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"bridge/internal/remote/route"
)

const agentTimeout = 30 * time.Second

// A keyring holds the keys that bridge logs in with, each set of them read once.
type keyring struct {
	mu     sync.Mutex
	rings  map[string]*ring
	agents []net.Conn
	held   map[string][]ssh.Signer // by the agent's socket
}

// A ring is one list of keys. Routes that name the same keys share a ring.
type ring struct {
	signers []ssh.Signer
	problem error // why a key is missing; never nil if all are

	mu     sync.Mutex
	worked ssh.Signer
}

// ordered returns the keys, starting with the one that last worked, so that not
// every host logs the same failed attempts.
func (r *ring) ordered() []ssh.Signer {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.Index(r.signers, r.worked); i > 0 {
		return slices.Concat(r.signers[i:i+1], r.signers[:i], r.signers[i+1:])
	}
	return r.signers
}

func (r *ring) prefer(worked ssh.Signer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.worked = worked
}

// DefaultIdentities returns the key files that OpenSSH tries.
func DefaultIdentities() []string {
	return []string{route.UserFile("id_ed25519"), route.UserFile("id_ecdsa"), route.UserFile("id_rsa")}
}

func (k *keyring) ring(keys route.Keys) *ring {
	k.mu.Lock()
	defer k.mu.Unlock()
	name := fmt.Sprintf("%#v", keys)
	if k.rings == nil {
		k.rings, k.held = map[string]*ring{}, map[string][]ssh.Signer{}
	}
	if k.rings[name] == nil {
		k.rings[name] = k.load(keys)
	}
	return k.rings[name]
}

// load finds the keys to offer, in order: the named ones, the agent's, the usual ones.
func (k *keyring) load(keys route.Keys) *ring {
	r := &ring{}
	read := func(files []string, mustExist bool) {
		for _, file := range files {
			signers, err := k.read(file, keys.Agent)
			if err == nil {
				signers, err = withCertificate(file+"-cert.pub", signers, false)
			}
			if mustExist || !errors.Is(err, os.ErrNotExist) {
				r.problem = cmp.Or(r.problem, err)
			}
			r.signers = append(r.signers, signers...)
		}
	}
	read(keys.Files, true)
	if keys.WholeAgent {
		r.signers = append(r.signers, k.fromAgent(keys.Agent)...)
	}
	if keys.Usual {
		read(DefaultIdentities(), false)
	}
	for _, file := range keys.Certificates {
		var err error
		r.signers, err = withCertificate(file, r.signers, true)
		r.problem = cmp.Or(r.problem, err)
	}
	r.signers = signersToOffer(r.signers)
	if len(r.signers) == 0 {
		r.problem = cmp.Or(r.problem, errors.New("no SSH key to log in with; set ssh.identity_file, or load a key into ssh-agent"))
	}
	return r
}

// read returns a file's key, or the agent's copy if bridge cannot use the file
// itself. An encrypted PEM file does not show which key it holds, so without a
// .pub beside it, it stands for all of the agent's.
func (k *keyring) read(file, socket string) ([]ssh.Signer, error) {
	pem, err := os.ReadFile(file)
	signer, parseErr := ssh.ParsePrivateKey(pem)
	public, _, _, _, _ := ssh.ParseAuthorizedKey(pem)
	missing, needsPassphrase := errors.AsType[*ssh.PassphraseMissingError](parseErr)
	if needsPassphrase {
		public = missing.PublicKey
	}
	locked := needsPassphrase || bytes.Contains(pem, []byte("BEGIN ENCRYPTED PRIVATE KEY"))
	switch {
	case errors.Is(err, os.ErrNotExist):
		err = fmt.Errorf("cannot read the SSH key: %w; make one with ssh-keygen -t ed25519", err)
	case err != nil:
		err = fmt.Errorf("cannot read the SSH key: %w", err)
	case parseErr == nil:
		return []ssh.Signer{signer}, nil
	case locked:
		err = fmt.Errorf("%s is encrypted, and bridge never asks for a passphrase; load it with ssh-add, or use a key without one", file)
	default:
		err = fmt.Errorf("%s is not an SSH private key (%w); name the file without .pub, or load the key with ssh-add", file, parseErr)
	}
	if public == nil {
		public = readPublicKey(file + ".pub")
	}
	if public == nil && !locked {
		return nil, err
	}
	held := slices.DeleteFunc(k.fromAgent(socket), func(s ssh.Signer) bool { return public != nil && !sameKey(public)(plainKey(s)) })
	if len(held) == 0 {
		return nil, err
	}
	return held, nil
}

// plainKey returns a signer's key, without any certificate.
func plainKey(s ssh.Signer) ssh.PublicKey {
	if key, err := ssh.ParsePublicKey(s.PublicKey().Marshal()); err == nil { // the agent's are not parsed
		return bareKey(key)
	}
	return s.PublicKey()
}

func readPublicKey(file string) ssh.PublicKey {
	text, _ := os.ReadFile(file)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(text)
	return key
}

// withCertificate returns the keys with a file's certificate in front. The certificate is for one of them.
func withCertificate(file string, signers []ssh.Signer, mustExist bool) ([]ssh.Signer, error) {
	_, err := os.Stat(file)
	if err != nil && !mustExist {
		return signers, nil
	}
	if cert, ok := readPublicKey(file).(*ssh.Certificate); ok {
		for _, signer := range signers {
			if certified, err := ssh.NewCertSigner(cert, signer); err == nil {
				return slices.Insert(signers, 0, certified), nil
			}
		}
	}
	return signers, fmt.Errorf("%s is not a certificate for a key that bridge has; sign the key again, or remove the file", file)
}

// signersToOffer drops repeated keys. An RSA key signs with SHA-512, as for OpenSSH,
// and comes again at the end with SHA-256, since an sshd may claim to take both
// and refuse either.
func signersToOffer(signers []ssh.Signer) []ssh.Signer {
	var first, again []ssh.Signer
	seen := map[string]bool{}
	for _, signer := range signers {
		key := string(signer.PublicKey().Marshal())
		if seen[key] {
			continue
		}
		seen[key] = true
		rsa, ok := signer.(ssh.AlgorithmSigner)
		if ok && strings.HasPrefix(signer.PublicKey().Type(), ssh.KeyAlgoRSA) {
			if strong, err := ssh.NewSignerWithAlgorithms(rsa, []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA}); err == nil {
				first, again = append(first, strong), append(again, signer)
				continue
			}
		}
		first = append(first, signer)
	}
	return slices.Concat(first, again)
}

// fromAgent returns an agent's keys, or none if no agent answers at the socket.
func (k *keyring) fromAgent(socket string) []ssh.Signer {
	if _, asked := k.held[socket]; !asked {
		k.held[socket] = nil
		if conn, err := net.Dial("unix", socket); err == nil {
			k.agents = append(k.agents, conn)
			k.held[socket], _ = agent.NewClient(timedConn{conn}).Signers()
		}
	}
	return slices.Clone(k.held[socket])
}

// A timedConn gives each request to the agent a deadline.
type timedConn struct{ conn net.Conn }

func (t timedConn) Read(p []byte) (int, error) { return t.conn.Read(p) }

func (t timedConn) Write(p []byte) (int, error) {
	_ = t.conn.SetDeadline(time.Now().Add(agentTimeout))
	return t.conn.Write(p)
}

func (k *keyring) close() (err error) {
	for _, conn := range k.agents {
		err = errors.Join(err, conn.Close())
	}
	return err
}
