package clouds

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"bridge/internal/secrets/mask"
	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// A Region is one region of one cloud. Name is empty if no file names one.
type Region struct {
	Cloud, Name string

	pos      textfile.Pos // where the cloud is defined
	defaults settings
	profile  *profile
	own      settings // the cloud's, with the region's values laid over them
	mask     *mask.Masker

	allProjects bool
}

// String returns "cloud rax, region DFW".
func (r *Region) String() string {
	if r.Name == "" {
		return "cloud " + r.Cloud
	}
	return "cloud " + r.Cloud + ", region " + r.Name
}

// Fingerprint changes with any setting that decides which servers are listed
// or which addresses they get. A new password or timeout leaves it the same.
func (r *Region) Fingerprint() string {
	s := overlay(r.defaults, r.profile.known, r.own)
	keys := strings.Fields(`auth_url profile username user_id user_domain_name user_domain_id
		project_name project_id project_domain_name project_domain_id domain_name domain_id default_domain default_domain_name
		application_credential_id application_credential_name trust_id system_scope interface endpoint_type
		compute_endpoint_override compute_service_name compute_service_type compute_region_name compute_interface
		network_endpoint_override has_network networks external_network internal_network use_external_network use_internal_network
		private force_ipv4 prefer_ipv6 floating_ip_source expand_hostvars`)
	if s["project_id"] == nil && s["project_name"] == nil {
		keys = append(keys, "token") // only the token says which project is meant
	}
	values := map[string]any{}
	if r.allProjects {
		values["all_projects"] = true
	}
	for key, n := range s.only(keys...) {
		values[key] = n.Value()
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", values)))
}

// addRegions adds a cloud's regions, and checks whatever needs no network.
func (l *loader) addRegions(c *cloud) error {
	p, err := l.profile(c)
	if err != nil {
		return err
	}
	list := cmp.Or(c.settings["regions"], c.settings["region_name"])
	if list == nil {
		list = l.publishedRegions(c, p)
	}
	if list == nil {
		// If the profile cannot be fetched, Connect reports that later, as an outage.
		s, _ := p.settings(context.Background())
		list = cmp.Or(s["regions"], s["region_name"], &yaml11.Node{})
	}
	entries, err := regionEntries(list)
	if err != nil {
		return err
	}
	var seen []string
	for _, entry := range entries {
		name := entry
		if entry.Kind == yaml11.Map {
			name = entry.Get("name")
		}
		values, err := flatten("values", entry.Get("values"))
		if err != nil {
			return err
		}
		r := &Region{Cloud: c.name, Name: name.Text, pos: c.pos, defaults: l.defaults, profile: p, own: overlay(c.settings, values), mask: l.mask, allProjects: l.AllProjects}
		if p.url == "" {
			if _, err := r.resolve(context.Background()); err != nil {
				return err
			}
		}
		l.noteCertificate(r.own)
		if !slices.Contains(seen, r.Name) {
			seen, l.Regions = append(seen, r.Name), append(l.Regions, r)
		}
	}
	return nil
}

// regionEntries returns names and {name, values} mappings, or one empty name.
func regionEntries(list *yaml11.Node) ([]*yaml11.Node, error) {
	if list.Kind == yaml11.Map {
		return nil, list.Errorf("the regions are a mapping; write each as `- NAME` or `- name: NAME`")
	}
	entries := list.Items
	for _, entry := range entries {
		if entry.Text == "" && entry.Get("name").Text == "" {
			return nil, entry.Errorf("a region has no name; write each as `- NAME` or `- name: NAME`")
		}
	}
	for name := range strings.SplitSeq(list.Text, ",") {
		name = strings.TrimSpace(name)
		if name != "" {
			entries = append(entries, &yaml11.Node{Text: name})
		}
	}
	if len(entries) == 0 {
		entries = []*yaml11.Node{{}}
	}
	return entries, nil
}

// A spec is a region's settings, merged and checked.
type spec struct {
	settings
	credentials
	addressRules

	Insecure       bool    `yaml:"insecure"`
	Verify         bool    `yaml:"verify"`
	Timeout        float64 `yaml:"api_timeout"` // seconds
	Retries        int     `yaml:"status_code_retries"`
	HasNetwork     bool    `yaml:"has_network"`
	HasImage       bool    `yaml:"has_image"`
	ExpandHostvars bool    `yaml:"expand_hostvars"`
}

func (r *Region) resolve(ctx context.Context) (*spec, error) {
	profile, err := r.profile.settings(ctx)
	if err != nil {
		return nil, err
	}
	s := &spec{
		settings: overlay(r.defaults, profile, r.own), Verify: true, Timeout: 30, Retries: 4, HasNetwork: true, HasImage: true, ExpandHostvars: true,
		addressRules: addressRules{PreferIPv6: true, UseExternal: true, UseInternal: true},
	}
	for key, n := range s.settings {
		if key == "auth_url" || strings.HasSuffix(key, "_endpoint_override") {
			s.settings[key], err = r.expandURL(key, n, s.settings)
			if err != nil {
				return nil, err
			}
		}
	}
	if err := s.decode(s); err != nil {
		return nil, err
	}
	if s.Timeout <= 0 || s.Timeout > 86400 {
		return nil, s.settings["api_timeout"].Errorf("api_timeout is out of range; give seconds, above 0 and up to 86400")
	}
	if err := s.readNetworks(s.settings); err != nil {
		return nil, err
	}
	if err := s.complete(); err != nil {
		return nil, r.pos.Errorf("cloud %s %w", r.Cloud, err)
	}
	return s, nil
}

// expandURL fills in {region_name} and the like, and checks the result.
func (r *Region) expandURL(key string, n *yaml11.Node, s settings) (*yaml11.Node, error) {
	expanded := *n
	expanded.Text = strings.NewReplacer(
		"{region_name}", r.Name, "{project_id}", s.text("project_id"), "%(project_id)s", s.text("project_id"),
	).Replace(strings.TrimSpace(n.Text))
	u, err := url.Parse(expanded.Text)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, n.Errorf("%s is not a URL; write it as https://HOST/PATH", key)
	}
	return &expanded, nil
}
