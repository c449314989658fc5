package remote

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

const agentTimeout = 30 * time.Second

// A keyring holds the keys that bridge logs in with, each read once.
type keyring struct {
	mu     sync.Mutex
	byFile map[string][]ssh.Signer // "" is the default: the agent, then the usual files
	agent  net.Conn
	held   []ssh.Signer // by the agent
}

// DefaultIdentities returns the key files that OpenSSH tries.
func DefaultIdentities() []string {
	return []string{userFile("id_ed25519"), userFile("id_ecdsa"), userFile("id_rsa")}
}

// userFile returns the path of a file in ~/.ssh.
func userFile(name string) string {
	home, _ := os.UserHomeDir()
	return filepath.Join(home, ".ssh", name)
}

// signers returns the keys to offer for an identity file, in order.
func (k *keyring) signers(file string) (signers []ssh.Signer, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if signers = k.byFile[file]; signers != nil {
		return signers, nil
	}
	if file != "" {
		signers, err = k.read(file)
	} else {
		signers, err = k.defaults()
	}
	if k.byFile == nil {
		k.byFile = map[string][]ssh.Signer{}
	}
	k.byFile[file] = signers
	return signers, err
}

// prefer moves keys that worked to the front, so that other hosts do not count
// the same failures against the bastion.
func (k *keyring) prefer(file string, worked []ssh.Signer) {
	k.mu.Lock()
	defer k.mu.Unlock()
	rest := slices.DeleteFunc(slices.Clone(k.byFile[file]), func(s ssh.Signer) bool { return slices.Contains(worked, s) })
	k.byFile[file] = slices.Concat(worked, rest)
}

func (k *keyring) defaults() ([]ssh.Signer, error) {
	signers := k.fromAgent(nil)
	problem := errors.New("no SSH key to log in with; set ssh.identity_file, or load a key into ssh-agent")
	for _, file := range DefaultIdentities() {
		more, err := k.read(file)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			problem = err
		}
		signers = append(signers, more...)
	}
	if len(signers) == 0 {
		return nil, problem
	}
	return signers, nil
}

// read returns a key file's certificate, if it has one, and its key.
func (k *keyring) read(file string) ([]ssh.Signer, error) {
	pem, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the SSH key: %w; make one with ssh-keygen -t ed25519", err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the SSH key: %w", err)
	}
	signer, err := ssh.ParsePrivateKey(pem)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		if locked.PublicKey == nil || len(k.fromAgent(locked.PublicKey)) == 0 {
			return nil, fmt.Errorf("%s is encrypted, and bridge never asks for a passphrase; load it with ssh-add, or use a key without one", file)
		}
		signer = k.fromAgent(locked.PublicKey)[0]
	} else if err != nil {
		return nil, fmt.Errorf("%s is not an SSH private key (%w); name the file without .pub", file, err)
	}
	text, err := os.ReadFile(file + "-cert.pub")
	if errors.Is(err, os.ErrNotExist) {
		return []ssh.Signer{signer}, nil
	}
	key, _, _, _, _ := ssh.ParseAuthorizedKey(text)
	if cert, ok := key.(*ssh.Certificate); ok {
		if certified, err := ssh.NewCertSigner(cert, signer); err == nil {
			return []ssh.Signer{certified, signer}, nil
		}
	}
	return nil, fmt.Errorf("%s-cert.pub is not a certificate for the key beside it; sign the key again, or remove the file", file)
}

// fromAgent returns the agent's keys, or just the one wanted. No agent has none.
func (k *keyring) fromAgent(want ssh.PublicKey) []ssh.Signer {
	if k.agent == nil {
		conn, err := net.Dial("unix", os.Getenv("SSH_AUTH_SOCK"))
		if err != nil {
			return nil
		}
		k.agent = conn
		k.held, _ = agent.NewClient(timedConn{conn}).Signers()
	}
	return slices.DeleteFunc(slices.Clone(k.held), func(s ssh.Signer) bool {
		return want != nil && !bytes.Equal(s.PublicKey().Marshal(), want.Marshal())
	})
}

// A timedConn gives each request to the agent a deadline.
type timedConn struct{ conn net.Conn }

func (t timedConn) Read(p []byte) (int, error) { return t.conn.Read(p) }

func (t timedConn) Write(p []byte) (int, error) {
	_ = t.conn.SetDeadline(time.Now().Add(agentTimeout))
	return t.conn.Write(p)
}

func (k *keyring) close() error {
	if k.agent == nil {
		return nil
	}
	return k.agent.Close()
}
