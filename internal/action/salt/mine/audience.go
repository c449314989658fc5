package mine

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/target"
	"bridge/internal/record/facts"
	"bridge/inventory"
)

// audienceOf returns an entry's allow_tgt as JSON, or "" if it has none.
func audienceOf(e host.Entry) string {
	if e.AllowTgt == nil {
		return ""
	}
	text, _ := json.Marshal(host.Entry{AllowTgt: e.AllowTgt, AllowTgtType: e.AllowTgtType})
	return string(text)
}

// allows reports whether an entry's allow_tgt lets the asker in, going by trusted grains
// alone. It returns an error if a master would have let it in for an untrusted grain.
func (s *search) allows(audience string) (bool, error) {
	if audience == "" || s.asker == nil {
		return audience == "", nil
	}
	var e host.Entry
	if err := json.Unmarshal([]byte(audience), &e); err != nil {
		return false, err
	}
	parsed, err := s.matcher.Parse(e.AllowTgt, e.AllowTgtType, false)
	if errors.Is(err, target.ErrUnsupported) {
		return false, err
	} else if err != nil {
		s.gen.Warn(fmt.Sprintf("the allow_tgt %q allows no host, as under a master: %v", pydata.Text(e.AllowTgt), err))
		return false, nil
	}
	allowed, err := parsed.Match(s.trusted(s.asker))
	if untrusted, ok := errors.AsType[*untrustedError](err); ok {
		claimed, unknown := parsed.Match(s.minion(s.asker))
		if claimed || unknown != nil {
			trusted := strings.Join(append(slices.Clone(s.pillars.Code.TrustedGrains), untrusted.grain), ", ")
			return false, fmt.Errorf("it reads the grain %s, which any host could set; allow G@bridge:groups:NAME instead, or write trusted_grains: [%s] under salt in bridge.yaml", untrusted.grain, trusted)
		}
		err = nil
	}
	return allowed, err
}

// AllowsTheSame reports whether a host with other trusted grains would pass exactly the
// allow_tgt that it passes with its accepted ones.
func (c *Cache) AllowsTheSame(h *inventory.Host, grains map[string]any) bool {
	was, now := c.trusted(h), c.trusted(h)
	now.Grains = func(name string) (map[string]any, error) {
		if !slices.Contains(c.pillars.Code.TrustedGrains, name) {
			return was.Grains(name)
		}
		data, err := json.Marshal(grains)
		values, _ := facts.Value(data).(map[string]any)
		return values, err
	}
	before, err := c.audiencesOf(was)
	after, _ := c.audiencesOf(now) // it has the same error
	return err == nil && slices.Equal(before, after)
}

// Audiences returns each allow_tgt of the mine that lets a host in, sorted.
func (c *Cache) Audiences(h *inventory.Host) ([]string, error) { return c.audiencesOf(c.trusted(h)) }

// audiencesOf returns each allow_tgt of the mine that lets a minion in, sorted.
func (c *Cache) audiencesOf(minion target.Minion) (allowing []string, _ error) {
	ids, err := c.reporters()
	audiences := map[string]host.Entry{}
	for _, id := range ids {
		for _, e := range c.parsed(id).entries {
			audiences[audienceOf(e)] = e
		}
	}
	delete(audiences, "")
	for _, e := range audiences {
		if audience, err := c.matcher.Parse(e.AllowTgt, e.AllowTgtType, false); err == nil {
			if in, _ := audience.Match(minion); in { // an error lets nobody in
				allowing = append(allowing, fmt.Sprint(e.AllowTgt))
			}
		}
	}
	slices.Sort(allowing)
	return allowing, err
}
