package lab

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A Link joins the bastion to a fleet's router, and holds every packet for half
// of the round-trip time. It works on kernels without netem.
type Link struct {
	// Sent counts the bytes that the bastion has sent, headers included.
	Sent atomic.Int64

	near, far *os.File
}

func newLink(number int32, router string, rtt time.Duration) (*Link, error) {
	near, nearErr := openTUN(fmt.Sprint("near", number))
	far, farErr := openTUN(fmt.Sprint("far", number))
	if err := errors.Join(nearErr, farErr); err != nil {
		return nil, err
	}
	l := &Link{near: near, far: far}
	err := errors.Join(
		script("", `ip netns add %[2]s; ip link set far%[1]d netns %[2]s; ip link set near%[1]d mtu 9000 txqueuelen 20000 up
			ip addr add 10.76.%[1]d.1/30 dev near%[1]d; ip route add 10.77.%[1]d.0/24 dev near%[1]d`, number, router),
		script(router, `ip link set far%[1]d mtu 9000 txqueuelen 20000 up; ip addr add 10.76.%[1]d.2/30 dev far%[1]d
			echo 1 >/proc/sys/net/ipv4/ip_forward`, number))
	go delay(near, far, rtt/2, &l.Sent)
	go delay(far, near, rtt/2, new(atomic.Int64))
	return l, err
}

func (l *Link) close() {
	l.near.Close()
	l.far.Close()
}

func openTUN(name string) (*os.File, error) {
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func delay(from, to *os.File, d time.Duration, count *atomic.Int64) {
	type packet struct {
		due  time.Time
		data []byte
	}
	queue := make(chan packet, 1<<16)
	defer close(queue)
	go func() {
		for p := range queue {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // a network may lose a packet
		}
	}()
	buffer := make([]byte, 1<<16)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		count.Add(int64(n))
		queue <- packet{time.Now().Add(d), bytes.Clone(buffer[:n])}
	}
}
