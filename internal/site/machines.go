package site

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"sync"

	"bridge/internal/record"
	"bridge/internal/remote"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

// Recognise forgets what is known of a host if its server or its trusted host key shows
// that it is another machine now. It logs in nowhere, and is safe for concurrent use.
func (s *Site) Recognise(client *remote.Client, h *inventory.Host) error {
	if err := s.recognise(client, h); err != nil {
		return fmt.Errorf("cannot tell whether it is the machine that bridge knows: %w", err)
	}
	return nil
}

func (s *Site) recognise(client *remote.Client, h *inventory.Host) error {
	vacated, err := s.Reports.Follow(h)
	for _, id := range vacated {
		err = errors.Join(err, s.forgetResults(id))
	}
	if err != nil {
		return err
	}
	// If the host has been renamed, known_hosts says nothing about its old key, and Meet decides at the login.
	m, err := s.Reports.Machine(h.ID)
	if err == nil && m.Host == h.ID && client.HasReplaced(h, m.Key) {
		return s.forgetMachine(h)
	}
	return err
}

// ErrNewMachine fails a host that turns out at its login to be another machine. known_hosts
// cannot show that beforehand if, for example, a certificate authority vouches for the key.
var ErrNewMachine = errors.New("it has a new host key, so bridge has forgotten the machine that had its name, and sent nothing; run again")

// Meet notes the key that a host has shown at its login, before anything is sent to it. If the
// key is another machine's, it forgets the old machine and returns ErrNewMachine.
func (s *Site) Meet(client *remote.Client, h *inventory.Host, key string) error {
	m, err := s.Reports.Machine(h.ID)
	if err != nil {
		return err
	}
	isNew := m.Key != "" && m.Key != key && !client.HasAdded(h, m.Key, key)
	if isNew {
		if err := s.forgetMachine(h); err != nil {
			return err
		}
	}
	if err := s.Reports.Meet(h, m, key); err != nil {
		s.Warn(fmt.Sprint("cannot note hosts' keys, by which a rebuilt one is told: ", errors.Unwrap(err)))
	}
	if isNew {
		return ErrNewMachine
	}
	return nil
}

func (s *Site) forgetMachine(h *inventory.Host) error {
	if err := s.forgetResults(h.ID); err != nil {
		return err
	}
	return s.Reports.Forget(h.ID)
}

func (s *Site) forgetResults(id string) error {
	return errors.Join(s.Inputs.ForgetHost(id, nil, nil), s.UpdateState(func(state *record.State) { state.Renew(id) }))
}

// ForgetLeavers forgets all about the hosts that have left the inventory.
func (g *Generation) ForgetLeavers() error {
	gone, err := g.Reports.Prune(g.HasLeft)
	for _, id := range gone {
		err = errors.Join(err, g.Inputs.ForgetHost(id, nil, nil))
	}
	if g.Incomplete() == nil {
		err = errors.Join(err, g.Reports.PruneServers(g.Fleet.ListedServers()))
	}
	return err
}

// Claiming returns the generation as it would be if some servers made other claims. The caller closes it.
func (g *Generation) Claiming(ctx context.Context, claims map[string]inventory.Claim) (*Generation, error) {
	return g.generation(g.Fleet.Claiming(ctx, claims))
}

// Bastion returns a name that tells this bastion from any other that may drive the same hosts, even a copy of it.
func (s *Site) Bastion() string { return plain.Line(thisMachine() + ", with " + s.StateDir) }

var thisMachine = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	id, _ := os.ReadFile("/etc/machine-id") // systemd asks that only a hash of it be shown
	return fmt.Sprintf("%s (%.3x)", name, sha256.Sum256(append([]byte("bridge"), id...)))
})
