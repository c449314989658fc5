package salt

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"bridge/internal/action/salt/master"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/store"
	"bridge/inventory"
)

// A minion is what a host says of its own config and grains. It can only make
// bridge refuse that host, and never picks pillar.
type hostConfig struct {
	store.Versioned
	Grains   []string       `json:"grains"`   // their names
	Settings map[string]any `json:"settings"` // those that host/pillar/bridge_guard.py lists
	// Refused is set once this has made the host fail. The host is then asked
	// again before its next pillar is made, since someone may have mended it.
	Refused bool `json:"refused,omitempty"`
}

func (p *Pillars) configFile(h *inventory.Host) string {
	return filepath.Join(p.MinionsDir, url.PathEscape(h.ID)+".json")
}

// storedConfig returns what a host last said, or nil if it has said nothing.
func (p *Pillars) storedConfig(h *inventory.Host) (*hostConfig, error) {
	var m hostConfig
	if err := store.Read(p.configFile(h), &m); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &m, nil
}

// storeConfig keeps what a host says, if it is news.
func (p *Pillars) storeConfig(h *inventory.Host, now *hostConfig) error {
	before, err := p.storedConfig(h)
	if now == nil || errors.As(err, new(*store.NewerError)) {
		return err
	}
	if now.Format = store.Format; reflect.DeepEqual(before, now) {
		return nil
	}
	return store.Write(p.configFile(h), now)
}

// A refusal says that a master would have given the host another pillar.
type refusal struct{ error }

// refuse checks a pillar against what its host last said.
func (p *Pillars) refuse(pillar *Pillar) error {
	m, err := p.storedConfig(pillar.Host)
	if m == nil {
		return err
	}
	if err = p.Code.pillarConflict(pillar, m); err != nil {
		m.Refused = true
		return refusal{errors.Join(err, p.storeConfig(pillar.Host, m))}
	}
	return nil
}

// pillarConflict returns why a master would have given this minion another pillar,
// or nil. bridge_guard.py makes the same test on the host, before any state.
func (c Code) pillarConflict(pillar *Pillar, m *hostConfig) error {
	for _, key := range slices.Sorted(maps.Keys(pillar.env.allowed)) {
		own := m.Settings[key]
		if own == nil || own == pillar.env.allowed[key] {
			continue
		}
		if key == "pillarenv_from_saltenv" {
			return fmt.Errorf("its minion config has pillarenv_from_saltenv, and a host cannot pick its own pillar; add pillarenv: %s to the play, or remove the setting", pillar.env.saltenv)
		}
		return fmt.Errorf("its minion config has %[1]s: %.100[2]s, and a host cannot pick its own pillar; add %[1]s=%.100[2]s to the variables of %[3]s in the inventory, or remove the setting from the host",
			key, pydata.Text(own), pillar.Host.ID)
	}
	return c.untrusted(pillar.reads, m)
}

// untrusted returns an error if the minion has any of the grains that were read.
func (c Code) untrusted(reads []renderer.GrainRead, m *hostConfig) error {
	reads = slices.DeleteFunc(slices.Clone(reads), func(r renderer.GrainRead) bool { return !slices.Contains(m.Grains, r.Name) })
	if len(reads) == 0 {
		return nil
	}
	return fmt.Errorf("%s reads the grain %s, which this host has and the bastion is not given; %s", reads[0].Place, reads[0].Name, c.howToTrust(reads))
}

// howToTrust gives the line that lets the renderer see some grains.
func (c Code) howToTrust(reads []renderer.GrainRead) string {
	names := strings.Join(slices.Concat(c.TrustedGrains, grainNames(reads)), ", ")
	return fmt.Sprintf("if a host may pick its pillar by it, write trusted_grains: [%s] under salt in bridge.yaml, or else use the inventory's groups, in the grain bridge:groups", names)
}

func grainNames(reads []renderer.GrainRead) []string {
	names := []string{}
	for _, read := range reads {
		names = append(names, read.Name)
	}
	return names
}

// noteHost keeps what a host said of itself in a call, and warns of what may
// have made its result differ from a master's.
func (p *Pillars) noteHost(h *inventory.Host, o *outcome) {
	if o == nil || o.Minion == nil {
		return
	}
	if err := p.storeConfig(h, o.Minion); err != nil {
		p.Warn(err.Error())
	}
	p.compareGrains(h, o.Grains)
	p.warnOfOwnSettings(h, o.Minion)
	if o.code == 0 && len(o.Logged) > 0 {
		p.Warn(fmt.Sprintf("%s: Salt logged an error, though no state failed: %s", h.ID, summarize(o.Logged[0])))
	}
}

// warnOfOwnSettings names a host's settings that work otherwise than under a master.
func (p *Pillars) warnOfOwnSettings(h *inventory.Host, m *hostConfig) {
	own, _ := m.Settings["saltenv"].(string)
	if roots := p.Code.copies.fileEnvs; own != "" && h.Var("saltenv") == "" && find(roots.Of(own), "_grains") != find(roots.Of("base"), "_grains") {
		p.Warn(fmt.Sprintf("%[1]s has saltenv: %[2]s in its minion config, and starts with the _grains of base; add saltenv=%[2]s to its variables in the inventory", h.ID, own))
	}
	if p.Code.Master.Found || m.Settings["file_client"] == "local" {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(master.RenderSettings)) {
		if own, ok := m.Settings[key]; ok && !reflect.DeepEqual(own, master.RenderSettings[key]) {
			p.Warn(fmt.Sprintf("%s sets %s in its minion config, which applies here and which a master would replace; name the master's config in salt.master_config", h.ID, key))
		}
	}
}
