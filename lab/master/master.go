// Package master starts the servers that bridge replaces, each on a lab host,
// and enrols other hosts with them. They end with their hosts.
package master

import (
	"fmt"
	"time"

	"bridge/lab"
)

const patience = 5 * time.Minute

// await waits until a script succeeds on a host. If it never does, the error has the ends of some logs.
func await(h *lab.Host, condition, logs string) error {
	for deadline := time.Now().Add(patience); h.Command(condition).Run() != nil; time.Sleep(300 * time.Millisecond) {
		if time.Now().After(deadline) {
			ends, _ := h.Command("tail -n 30 " + logs).CombinedOutput()
			return fmt.Errorf("%s: gave up waiting for %s\n%s", h.Name, condition, ends)
		}
	}
	return nil
}

// introduce lets a host find a server by its name.
func introduce(h, server *lab.Host) error {
	_, err := h.Run(`echo "$1 $2" >>/etc/hosts`, server.Address, server.Name)
	return err
}
