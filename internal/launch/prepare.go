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
	"bridge/internal/deploy"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/internal/text/textfile"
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
			return fmt.Errorf("cannot read the bootstrap script: %w; correct --bootstrap", err)
		}
		n.script = bytes.ReplaceAll(n.script, []byte("\r\n"), []byte("\n"))
	}
	if len(n.Playbooks) > 0 {
		n.chosen, err = site.Choose(cfg, n.Playbooks)
	} else if len(cfg.Playbooks) > 0 || cfg.Puppet != nil || cfg.Salt != nil {
		n.chosen, err = site.ConfiguredPlaybooks(cfg)
	}
	if err != nil {
		return err
	}
	if n.gen, err = site.Open(ctx, cfg, site.Options{Warn: n.Warn}); err != nil {
		return err
	}
	file := n.CloudsFile
	if n.gen.Clouds != nil {
		file = cmp.Or(file, n.gen.Clouds.Source)
	}
	if n.region, err = findRegion(cfg, file, n.Cloud, n.Region, n.gen.Mask, n.gen.Warn); err != nil {
		return err
	}
	if err := n.checkSite(ctx); err != nil {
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
func (n *node) checkSite(ctx context.Context) error {
	// The plays may name a host or a group that does not exist yet, so they are validated on a
	// second reading of the site, with warnings off.
	trial, err := site.Open(ctx, n.gen.Config, site.Options{Offline: true, Warn: func(string) {}})
	if err != nil {
		return err
	}
	defer trial.Close()
	if _, err := deploy.Validate(ctx, trial, n.Engines, n.chosen, 0); err != nil {
		return err
	}
	if _, err := n.gen.OpenSecrets(); err != nil { // so that the mask knows the secrets
		return err
	}
	// With --clouds-file the inventory may know the same cloud by another name, so it is assumed
	// to be listed.
	covered := n.gen.Clouds != nil && (n.CloudsFile != "" ||
		slices.ContainsFunc(n.gen.Clouds.Regions, func(r *clouds.Region) bool { return place(r) == place(n.region) }))
	if !covered && len(n.chosen) > 0 {
		return n.errUnlisted()
	}
	if n.client, err = n.gen.Connect(); err != nil {
		return err
	}
	n.key, err = n.client.PublicKey()
	return err
}

func (n *node) errUnlisted() error {
	return fmt.Errorf("the inventory does not list the servers of %s, so no run would reach this one; add that cloud to inventory.openstack in %s", place(n.region), n.gen.File)
}

// checkName refuses a name that is in use, disabled, or bound to a host key.
func (n *node) checkName(ctx context.Context) error {
	same, err := n.namesakes(ctx)
	if err != nil {
		return err
	}
	holder := ""
	for _, h := range n.gen.Fleet.Hosts() {
		switch s := h.Server; {
		case !strings.EqualFold(h.Name, n.Name):
		case s == nil && h.Address != h.ID: // without an address, an entry only gives the new host its groups
			return fmt.Errorf("the inventory already has %s, at %s; choose another name, or remove its ansible_host", n.Name, h.Address)
		case s != nil && (s.Cloud != n.region.Cloud || s.Region != n.region.Name): // namesakes has fresher news of the launch's own region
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
		n.gen.Warn(fmt.Sprintf("%s is also the name of %s, so both will go by their UUIDs; once the name is unique again, run bridge keyscan on it", n.Name, holder))
		return nil
	}
	if h := n.gen.Fleet.Host(n.Name); h != nil {
		if err := n.enabled(h); err != nil {
			return err
		}
	}
	future := &inventory.Host{ID: n.Name, Name: n.Name, Address: n.Name}
	if _, err := n.gen.Routes.Of(future); err != nil {
		return err
	}
	// To learn whether known_hosts has any key for the name, offer one that no host has, which is
	// bridge's own. Any answer but ErrUnknownKey means that it does.
	if !errors.Is(n.client.Known(future, n.key), remote.ErrUnknownKey) {
		file := cmp.Or(n.gen.SSH.KnownHosts, "~/.ssh/known_hosts")
		return fmt.Errorf("%s has the host key of an earlier %s; if that server is gone, run ssh-keygen -f %[1]s -R %[2]s", file, n.Name)
	}
	return nil
}

func (n *node) enabled(h *inventory.Host) error {
	reason, err := n.gen.Fleet.Disabled(h)
	if reason != "" {
		return fmt.Errorf("%s is disabled (%s), so bridge may not touch it; enable it first", n.Name, reason)
	}
	return err
}
