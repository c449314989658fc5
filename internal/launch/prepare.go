package launch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"bridge/clouds"
	"bridge/internal/config"
	"bridge/internal/deploy"
	"bridge/internal/launch/rest"
	"bridge/internal/remote"
	"bridge/internal/suggest"
	"bridge/internal/textfile"
	"bridge/inventory"
)

// hostName matches what can stand in the inventory, in known_hosts and in DNS.
var hostName = regexp.MustCompile(`^\w[\w-]{0,62}(\.[\w-]{1,63})*$`)

// prepare finds every fault that can be found without creating anything.
func (n *node) prepare(ctx context.Context, cfg *config.Config) (err error) {
	if !hostName.MatchString(n.Name) || len(n.Name) > 253 || n.Name == inventory.Localhost {
		return fmt.Errorf("%q cannot name a host; use letters, digits, hyphens and dots, as in web01.example.org", n.Name)
	}
	if n.Bootstrap != "" {
		if n.script, err = textfile.Read(n.Bootstrap); err != nil {
			return fmt.Errorf("cannot read the bootstrap script: %w", err)
		}
		n.script = bytes.ReplaceAll(n.script, []byte("\r\n"), []byte("\n"))
	}
	if len(n.Playbooks) > 0 {
		n.books, err = deploy.Choose(cfg, n.Playbooks)
	} else if len(cfg.Playbooks) > 0 || cfg.Puppet != nil || cfg.Salt != nil {
		n.books, err = deploy.Books(cfg)
	}
	if err != nil {
		return err
	}
	if n.site, err = deploy.Open(ctx, cfg, deploy.SiteOptions{Warn: n.Warn}); err != nil {
		return err
	}
	if n.region, err = findRegion(cfg, n.CloudsFile, n.Cloud, n.Region, n.site.Mask, n.site.Warn); err != nil {
		return err
	}
	if err := n.checkSite(); err != nil {
		return err
	}
	if n.conn, err = connect(ctx, n.region); err != nil {
		return fmt.Errorf("%s: %w", place(n.region), err)
	}
	if err := n.checkName(ctx); err != nil {
		return err
	}
	return n.compose(ctx)
}

// checkSite makes sure that the bastion could converge the server.
func (n *node) checkSite() (err error) {
	// The plays may well name a host or a group that does not exist yet.
	for _, book := range n.books {
		if _, err := book.Plays(); err != nil {
			return err
		}
	}
	if _, err := n.site.OpenSecrets(); err != nil {
		return err
	}
	// Another file may have other names for the inventory's clouds.
	covered := n.site.Clouds != nil && (n.CloudsFile != "" ||
		slices.ContainsFunc(n.site.Clouds.Regions, func(r *clouds.Region) bool { return place(r) == place(n.region) }))
	if !covered && len(n.books) > 0 {
		return n.errUnlisted()
	}
	if n.client, err = n.site.Connect(); err != nil {
		return err
	}
	n.key, err = n.client.PublicKey()
	return err
}

func (n *node) errUnlisted() error {
	return fmt.Errorf("the inventory does not list the servers of %s, so no run would reach this one; add that cloud to inventory.openstack in %s", place(n.region), n.site.File)
}

// checkName refuses a name that is in use, disabled, or bound to a host key.
func (n *node) checkName(ctx context.Context) error {
	same, err := n.namesakes(ctx)
	if err != nil {
		return err
	}
	holder := ""
	for _, h := range n.site.Fleet.Hosts() {
		switch s := h.Server; {
		case !strings.EqualFold(h.Name, n.Name):
		case s == nil && h.Address != h.ID: // without an address, an entry only gives the new host its groups
			return fmt.Errorf("the inventory already has %s, at %s; choose another name, or remove its ansible_host", n.Name, h.Address)
		case s != nil && (s.Cloud != n.region.Cloud || s.Region != n.region.Name): // that region has just been asked
			holder = fmt.Sprintf("server %s in %s/%s", s.ID, s.Cloud, s.Region)
		}
	}
	if len(same) > 0 {
		holder = fmt.Sprintf("server %s in %s", same[0].ID, place(n.region))
	}
	if holder != "" && !n.AllowDuplicate {
		return fmt.Errorf("%s is already the name of %s; choose another, or add --allow-duplicate", n.Name, holder)
	}
	if holder != "" {
		n.site.Warn(fmt.Sprintf("%s is also the name of %s, so both will go by their UUIDs; once the name is unique again, run bridge keyscan on it", n.Name, holder))
		return nil
	}
	if h := n.site.Fleet.Host(n.Name); h != nil {
		if err := n.enabled(h); err != nil {
			return err
		}
	}
	future := &inventory.Host{ID: n.Name, Name: n.Name, Address: n.Name}
	// No host has bridge's own key, so any known key contradicts it.
	if !errors.Is(n.client.Known(future, n.key), remote.ErrUnknownKey) {
		file := cmp.Or(n.site.SSH.KnownHosts, "~/.ssh/known_hosts")
		return fmt.Errorf("%s has the host key of an earlier %s; if that server is gone, run ssh-keygen -f %[1]s -R %[2]s", file, n.Name)
	}
	return nil
}

func (n *node) enabled(h *inventory.Host) error {
	reason, err := n.site.Fleet.Disabled(h)
	if reason != "" {
		return fmt.Errorf("%s is disabled (%s), so bridge may not touch it; enable it first", n.Name, reason)
	}
	return err
}

// compose turns the options into a request for Nova.
func (n *node) compose(ctx context.Context) error {
	flavor, err := chooseFrom(ctx, rest.Flavors(n.conn), n.Flavor)
	if err != nil {
		return err
	}
	image, err := chooseFrom(ctx, rest.Images(n.conn), n.Image)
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
		if names = append(names, r.Identity().Name); r.Identity().Name == name {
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
