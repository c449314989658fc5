// Package simulated stands in for thousands of hosts. It is one SSH server on the
// lab's loopback addresses, which answers as an up-to-date host would and runs nothing.
package simulated

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
)

// A Job plays a host's Puppet, and returns its report and the inputs that it recorded.
// Ask puts a question to the bastion, and returns what ask.sh would read.
type Job func(host int, ask func(question string) string) (report, inputs string)

// A Server is any number of hosts, which are numbered from 0.
type Server struct {
	net.Listener
	key    ed25519.PrivateKey
	signer ssh.Signer
}

// Name returns a host's name.
func Name(host int) string { return fmt.Sprintf("sim%05d", host) }

const hostsInSubnet = 250

func address(host int) string {
	return fmt.Sprintf("127.1.%d.%d", host/hostsInSubnet, host%hostsInSubnet+1)
}

func number(address net.Addr) int {
	ip := address.(*net.TCPAddr).IP.To4()
	return int(ip[2])*hostsInSubnet + int(ip[3]) - 1
}

// Start listens on port 22, so it must follow lab.Enter.
func Start(job Job) (s *Server, err error) {
	s = &Server{}
	_, s.key, _ = ed25519.GenerateKey(nil)
	if s.signer, err = ssh.NewSignerFromKey(s.key); err != nil {
		return nil, err
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return nil, nil }}
	config.AddHostKey(s.signer)
	if s.Listener, err = net.Listen("tcp4", ":22"); err != nil {
		return nil, err
	}
	go func() {
		for conn, err := s.Accept(); err == nil; conn, err = s.Accept() {
			go serve(conn, config, job)
		}
	}()
	return s, nil
}

// WriteSite writes a site's hosts, lab/key and lab/known_hosts, and returns the hosts' names.
func (s *Server) WriteSite(dir string, hosts int) (names []string, err error) {
	var inventory, known strings.Builder
	for i := range hosts {
		names = append(names, Name(i))
		fmt.Fprintf(&inventory, "%s ansible_host=%s\n", Name(i), address(i))
		fmt.Fprintf(&known, "%s,%s %s", Name(i), address(i), ssh.MarshalAuthorizedKey(s.signer.PublicKey()))
	}
	key, err := ssh.MarshalPrivateKey(s.key, "")
	if err != nil {
		return nil, err
	}
	return names, errors.Join(
		os.MkdirAll(filepath.Join(dir, "lab"), 0o755),
		os.WriteFile(filepath.Join(dir, "hosts"), []byte(inventory.String()), 0o644),
		os.WriteFile(filepath.Join(dir, "lab/known_hosts"), []byte(known.String()), 0o644),
		os.WriteFile(filepath.Join(dir, "lab/key"), pem.EncodeToMemory(key), 0o600))
}
