package clouds

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
)

// A Server is what a cloud says about one machine. Its name and metadata are
// other people's text.
type Server struct {
	ID        string            `json:"id"`
	Name      string            `json:"name"`
	Cloud     string            `json:"cloud"`
	Region    string            `json:"region"`
	Status    string            `json:"status"`    // Nova's, such as ACTIVE or SHUTOFF
	Address   string            `json:"address"`   // the one to connect to, if any
	Addresses []string          `json:"addresses"` // all of them, floating ones included
	Metadata  map[string]string `json:"metadata"`
}

// Stopped reports whether the server is off, paused or still being built.
func (s *Server) Stopped() bool {
	return slices.Contains([]string{"SHUTOFF", "SHELVED", "SHELVED_OFFLOADED", "SUSPENDED", "PAUSED", "BUILD"}, s.Status)
}

// Groups returns the server's generated groups, unsanitized: those that follow
// from where it is, and those that its metadata and tags claim.
func (s *Server) Groups() (placed, claimed []string) {
	for group := range strings.SplitSeq(s.Metadata["group"]+","+s.Metadata["groups"], ",") {
		claimed = append(claimed, strings.TrimSpace(group))
	}
	return []string{s.Cloud, s.Region, s.Cloud + "_" + s.Region}, claimed
}

// Vars returns the server as the host variable called openstack.
func (s *Server) Vars() map[string]any {
	return map[string]any{"id": s.ID, "name": s.Name, "cloud": s.Cloud, "region": s.Region, "status": s.Status}
}

// Servers lists the region. It returns every page or an error.
func (r *Region) Servers(ctx context.Context) ([]Server, error) {
	provider, err := openstack.AuthenticatedClient(ctx, r.auth)
	if err != nil {
		return nil, err
	}
	compute, err := openstack.NewComputeV2(provider, gophercloud.EndpointOpts{Region: r.Name})
	if err != nil {
		return nil, err
	}
	pages, err := servers.List(compute, nil).AllPages(ctx)
	if err != nil {
		return nil, err
	}
	var found []struct {
		ID, Name, Status, AccessIPv4 string
		Metadata                     map[string]string
		Addresses                    map[string][]struct{ Addr string }
	}
	if err := servers.ExtractServersInto(pages, &found); err != nil {
		return nil, err
	}
	list := make([]Server, len(found))
	for i, f := range found {
		s := Server{ID: f.ID, Name: f.Name, Cloud: r.Cloud, Region: r.Name, Status: f.Status, Address: f.AccessIPv4, Metadata: f.Metadata}
		for _, network := range slices.Sorted(maps.Keys(f.Addresses)) {
			for _, a := range f.Addresses[network] {
				s.Address, s.Addresses = cmp.Or(s.Address, a.Addr), append(s.Addresses, a.Addr)
			}
		}
		list[i] = s
	}
	return list, nil
}
