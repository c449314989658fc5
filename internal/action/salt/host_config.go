package salt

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

	"bridge/internal/action/salt/master"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/record/facts"
	"bridge/internal/system/store"
	"bridge/inventory"
)

// A hostConfig is what a host says about its own minion config and grains. It
// never picks pillar. It can only make bridge warn about that host, or refuse it.
type hostConfig struct {
	store.Versioned
	Grains   []string       `json:"grains"`   // the names of its grains
	Settings map[string]any `json:"settings"` // those that host/pillar/bridge_guard.py lists
	// Refused is set once this has made the host fail. The host is then asked
	// again before its next pillar is made, since someone may have mended it.
	Refused bool `json:"refused,omitempty"`
	// Waiting holds its trusted grains for bridge accept, if they are not the pinned ones.
	Waiting *facts.Waiting `json:"waiting,omitempty"`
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

// storeConfig keeps what a host says, if it differs from what is stored.
func (p *Pillars) storeConfig(h *inventory.Host, now *hostConfig) error {
	before, err := p.storedConfig(h)
	if now == nil || errors.As(err, new(*store.NewerError)) {
		return err
	}
	now.Format = store.Format
	if reflect.DeepEqual(before, now) {
		return nil
	}
	return store.Write(p.configFile(h), now)
}

// A conflictError says that a master would have given the host another pillar.
type conflictError struct{ error }

// checkStoredConfig checks a pillar against what its host last said. Callers can
// match conflictError.
func (p *Pillars) checkStoredConfig(pillar *Pillar) error {
	m, err := p.storedConfig(pillar.Host)
	if m == nil {
		return err
	}
	if err := p.Code.pillarConflict(pillar, m); err != nil {
		m.Refused = true
		return conflictError{errors.Join(err, p.storeConfig(pillar.Host, m))}
	}
	return nil
}

// whyStopped words the error for a host that found that a master would have given it
// another pillar. It returns nil if the host stopped for another reason.
func (c call) whyStopped(o *outcome) error {
	if c.pillar == nil || o.Minion == nil {
		return nil
	}
	err := c.code.pillarConflict(c.pillar, o.Minion)
	if o.Minion.Refused = err != nil; err != nil && o.Halted {
		err = fmt.Errorf("%w; once it is trusted, bridge accept takes each new value", err)
	}
	if err = cmp.Or(err, c.pillar.checkGrains(o.Grains)); err != nil {
		return fmt.Errorf("pillar: %w", err)
	}
	return nil
}

// pillarConflict returns each reason why a master would have given this host another pillar,
// or nil. bridge_guard.py makes the same test on the host, before any state.
func (c Code) pillarConflict(pillar *Pillar, m *hostConfig) error {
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
		conflicts = append(conflicts, fmt.Sprintf("%s reads the grain %s, which this host has and the bastion is not given; %s", reads[0].Place, reads[0].Name, c.howToTrust(reads)))
	}
	if len(conflicts) == 0 {
		return nil
	}
	return errors.New(strings.Join(conflicts, ". Also, "))
}

// howToTrust gives the line that lets the renderer see some grains.
func (c Code) howToTrust(reads []renderer.GrainRead) string {
	names := strings.Join(slices.Concat(c.TrustedGrains, grainNames(reads)), ", ")
	return fmt.Sprintf("write trusted_grains: [%s] under salt in bridge.yaml if hosts may pick their pillar by it, or read the inventory's groups from the grain bridge:groups instead", names)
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
func (p *Pillars) noteHost(pillar *Pillar, o *outcome) {
	if o == nil || o.Minion == nil {
		return
	}
	h := pillar.Host
	o.Minion.Waiting = p.waiting(h, o.Grains, pillar.used)
	if err := p.storeConfig(h, o.Minion); err != nil {
		p.Warn(err.Error())
	}
	if waiting := o.Minion.Waiting; waiting != nil && o.Stopped == "" && !o.Halted {
		p.Warn(fmt.Sprintf("%[1]s has other grains than the bastion knows it by: %[2]s; if that is right, run bridge accept %[1]s", h.ID, strings.Join(waiting.Changes, "; ")))
	}
	p.warnOfOwnSettings(h, o.Minion)
	if o.code == 0 && len(o.Logged) > 0 {
		p.Warn(fmt.Sprintf("%s: Salt logged an error, though no state failed: %s", h.ID, summarize(o.Logged[0])))
	}
}

// warnOfOwnSettings names a host's settings that worked differently under a master.
func (p *Pillars) warnOfOwnSettings(h *inventory.Host, m *hostConfig) {
	warn := func(format string, args ...any) { p.Warn(h.ID + " " + fmt.Sprintf(format, args...)) }
	id := pydata.Text(m.Settings["id"])
	if id != "" && id != h.Name {
		warn("has the minion id %.100s, but top files, pillar and the mine now know it as %s; give it the old id as its name in the inventory, or remove /etc/salt/minion_id and the id setting from the host", id, h.Name)
	}
	roots, saltenv := p.Code.copies.fileEnvs, pydata.Text(m.Settings["saltenv"])
	if saltenv != "" && h.Var("saltenv") == "" && find(roots.Of(saltenv), "_grains") != find(roots.Of("base"), "_grains") {
		warn("has saltenv: %.100[1]s in its minion config, and starts with the _grains of base; add saltenv=%.100[1]s to its variables in the inventory", saltenv)
	}
	if m.Settings["own_cloud_grain"] != nil && !slices.Contains(p.Code.TrustedGrains, "cloud") && p.Code.copies.mentionsCloud() {
		warn("sets its own cloud grain, but pillar is given the inventory's cloud instead; if pillar should see the host's, add cloud to salt.trusted_grains")
	}
	if m.Settings["pass_to_ext_pillars"] != nil && len(p.Code.Master.Plugins("ext_pillar")) > 0 {
		warn("has pass_to_ext_pillars in its minion config, and the master's ext_pillar is not given those values; make them trusted grains, and remove the setting")
	}
	for _, key := range slices.Sorted(maps.Keys(minionJobs)) {
		if m.Settings[key] != nil {
			warn("has the key %s in its minion config, which needs a running salt-minion; %s", key, minionJobs[key])
		}
	}
	if p.Code.Master.Found || m.Settings["file_client"] == "local" {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(master.RenderSettings)) {
		own, isSet := m.Settings[key]
		if isSet && !reflect.DeepEqual(own, master.RenderSettings[key]) {
			warn("sets %s in its minion config, which applies here and which a master would replace; name the master's config in salt.master_config", key)
		}
	}
}
