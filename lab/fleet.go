package lab

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

var fleets atomic.Int32

// freeSubnets has the third bytes of the addresses that no fleet has, the longest unused first.
var freeSubnets = func() chan int32 {
	free := make(chan int32, 255)
	for subnet := range int32(255) {
		free <- subnet + 1
	}
	return free
}()

// A Fleet is some hosts on a network of their own.
type Fleet struct {
	Key        string // the file of a private key that every host accepts for root
	KnownHosts string // a file with every host's key, by name and address
	Link       *Link  // nil without a round-trip time

	dir    string
	number int32
	subnet int32
	router string // the namespace of the hosts' switch, if not the bastion's

	mu    sync.Mutex
	hosts []*Host
	added int
}

// Up starts hosts whose disks are kept under dir, a round trip of rtt away.
// Hosts have a /tmp of their own, so a dir under /tmp is out of their sight.
func Up(dir string, rtt time.Duration, names ...string) (_ *Fleet, err error) {
	f := &Fleet{dir: dir, number: fleets.Add(1), subnet: <-freeSubnets, Key: filepath.Join(dir, "key"), KnownHosts: filepath.Join(dir, "known_hosts")}
	if _, err := writeKey(f.Key); err != nil {
		return nil, err
	}
	if rtt > 0 {
		f.router = fmt.Sprint("router", f.number)
		if f.Link, err = newLink(f.subnet, f.router, rtt); err != nil {
			return nil, err
		}
	}
	err = errors.Join(os.WriteFile(f.KnownHosts, nil, 0o644), script(f.router, `ip link add name lan%[1]d type bridge
		ip addr add 10.77.%[2]d.254/24 dev lan%[1]d; ip addr add fd77:%[2]d::fffe/64 dev lan%[1]d nodad; ip link set lan%[1]d up`, f.number, f.subnet))
	for _, name := range names {
		if err == nil {
			var h *Host
			if h, err = f.Add(name); err == nil {
				err = f.Trust(h)
			}
		}
	}
	if err != nil {
		f.Down()
		return nil, err
	}
	return f, nil
}

// Add starts another host. Its key is not in KnownHosts until Trust.
func (f *Fleet) Add(name string) (*Host, error) { return f.AddFrom("/", name) }

// AddFrom is Add for a host that is a copy of the system in a folder.
func (f *Fleet) AddFrom(image, name string) (_ *Host, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.added++
	h := &Host{
		Name: name, Address: fmt.Sprintf("10.77.%d.%d", f.subnet, f.added), Address6: fmt.Sprintf("fd77:%d::%d", f.subnet, f.added),
		namespace: fmt.Sprintf("h%d-%d", f.number, f.added), authorized: f.Key + ".pub", image: image,
	}
	h.dir = filepath.Join(f.dir, h.namespace)
	if h.Key, err = writeKey(filepath.Join(h.dir, "hostkey")); err != nil {
		return nil, err
	}
	err = errors.Join(
		script("", `ip netns add %s`, h.namespace),
		script(f.router, `ip link add %[1]s mtu 9000 type veth peer name eth0 mtu 9000 netns %[1]s; ip link set %[1]s master lan%[2]d up`, h.namespace, f.number),
		script(h.namespace, `ip link set lo up; ip link set eth0 up; ip addr add %s/24 dev eth0; ip addr add %s/64 dev eth0 nodad
			ip route add 10.76.%[3]d.1 via 10.77.%[3]d.254`, h.Address, h.Address6, f.subnet))
	if err != nil {
		return nil, err
	}
	f.hosts = append(f.hosts, h)
	return h, h.Start()
}

// Trust adds a host's key to KnownHosts.
func (f *Fleet) Trust(h *Host) error {
	file, err := os.OpenFile(f.KnownHosts, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%s,%s %s", h.Name, h.Address, ssh.MarshalAuthorizedKey(h.Key))
	return errors.Join(err, file.Close())
}

// Hosts returns the hosts in the order they were added.
func (f *Fleet) Hosts() []*Host {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.hosts
}

// Host returns the first host with a name, or nil.
func (f *Fleet) Host(name string) *Host {
	for _, h := range f.Hosts() {
		if h.Name == name {
			return h
		}
	}
	return nil
}

// Down stops every host. Their disks stay in the fleet's folder.
func (f *Fleet) Down() {
	for _, h := range f.Hosts() {
		h.Stop()
	}
	if f.Link != nil {
		f.Link.close()
	} else if script("", "ip link del lan%d", f.number) == nil {
		freeSubnets <- f.subnet
	}
}

// writeKey makes a key pair in file and file.pub.
func writeKey(file string) (ssh.PublicKey, error) {
	public, private, _ := ed25519.GenerateKey(nil)
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return nil, err
	}
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return nil, err
	}
	return key, errors.Join(
		os.MkdirAll(filepath.Dir(file), 0o755),
		os.WriteFile(file, pem.EncodeToMemory(block), 0o600),
		os.WriteFile(file+".pub", ssh.MarshalAuthorizedKey(key), 0o644))
}
