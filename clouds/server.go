package clouds

import (
	"maps"
	"slices"
	"strings"
)

// A Server is what a cloud says about one machine. Its name, metadata and tags
// can be set by any user of the project, so do not trust them. Every address in it is a well-formed IP address.
type Server struct {
	ID        string            `json:"id"`
	Name      string            `json:"name"`
	Cloud     string            `json:"cloud"`
	Region    string            `json:"region"`
	Status    string            `json:"status"`    // Nova's, such as ACTIVE or SHUTOFF
	Address   string            `json:"address"`   // the one to connect to, if any
	Addresses []string          `json:"addresses"` // all of them, floating ones included
	Metadata  map[string]string `json:"metadata"`
	Tags      []string          `json:"tags,omitempty"`

	PublicV4  string `json:"public_v4,omitempty"`
	PublicV6  string `json:"public_v6,omitempty"`
	PrivateV4 string `json:"private_v4,omitempty"`
	IPs       []IP   `json:"ips,omitempty"` // in Nova's order

	Zone           string   `json:"zone,omitempty"`   // its availability zone
	Flavor         string   `json:"flavor,omitempty"` // the name, if known
	Image          string   `json:"image,omitempty"`  // the name, if known
	ImageID        string   `json:"image_id,omitempty"`
	ProjectID      string   `json:"project_id,omitempty"`
	KeyName        string   `json:"key_name,omitempty"`
	SecurityGroups []string `json:"security_groups,omitempty"`
	Fault          string   `json:"fault,omitempty"` // why it is in ERROR
}

// An IP is one address of a server on one network.
type IP struct {
	Network string `json:"network"`
	Address string `json:"address"`
	Type    string `json:"type,omitempty"` // fixed or floating, if the cloud says
	MAC     string `json:"mac,omitempty"`
}

func (ip IP) version() int {
	if strings.Contains(ip.Address, ":") {
		return 6
	}
	return 4
}

// Stopped reports whether the server is off, paused or still being built.
func (s *Server) Stopped() bool {
	return slices.Contains([]string{"SHUTOFF", "SHELVED", "SHELVED_OFFLOADED", "SUSPENDED", "PAUSED", "BUILD"}, s.Status)
}

// Groups returns the groups that Ansible's OpenStack inventory generates, and
// also tag-NAME. The placed ones follow from where and what the server is, and the
// claimed ones from its metadata and tags. Their names may hold unsafe characters.
func (s *Server) Groups() (placed, claimed []string) {
	placed = []string{s.Cloud, s.Region, s.Cloud + "_" + s.Region, "instance-" + s.ID}
	if s.Flavor != "" {
		placed = append(placed, "flavor-"+s.Flavor)
	}
	if s.Image != "" {
		placed = append(placed, "image-"+s.Image)
	}
	if s.Zone != "" {
		placed = append(placed, s.Zone, s.Region+"_"+s.Zone, s.Cloud+"_"+s.Region+"_"+s.Zone)
	}
	claimed = []string{strings.TrimSpace(s.Metadata["group"])}
	for group := range strings.SplitSeq(s.Metadata["groups"], ",") {
		claimed = append(claimed, strings.TrimSpace(group))
	}
	for _, key := range slices.Sorted(maps.Keys(s.Metadata)) {
		claimed = append(claimed, "meta-"+key+"_"+s.Metadata[key])
	}
	for _, tag := range s.Tags {
		claimed = append(claimed, "tag-"+tag)
	}
	return distinct(placed), distinct(claimed)
}

// distinct removes empty and repeated items, in place.
func distinct(items []string) []string {
	seen := map[string]bool{"": true}
	return slices.DeleteFunc(items, func(item string) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

// Vars returns the server as the host variable called openstack, with
// openstacksdk's names. It holds only strings, ints, []any and map[string]any.
func (s *Server) Vars() map[string]any {
	metadata, addresses, tags, securityGroups := map[string]any{}, map[string]any{}, []any{}, []any{}
	for key, value := range s.Metadata {
		metadata[key] = value
	}
	for _, ip := range s.IPs {
		list, _ := addresses[ip.Network].([]any)
		addresses[ip.Network] = append(list, map[string]any{
			"addr": ip.Address, "version": ip.version(), "OS-EXT-IPS:type": ip.Type, "OS-EXT-IPS-MAC:mac_addr": ip.MAC,
		})
	}
	for _, tag := range s.Tags {
		tags = append(tags, tag)
	}
	for _, name := range s.SecurityGroups {
		securityGroups = append(securityGroups, map[string]any{"name": name})
	}
	return map[string]any{
		"id": s.ID, "name": s.Name, "status": s.Status, "metadata": metadata, "tags": tags,
		"cloud": s.Cloud, "region": s.Region, "az": s.Zone, "availability_zone": s.Zone, "project_id": s.ProjectID,
		"location":  map[string]any{"cloud": s.Cloud, "region_name": s.Region, "zone": s.Zone, "project": map[string]any{"id": s.ProjectID}},
		"flavor":    map[string]any{"name": s.Flavor, "original_name": s.Flavor},
		"image":     map[string]any{"name": s.Image, "id": s.ImageID},
		"addresses": addresses, "interface_ip": s.Address, "public_v4": s.PublicV4, "public_v6": s.PublicV6, "private_v4": s.PrivateV4,
		"key_name": s.KeyName, "security_groups": securityGroups,
	}
}
