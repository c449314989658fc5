package cloud

import (
	"os"

	"golang.org/x/crypto/ssh"

	"bridge/lab"
)

// Host makes each server that the API creates a new host of a fleet, which needs
// root. As cloud-init would, it lets in the server's keypair alone, and prints the
// host's key on the console. Then image, unless nil, may change either.
func (c *Cloud) Host(fleet *lab.Fleet, image func(*lab.Host, *Server) error) {
	c.Boot = func(s *Server) error {
		h, err := fleet.Add(s.Name)
		if err != nil {
			return err
		}
		s.Address, s.Address6 = h.Address, h.Address6
		s.Console = "-----BEGIN SSH HOST KEY KEYS-----\n" + string(ssh.MarshalAuthorizedKey(h.Key)) + "-----END SSH HOST KEY KEYS-----\n"
		err = os.WriteFile(h.Path("/etc/lab/authorized_keys"), []byte(s.PublicKey+"\n"), 0o644)
		if err != nil || image == nil {
			return err
		}
		return image(h, s)
	}
	c.Halt = func(s Server) {
		for _, h := range fleet.Hosts() {
			if h.Address == s.Address {
				h.Stop()
			}
		}
	}
}
