package clouds

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

// minDeadline is the least time that a region gets for a whole listing.
const minDeadline = 2 * time.Minute

// Servers lists the region, in Nova's order. It returns every page or an error,
// within two minutes or four times api_timeout, whichever is longer.
func (r *Region) Servers(ctx context.Context) ([]Server, error) {
	s, err := r.resolve(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, max(minDeadline, 4*s.timeout()))
	defer cancel()
	c, err := r.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer c.provider.HTTPClient.CloseIdleConnections()
	if c.novaErr != nil {
		return nil, c.novaErr
	}
	var query url.Values
	if r.allProjects {
		query = url.Values{"all_tenants": {"true"}}
	}
	found, err := all[*novaServer](ctx, &c.nova, "servers/detail", query)
	if err != nil {
		return nil, c.failed("cannot list servers", err)
	}
	if slices.ContainsFunc(found, (*novaServer).partial) {
		return nil, errors.New("cannot list servers: Nova left out the details of some, as it does while one of its cells is down")
	}
	seen := map[string]bool{}
	return c.describe(ctx, slices.DeleteFunc(found, func(n *novaServer) bool {
		repeated := seen[n.ID] // pages can overlap while servers come and go
		seen[n.ID] = true
		return repeated || n.Status == "DELETED" || n.Status == "SOFT_DELETED"
	}))
}

// Server returns one server, as Servers would list it. If there is none,
// gophercloud.ResponseCodeIs finds 404 in the error.
func (c *Connection) Server(ctx context.Context, id string) (Server, error) {
	if c.novaErr != nil {
		return Server{}, c.novaErr
	}
	var reply struct{ Server novaServer }
	if _, err := c.nova.Get(ctx, c.nova.ServiceURL("servers", url.PathEscape(id)), &reply, nil); err != nil {
		return Server{}, c.failed("cannot read server "+id, err)
	}
	servers, err := c.describe(ctx, []*novaServer{&reply.Server})
	if err != nil {
		return Server{}, err
	}
	return servers[0], nil
}

// A novaServer is a server as Nova sends it.
type novaServer struct {
	ID, Name, Status       string
	AccessIPv4, AccessIPv6 string
	Addresses              novaAddresses
	Metadata               map[string]string
	Tags                   []string
	Image                  novaImage
	Fault                  struct{ Message string }
	Flavor                 struct {
		ID   string
		Name string `json:"original_name"`
	}
	Zone           string                  `json:"OS-EXT-AZ:availability_zone"`
	ProjectID      string                  `json:"tenant_id"`
	KeyName        string                  `json:"key_name"`
	SecurityGroups []struct{ Name string } `json:"security_groups"`
}

func (n *novaServer) partial() bool {
	return n == nil || n.ID == "" || n.Name == "" && n.Status == "UNKNOWN"
}

// A novaImage is an object, or "" for a server that boots from a volume.
type novaImage struct{ ID string }

func (i *novaImage) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte(`"`)) {
		return json.Unmarshal(text, &i.ID)
	}
	return json.Unmarshal(text, (*struct{ ID string })(i))
}

// novaAddresses keep the order of Nova's networks, which breaks ties when an address is chosen.
type novaAddresses []IP

func (a *novaAddresses) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		network, err := decoder.Token()
		if err != nil {
			return err
		}
		var ips []struct {
			Addr string
			Type string `json:"OS-EXT-IPS:type"`
			MAC  string `json:"OS-EXT-IPS-MAC:mac_addr"`
		}
		if err := decoder.Decode(&ips); err != nil {
			return err
		}
		for _, ip := range ips {
			*a = append(*a, IP{fmt.Sprint(network), ip.Addr, ip.Type, ip.MAC})
		}
	}
	return nil
}

// describe completes Nova's servers with what Neutron and Glance know. If one of
// those is failing, so does the listing, since addresses and groups would otherwise
// change in silence. A service that is absent, or forbids the call, is skipped.
func (c *Connection) describe(ctx context.Context, found []*novaServer) ([]Server, error) {
	book, err := c.addressBook(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.addFloatingIPs(ctx, found); essential(err) {
		return nil, c.failed("cannot list floating IPs", err)
	}
	flavors, err := c.flavorNames(ctx, found)
	if essential(err) {
		return nil, c.failed("cannot list flavors", err)
	}
	images, err := c.imageNames(ctx, found)
	if essential(err) {
		return nil, c.failed("cannot list images", err)
	}
	servers := make([]Server, len(found))
	for i, n := range found {
		s := Server{
			ID: n.ID, Name: n.Name, Cloud: c.region.Cloud, Region: c.region.Name, Status: n.Status, Metadata: n.Metadata, Tags: n.Tags,
			Zone: n.Zone, Flavor: cmp.Or(n.Flavor.Name, flavors[n.Flavor.ID]), Image: images[n.Image.ID], ImageID: n.Image.ID,
			ProjectID: n.ProjectID, KeyName: n.KeyName, Fault: n.Fault.Message,
		}
		for _, group := range n.SecurityGroups {
			s.SecurityGroups = append(s.SecurityGroups, group.Name)
		}
		book.assign(&s, n)
		servers[i] = s
	}
	return servers, nil
}

func essential(err error) bool { return err != nil && !errors.Is(err, ErrNoService) && !refused(err) }

type named struct{ ID, Name string }

// flavorNames is needed before microversion 2.47, when servers had only IDs.
func (c *Connection) flavorNames(ctx context.Context, servers []*novaServer) (map[string]string, error) {
	if !c.spec.ExpandHostvars || !slices.ContainsFunc(servers, func(n *novaServer) bool { return n.Flavor.Name == "" && n.Flavor.ID != "" }) {
		return nil, nil
	}
	flavors, err := all[named](ctx, &c.nova, "flavors/detail", nil)
	names := map[string]string{}
	for _, f := range flavors {
		names[f.ID] = f.Name
	}
	return names, err
}

// imageNames asks only for the images in use: a public cloud has thousands.
func (c *Connection) imageNames(ctx context.Context, servers []*novaServer) (map[string]string, error) {
	if !c.spec.ExpandHostvars {
		return nil, nil
	}
	glance, err := c.Image()
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, n := range servers {
		ids = append(ids, n.Image.ID)
	}
	names := map[string]string{}
	for some := range slices.Chunk(distinct(ids), 50) {
		images, err := all[named](ctx, glance, "images", url.Values{"id": {"in:" + strings.Join(some, ",")}})
		if err != nil {
			return nil, err
		}
		for _, image := range images {
			names[image.ID] = image.Name
		}
	}
	return names, nil
}
