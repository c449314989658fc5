package salt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"bridge/internal/action"
	"bridge/internal/bundle"
	"bridge/internal/remote"
	"bridge/internal/store"
	"bridge/inventory"
)

const maxGrains = 64 << 10

var errNoGrains = errors.New("its trusted grains have not been fetched yet")

// storedGrains are what a host said about itself on first contact.
type storedGrains struct {
	store.Versioned
	Server string         `json:"server"` // a new server with an old name is asked again
	Asked  []string       `json:"asked"`
	Grains map[string]any `json:"grains"`
}

func serverID(h *inventory.Host) string {
	if h.Server == nil {
		return ""
	}
	return h.Server.ID
}

func (p *Pillars) grainsFile(h *inventory.Host) string {
	return filepath.Join(p.GrainsDir, url.PathEscape(h.ID)+".json")
}

// AsksGrains reports whether any pillar can depend on what a host says.
func (p *Pillars) AsksGrains() bool {
	return len(p.Code.PillarRoots) > 0 && len(p.Code.TrustedGrains) > 0
}

// reported returns a host's cached grains, or errNoGrains.
func (p *Pillars) reported(h *inventory.Host) (map[string]any, error) {
	if !p.AsksGrains() {
		return nil, nil
	}
	var stored storedGrains
	if err := store.Read(p.grainsFile(h), &stored); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	unasked := func(name string) bool { return !slices.Contains(stored.Asked, name) }
	if stored.Server != serverID(h) || slices.ContainsFunc(p.Code.TrustedGrains, unasked) {
		return nil, errNoGrains
	}
	return stored.Grains, nil
}

// LacksGrains reports whether a host must be asked before its pillar is made.
func (p *Pillars) LacksGrains(h *inventory.Host) bool {
	_, err := p.reported(h)
	return errors.Is(err, errNoGrains)
}

// ownGrains returns the grains that bridge gives a host.
func ownGrains(fact action.Fact) map[string]any {
	return map[string]any{"bridge": fact, "cloud": fact.Cloud}
}

// rendererGrains returns all that the renderer may know about a host.
func (p *Pillars) rendererGrains(h *inventory.Host, reported map[string]any) map[string]any {
	grains := ownGrains(action.FactOf(p.Trusted(h)))
	for _, name := range p.Code.TrustedGrains {
		if value, ok := reported[name]; ok && name != "bridge" {
			grains[name] = value
		}
	}
	grains["id"] = h.Name
	return grains
}

// fetchGrains asks a host for its trusted grains, and caches them.
func (p *Pillars) fetchGrains(ctx context.Context, s remote.Session, code *bundle.Snapshot) error {
	if !p.AsksGrains() {
		return nil
	}
	if _, err := p.reported(s.Host()); errors.As(err, new(*store.NewerError)) {
		return err
	}
	c := call{host: s.Host(), code: p.Code, args: []string{"test.true"}}
	if p.Code.has("_grains") {
		c.snapshot = code
	}
	answer, err := c.run(ctx, s)
	if err != nil {
		return err
	}
	if answer.Grains == nil {
		return fmt.Errorf("cannot fetch its grains: %s", answer.noResult())
	}
	grains := map[string]any{}
	for _, name := range p.Code.TrustedGrains {
		if value, ok := answer.Grains[name]; ok {
			if err := checkGrain(name, value); err != nil {
				return err
			}
			grains[name] = value
		}
	}
	return store.Write(p.grainsFile(s.Host()), &storedGrains{Server: serverID(s.Host()), Asked: p.Code.TrustedGrains, Grains: grains})
}

// checkGrain refuses a value with which a host could write lines of its own,
// such as an include, into a pillar file that prints the grain.
func checkGrain(name string, value any) error {
	if data, _ := json.Marshal(value); len(data) > maxGrains {
		return fmt.Errorf("its grain %s is larger than the limit of %d KiB; remove it from salt.trusted_grains", name, maxGrains>>10)
	}
	if breaksLines(value) {
		return fmt.Errorf("its grain %s holds a line break or a control character; correct it on the host", name)
	}
	return nil
}

func breaksLines(value any) bool {
	switch v := value.(type) {
	case string:
		return strings.ContainsFunc(v, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) })
	case []any:
		return slices.ContainsFunc(v, breaksLines)
	case map[string]any:
		for key, item := range v {
			if breaksLines(key) || breaksLines(item) {
				return true
			}
		}
	}
	return false
}

// compareGrains warns if a host no longer says what its pillar was made from.
func (p *Pillars) compareGrains(h *inventory.Host, now map[string]any) {
	cached, err := p.reported(h)
	if err != nil || !p.AsksGrains() || now == nil {
		return
	}
	for _, name := range p.Code.TrustedGrains {
		if !reflect.DeepEqual(cached[name], now[name]) {
			p.Warn(fmt.Sprintf("%[1]s now reports another %[2]s grain than the one that its pillar is made from; if that is right, run bridge pillar %[1]s --refresh-grains", h.ID, name))
		}
	}
}
