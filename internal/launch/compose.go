package launch

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/openstack/rest"
	"bridge/internal/text/suggest"
)

// compose turns the options into a request for Nova.
func (n *node) compose(ctx context.Context) error {
	flavor, err := chooseFrom(ctx, rest.Flavors(n.conn), n.Flavor)
	if err != nil {
		return err
	}
	image, err := n.chooseImage(ctx)
	if err != nil {
		return err
	} else if image.Status != "active" {
		return fmt.Errorf("the image %s is %s; choose an active one", n.Image, image.Status)
	}
	n.request = rest.Fields{"name": n.Name, "flavorRef": flavor.ID, "imageRef": image.ID, "key_name": n.tag}
	if n.Zone != "" {
		n.request["availability_zone"] = n.Zone
	}
	if n.ConfigDrive {
		n.request["config_drive"] = true
	}
	if len(n.Metadata) > 0 {
		n.request["metadata"] = n.Metadata
	}
	for _, name := range n.SecurityGroups {
		n.add("security_groups", rest.Fields{"name": name})
	}
	if err := n.composeDisks(ctx, image.ID); err != nil {
		return err
	}
	return n.composeNetworks(ctx)
}

var uuid = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// chooseImage finds the image. It asks for an ID directly, since Glance's list leaves out hidden
// and community images.
func (n *node) chooseImage(ctx context.Context) (rest.Image, error) {
	images := rest.Images(n.conn)
	if uuid.MatchString(n.Image) {
		image, err := images.Get(ctx, strings.ToLower(n.Image))
		if err != nil {
			return rest.Image{}, fmt.Errorf("cannot read the image %s: %w", n.Image, err)
		} else if image != nil {
			return *image, nil
		}
	}
	return chooseFrom(ctx, images, n.Image)
}

// add appends to a list in the request.
func (n *node) add(key string, entry rest.Fields) {
	list, _ := n.request[key].([]rest.Fields)
	n.request[key] = append(list, entry)
}

func (n *node) composeDisks(ctx context.Context, image string) error {
	disk := func(source, id, destination string, index int) rest.Fields {
		return rest.Fields{"source_type": source, "uuid": id, "destination_type": destination, "boot_index": index, "delete_on_termination": source == "image"}
	}
	if n.BootFromVolume {
		boot := disk("image", image, "volume", 0)
		boot["volume_size"], n.request["imageRef"] = n.VolumeSize, ""
		n.add("block_device_mapping_v2", boot)
	} else if len(n.Volumes) > 0 {
		n.add("block_device_mapping_v2", disk("image", image, "local", 0))
	}
	if !n.BootFromVolume && len(n.Volumes) == 0 {
		return nil
	}
	if _, err := n.conn.Volume(); err != nil {
		return fmt.Errorf("%s has no volumes (%w); leave out --volume and --boot-from-volume", place(n.region), err)
	}
	type volume struct {
		rest.Named
		Status string
	}
	for _, name := range n.Volumes {
		v, err := chooseFrom(ctx, rest.Collection[volume]{Service: n.conn.Volume, Noun: "volume", Path: "volumes", Key: "volume", Detail: true}, name)
		if err != nil {
			return err
		} else if v.Status != "available" {
			return fmt.Errorf("the volume %s is %s; choose one that is available", name, v.Status)
		}
		n.add("block_device_mapping_v2", disk("volume", v.ID, "volume", -1))
	}
	return nil
}

func (n *node) composeNetworks(ctx context.Context) error {
	if _, err := n.conn.Network(); err != nil {
		if len(n.Networks) > 0 || n.FloatingIP {
			return fmt.Errorf("%s has no networks to choose from (%w); leave out --network and --floating-ip", place(n.region), err)
		}
		return nil
	}
	all, err := rest.Networks(n.conn).List(ctx, nil)
	if err != nil {
		return err
	}
	for _, name := range n.Networks {
		network, err := choose("network", name, all)
		if err != nil {
			return err
		}
		n.add("networks", rest.Fields{"uuid": network.ID})
	}
	project, _ := rest.Project(n.conn.Network)
	usable := slices.DeleteFunc(slices.Clone(all), func(net rest.Network) bool { return !net.Shared && net.Project() != project })
	if len(n.Networks) == 0 && len(usable) > 1 { // Nova would refuse to pick one
		return fmt.Errorf("%s has several networks; choose with --network:%s", place(n.region), candidates(usable))
	}
	if !n.FloatingIP {
		return nil
	}
	external := slices.DeleteFunc(all, func(net rest.Network) bool { return !net.External })
	switch {
	case len(external) == 0:
		return fmt.Errorf("%s has no external network; leave out --floating-ip", place(n.region))
	case n.FloatingNetwork == "" && len(external) > 1:
		return fmt.Errorf("%s has several external networks; choose with --floating-network:%s", place(n.region), candidates(external))
	}
	network, err := choose("external network", cmp.Or(n.FloatingNetwork, external[0].ID), external)
	n.floating = network.ID
	return err
}

func chooseFrom[T rest.Resource](ctx context.Context, c rest.Collection[T], name string) (chosen T, _ error) {
	all, err := c.List(ctx, nil)
	if err != nil {
		return chosen, err
	}
	return choose(c.Noun, name, all)
}

// choose returns the resource with an ID or a name, or lists the candidates.
func choose[T rest.Resource](noun, name string, all []T) (chosen T, _ error) {
	var same []T
	var names []string
	for _, r := range all {
		if r.Identity().ID == name {
			return r, nil
		}
		names = append(names, r.Identity().Name)
		if r.Identity().Name == name {
			same = append(same, r)
		}
	}
	switch {
	case len(same) == 1:
		return same[0], nil
	case len(same) > 1:
		return chosen, fmt.Errorf("%d %ss are called %q; give the ID of one:%s", len(same), noun, name, candidates(same))
	case len(all) == 0:
		return chosen, fmt.Errorf("no %s %q, nor any other; create one first", noun, name)
	}
	return chosen, fmt.Errorf("no %s %q; %s%s", noun, name, suggest.Or(name, names, "choose one of:"), candidates(all))
}

func candidates[T rest.Resource](all []T) string {
	return "\n  " + strings.Join(rest.Describe(all), "\n  ")
}
