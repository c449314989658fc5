package pillar

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/record/facts"
	"bridge/internal/system/store"
	"bridge/inventory"
)

// A storedHost is what a host last said about its own minion config and grains. That
// never picks its pillar. It can only make bridge warn about the host, or refuse it.
type storedHost struct {
	store.Versioned
	host.Config
	// Refused is set if the Config has made the host fail. The host is then asked
	// again before its next pillar is made, since someone may have mended it.
	Refused bool `json:"refused,omitempty"`
	// Waiting holds its trusted grains for bridge accept, if they differ from the accepted ones.
	Waiting *facts.Waiting `json:"waiting,omitempty"`
}

func (p *Pillars) configFile(h *inventory.Host) string {
	return filepath.Join(p.minionsDir, url.PathEscape(h.ID)+".json")
}

// stored returns what a host last said, or nil if it has said nothing.
func (p *Pillars) stored(h *inventory.Host) (*storedHost, error) {
	var m storedHost
	if err := store.Read(p.configFile(h), &m); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &m, nil
}

// store keeps what a host says, if it differs from what is stored.
func (p *Pillars) store(h *inventory.Host, now *storedHost) error {
	before, err := p.stored(h)
	if store.IsNewer(err) {
		return err
	}
	now.Format = store.Format
	if reflect.DeepEqual(before, now) {
		return nil
	}
	return store.Write(p.configFile(h), now)
}

// KnowsConfigOf reports whether a host has ever reported its config and the names of its grains.
func (p *Pillars) KnowsConfigOf(h *inventory.Host) bool {
	stored, _ := p.stored(h)
	return stored != nil
}

// ReadsUntrustedGrains reports whether the pillar's files asked for a grain that they
// were not given. The pillar is then right only if its host has no such grain.
func (pillar *Pillar) ReadsUntrustedGrains() bool { return len(pillar.reads) > 0 }

// A conflictError says that a master would have given the host another pillar.
type conflictError struct{ error }

// checkStoredConfig checks a pillar against what its host last said. Callers can
// match conflictError.
func (p *Pillars) checkStoredConfig(pillar *Pillar) error {
	m, err := p.stored(pillar.Host)
	if m == nil {
		return err
	}
	if err := p.pillarConflict(pillar, &m.Config); err != nil {
		m.Refused = true
		return conflictError{errors.Join(err, p.store(pillar.Host, m))}
	}
	return nil
}

// WhyStopped explains why a host stopped or halted Salt, if that was because a master
// would have given it another pillar. Otherwise it returns nil.
func (p *Pillars) WhyStopped(pillar *Pillar, o *host.Outcome) error {
	if o.Minion == nil {
		return nil
	}
	err := p.pillarConflict(pillar, o.Minion)
	if err != nil && o.Halted {
		err = fmt.Errorf("%w; once it is trusted, bridge accept takes each new value", err)
	}
	if err = cmp.Or(err, pillar.CheckGrains(o.Grains)); err != nil {
		return fmt.Errorf("pillar: %w", err)
	}
	return nil
}

// pillarConflict returns each reason why a master would have given this host another pillar,
// or nil. bridge_guard.py makes the same test on the host, before any state.
func (p *Pillars) pillarConflict(pillar *Pillar, m *host.Config) error {
	var conflicts []string
	for _, key := range slices.Sorted(maps.Keys(pillar.env.allowed)) {
		own := m.Settings[key]
		if own == nil || own == pillar.env.allowed[key] {
			continue
		}
		remedy := fmt.Sprintf("add %s=%.100s to the variables of %s in the inventory", key, pydata.Text(own), pillar.Host.ID)
		if key == "pillarenv_from_saltenv" {
			remedy = "add pillarenv: " + pillar.env.saltenv + " to the play"
		}
		conflicts = append(conflicts, fmt.Sprintf("its minion config has %s: %.100s, and a host cannot pick its own pillar; %s, or remove the setting from the host", key, pydata.Text(own), remedy))
	}
	reads := slices.DeleteFunc(slices.Clone(pillar.reads), func(r renderer.GrainRead) bool { return !slices.Contains(m.Grains, r.Name) })
	if len(reads) > 0 {
		conflicts = append(conflicts, fmt.Sprintf("%s reads the grain %s, which this host has and the bastion is not given; %s", reads[0].Place, reads[0].Name, p.howToTrust(reads)))
	}
	if len(conflicts) == 0 {
		return nil
	}
	return errors.New(strings.Join(conflicts, ". Also, "))
}

// howToTrust returns the advice for an operator whose pillar reads untrusted grains.
func (p *Pillars) howToTrust(reads []renderer.GrainRead) string {
	names := strings.Join(slices.Concat(p.Code.TrustedGrains, grainNames(reads)), ", ")
	return fmt.Sprintf("write trusted_grains: [%s] under salt in bridge.yaml if hosts may pick their pillar by it, or read the inventory's groups from the grain bridge:groups instead", names)
}

func grainNames(reads []renderer.GrainRead) []string {
	names := []string{}
	for _, read := range reads {
		names = append(names, read.Name)
	}
	return names
}

// NoteHost keeps what a host said of itself in a call, and warns of what may
// have made its result differ from a master's. The outcome may be nil.
func (p *Pillars) NoteHost(pillar *Pillar, o *host.Outcome) {
	if o == nil || o.Minion == nil {
		return
	}
	h, stopped := pillar.Host, o.Stopped != "" || o.Halted
	said := &storedHost{Config: *o.Minion, Refused: stopped && p.pillarConflict(pillar, o.Minion) != nil, Waiting: p.waiting(h, o.Grains, pillar.used)}
	if err := p.store(h, said); err != nil {
		p.warn(err.Error())
	}
	if said.Waiting != nil && !stopped {
		p.warn(fmt.Sprintf("%[1]s has other grains than the bastion knows it by: %[2]s; if that is right, run bridge accept %[1]s", h.ID, strings.Join(said.Waiting.Changes, "; ")))
	}
	p.warnOfOwnSettings(h, o.Minion)
	if logged := o.IgnoredError(); logged != "" {
		p.warn(fmt.Sprintf("%s: Salt logged an error, though no state failed: %s", h.ID, logged))
	}
}
