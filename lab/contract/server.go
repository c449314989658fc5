package contract

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"

	"bridge/inventory"
)

// A Server is an SSH server on loopback that runs commands in a local shell, as
// the user that runs the test, whatever name it is given.
type Server struct {
	Host       *inventory.Host
	Key        string // the file of the private key that it accepts
	KnownHosts string
	// MaxSessions, if set, is as in sshd_config.
	MaxSessions atomic.Int64
	// CutAfter, if set, makes it cut the connection once, when commands have been
	// sent that many more bytes. CutOutputAfter counts what they print.
	CutAfter, CutOutputAfter atomic.Int64

	sockets sync.Map
}

// NewServer starts a server for the length of a test.
func NewServer(t *testing.T) *Server {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	dir, port := t.TempDir(), strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	s := &Server{
		Host: &inventory.Host{ID: "server", Name: "server", Address: "127.0.0.1", Vars: map[string]any{"ansible_port": port}},
		Key:  filepath.Join(dir, "key"), KnownHosts: filepath.Join(dir, "known_hosts"),
	}
	t.Cleanup(func() {
		listener.Close()
		s.Cut()
	})
	// One key serves for both the host and the user.
	_, private, _ := ed25519.GenerateKey(nil)
	signer, err := ssh.NewSignerFromKey(private)
	check(err)
	block, err := ssh.MarshalPrivateKey(private, "")
	check(err)
	check(os.WriteFile(s.Key, pem.EncodeToMemory(block), 0o600))
	check(os.WriteFile(s.KnownHosts, fmt.Appendf(nil, "[127.0.0.1]:%s %s", port, ssh.MarshalAuthorizedKey(signer.PublicKey())), 0o600))
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if string(key.Marshal()) != string(signer.PublicKey().Marshal()) {
			return nil, os.ErrPermission
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(signer)
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			s.sockets.Store(socket, nil)
			go s.serve(socket, config)
		}
	}()
	return s
}

// Cut ends every connection. As under sshd, commands lose their pipes and live on.
func (s *Server) Cut() {
	for socket := range s.sockets.Range {
		socket.(net.Conn).Close()
	}
}

func (s *Server) serve(socket net.Conn, config *ssh.ServerConfig) {
	_, channels, requests, err := ssh.NewServerConn(socket, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	var open atomic.Int64
	for offer := range channels {
		limit := s.MaxSessions.Load()
		if limit > 0 && open.Load() >= limit {
			_ = offer.Reject(ssh.ConnectionFailed, "open failed")
			continue
		}
		if channel, requests, err := offer.Accept(); err == nil {
			open.Add(1)
			go func() {
				s.session(channel, requests)
				open.Add(-1)
			}()
		}
	}
}

func (s *Server) session(channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	var asked struct{ Command string }
	request := <-requests
	if request == nil || request.Type != "exec" || ssh.Unmarshal(request.Payload, &asked) != nil {
		return
	}
	cmd := exec.Command("sh", "-c", asked.Command)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Stdout, cmd.Stderr = &cuttingWriter{channel, &s.CutOutputAfter, s}, channel.Stderr()
	stdin, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	go func() {
		_, _ = io.Copy(&cuttingWriter{stdin, &s.CutAfter, s}, channel)
		stdin.Close()
	}()
	_ = cmd.Wait()
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(cmd.ProcessState.ExitCode())}))
}

// A cuttingWriter passes on a number of bytes, and then cuts the server's connections.
type cuttingWriter struct {
	out    io.Writer
	left   *atomic.Int64
	server *Server
}

func (f *cuttingWriter) Write(p []byte) (int, error) {
	left := f.left.Load()
	if left == 0 {
		return f.out.Write(p)
	}
	if left > int64(len(p)) {
		f.left.Add(-int64(len(p)))
		return f.out.Write(p)
	}
	f.left.Store(0)
	n, _ := f.out.Write(p[:left])
	f.server.Cut()
	return n, io.ErrClosedPipe
}
