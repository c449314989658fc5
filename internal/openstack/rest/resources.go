package rest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	tokens2 "github.com/gophercloud/gophercloud/v2/openstack/identity/v2/tokens"
	tokens3 "github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"bridge/clouds"
)

// Named is what nearly every resource has.
type Named struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	TenantID string `json:"tenant_id"` // in Neutron
	Owner    string `json:"owner"`     // in Glance
}

// Identity returns n, for types that embed it.
func (n Named) Identity() Named { return n }

// Project returns the ID of the project that owns the resource.
func (n Named) Project() string { return cmp.Or(n.TenantID, n.Owner) }

// A Resource embeds Named.
type Resource interface{ Identity() Named }

// Describe lists resources, each as its name and its ID.
func Describe[T Resource](resources []T) []string {
	list := make([]string, len(resources))
	for i, r := range resources {
		list[i] = fmt.Sprintf("%s (%s)", r.Identity().Name, r.Identity().ID)
	}
	slices.Sort(list)
	return list
}

// A Flavor is a size of server.
type Flavor struct {
	Named
	RAM, VCPUs, Disk int
}

// Flavors returns Nova's flavors.
func Flavors(c *clouds.Connection) Collection[Flavor] {
	return Collection[Flavor]{Service: c.Compute, Noun: "flavor", Path: "flavors", Key: "flavor", Detail: true}
}

// A Keypair is a user's public keys under a name.
type Keypair struct {
	PublicKey string `json:"public_key"`
}

// Keypairs returns Nova's keypairs, whose names serve as IDs.
func Keypairs(c *clouds.Connection) Collection[Keypair] {
	return Collection[Keypair]{Service: c.Compute, Noun: "keypair", Path: "os-keypairs", Key: "keypair"}
}

// An Image is a disk to boot from.
type Image struct {
	Named
	Status    string
	Size      int64
	Algorithm string `json:"os_hash_algo"`
	Hash      string `json:"os_hash_value"`
}

// Images returns Glance's images.
func Images(c *clouds.Connection) Collection[Image] {
	return Collection[Image]{Service: c.Image, Noun: "image", Path: "images", Key: "image", Bare: true}
}

// Neutron returns one of Neutron's collections, by the name of its resource.
func Neutron[T any](c *clouds.Connection, noun string) Collection[T] {
	return Collection[T]{Service: c.Network, Noun: noun, Path: strings.ReplaceAll(noun, " ", "-") + "s", Key: strings.ReplaceAll(noun, " ", "_")}
}

// A Network is a network of Neutron.
type Network struct {
	Named
	Shared   bool
	External bool `json:"router:external"`
}

// Networks returns Neutron's networks.
func Networks(c *clouds.Connection) Collection[Network] { return Neutron[Network](c, "network") }

// A Port joins a server or a router to a network.
type Port struct {
	Named
	DeviceID    string `json:"device_id"`
	DeviceOwner string `json:"device_owner"`
	FixedIPs    []struct {
		SubnetID string `json:"subnet_id"`
	} `json:"fixed_ips"`
}

// Ports returns Neutron's ports.
func Ports(c *clouds.Connection) Collection[Port] { return Neutron[Port](c, "port") }

// A FloatingIP is a public address that leads to a port.
type FloatingIP struct {
	Named
	Address     string `json:"floating_ip_address"`
	Description string
}

// FloatingIPs returns Neutron's floating addresses.
func FloatingIPs(c *clouds.Connection) Collection[FloatingIP] {
	return Collection[FloatingIP]{Service: c.Network, Noun: "floating IP", Path: "floatingips", Key: "floatingip"}
}

// Project returns the ID of the project that a service is logged in to.
func Project(service Service) (string, error) {
	client, err := service()
	if err != nil {
		return "", err
	}
	switch login := client.GetAuthResult().(type) {
	case interface {
		ExtractProject() (*tokens3.Project, error)
	}:
		project, err := login.ExtractProject()
		if err == nil && project != nil {
			return project.ID, nil
		}
	case tokens2.CreateResult:
		token, err := login.ExtractToken()
		if err == nil && token.Tenant.ID != "" {
			return token.Tenant.ID, nil
		}
	}
	return "", errors.New("the login has no project; set auth.project_name in clouds.yaml")
}
