package clouds

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	tokens2 "github.com/gophercloud/gophercloud/v2/openstack/identity/v2/tokens"
	tokens3 "github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"bridge/internal/text/plain"
)

// ErrSettings matches an error that only a change of settings can mend: the cloud is
// up, but refuses the credentials or has no such region.
var ErrSettings = errors.New("the cloud refuses these settings")

// unknownRegion returns an error if the catalog has regions, and name is not one.
func (c *Connection) unknownRegion(name string) error {
	known := c.catalogRegions()
	if name == "" || len(known) == 0 || slices.Contains(known, name) {
		return nil
	}
	text := fmt.Sprintf("the catalog has no region %q; at %s, use one of %s", name, c.region.pos, plain.Line(plain.Clip(strings.Join(known, ", "), 400)))
	return &cloudError{text, errors.Join(ErrNoService, ErrSettings)}
}

func (c *Connection) catalogRegions() (names []string) {
	switch login := c.provider.GetAuthResult().(type) {
	case interface {
		ExtractServiceCatalog() (*tokens3.ServiceCatalog, error)
	}:
		if catalog, err := login.ExtractServiceCatalog(); err == nil {
			for _, service := range catalog.Entries {
				for _, e := range service.Endpoints {
					names = append(names, e.Region, e.RegionID)
				}
			}
		}
	case tokens2.CreateResult:
		if catalog, err := login.ExtractServiceCatalog(); err == nil {
			for _, service := range catalog.Entries {
				for _, e := range service.Endpoints {
					names = append(names, e.Region)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
