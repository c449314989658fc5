package clouds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/utils"
)

// maxMicroversion is the newest 2.N that servers are read with. Tags need 2.26,
// and before 2.69 Nova leaves out the servers of a cell that is down.
const maxMicroversion = 73

// ErrNoService is matched by the error for a service that a region lacks.
var ErrNoService = errors.New("no such service")

// A Connection is a login to one region. Its clients log in again when the
// token expires, and retry a few times on 429 and 503, but never repeat a POST
// that may have taken effect. It is safe for concurrent use.
type Connection struct {
	region   *Region
	spec     *spec
	provider *gophercloud.ProviderClient

	nova    gophercloud.ServiceClient // with the microversion that servers are read with
	novaErr error
}

// Connect logs in.
func (r *Region) Connect(ctx context.Context) (*Connection, error) {
	s, err := r.resolve(ctx)
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, err = s.tlsConfig()
	if err != nil {
		return nil, err
	}
	provider, err := openstack.NewClient(s.identityURL())
	if err != nil {
		return nil, err
	}
	provider.IdentityBase, _, _ = splitVersion(s.AuthURL)
	provider.HTTPClient = http.Client{Transport: limitedTransport{transport}, Timeout: s.timeout(), CheckRedirect: checkRedirect}
	provider.RetryFunc = s.retry
	provider.UserAgent.Prepend("bridge")
	c := &Connection{region: r, spec: s, provider: provider}
	if err := logIn(ctx, provider, s.authOptions()); err != nil {
		failure := c.failed("cannot log in", err)
		if status(err) == http.StatusUnauthorized {
			failure = &cloudError{failure.Error(), errors.Join(failure, ErrSettings)}
		}
		return nil, failure
	}
	c.novaErr = c.discoverNova(ctx)
	return c, nil
}

// logIn asks Keystone which versions it has, unless auth_url names one. Only
// the path of the answer's link is used: behind a proxy that link often has http
// or an internal host, and the password must go where clouds.yaml says.
func logIn(ctx context.Context, provider *gophercloud.ProviderClient, opts gophercloud.AuthOptions) error {
	versions := []*utils.Version{{ID: "v2.0", Priority: 20, Suffix: "/v2.0/"}, {ID: "v3", Priority: 30, Suffix: "/v3/"}}
	chosen, offered, err := utils.ChooseVersion(ctx, provider, versions)
	if err != nil {
		return err
	}
	endpoint, err := url.Parse(provider.IdentityBase)
	if err != nil {
		return err
	}
	link, err := endpoint.Parse(offered)
	if err == nil && strings.HasSuffix(link.Path, chosen.Suffix) && strings.HasPrefix(link.Path, endpoint.Path) {
		endpoint.Path = link.Path
	} else { // the proxy adds a path of its own
		endpoint = endpoint.JoinPath(chosen.Suffix)
	}
	provider.IdentityEndpoint = endpoint.String()
	return openstack.Authenticate(ctx, provider, opts)
}

// Compute returns a client for Nova, with no microversion set.
func (c *Connection) Compute() (*gophercloud.ServiceClient, error) {
	if c.novaErr != nil {
		return nil, c.novaErr
	}
	return &gophercloud.ServiceClient{ProviderClient: c.provider, Endpoint: c.nova.Endpoint, Type: "compute"}, nil
}

// Network returns a client for Neutron.
func (c *Connection) Network() (*gophercloud.ServiceClient, error) {
	if !c.spec.HasNetwork {
		return nil, fmt.Errorf("%w: has_network is false", ErrNoService)
	}
	return c.client("v2.0/", "network")
}

// Image returns a client for Glance.
func (c *Connection) Image() (*gophercloud.ServiceClient, error) {
	if !c.spec.HasImage {
		return nil, fmt.Errorf("%w: has_image is false", ErrNoService)
	}
	return c.client("v2/", "image")
}

// Volume returns a client for Cinder.
func (c *Connection) Volume() (*gophercloud.ServiceClient, error) {
	return c.client("v3/", "block-storage", "volumev3", "volumev2", "volume")
}

// Identity returns a client for version 3 of Keystone.
func (c *Connection) Identity() (*gophercloud.ServiceClient, error) {
	endpoint, err := c.endpoint("identity")
	if errors.Is(err, ErrNoService) {
		endpoint, err = c.spec.AuthURL, nil
	}
	if err != nil {
		return nil, err
	}
	base, _, _ := splitVersion(endpoint)
	return &gophercloud.ServiceClient{ProviderClient: c.provider, Endpoint: base + "v3/", Type: "identity"}, nil
}

// client returns a client for a service, at version unless its URL has one.
func (c *Connection) client(version string, types ...string) (*gophercloud.ServiceClient, error) {
	endpoint, err := c.endpoint(types...)
	if err != nil {
		return nil, err
	}
	base, found, rest := splitVersion(endpoint)
	return &gophercloud.ServiceClient{ProviderClient: c.provider, Endpoint: endpoint, ResourceBase: base + cmp.Or(found, version) + rest, Type: types[0]}, nil
}

// endpoint returns a service's override, or its URL in the catalog under the
// first of some types. The first type also names the service's settings.
func (c *Connection) endpoint(types ...string) (string, error) {
	setting := func(key string) string { return c.spec.text(canonical(types[0] + "_" + key)) }
	if override := setting("endpoint_override"); override != "" {
		return gophercloud.NormalizeURL(override), nil
	}
	side := cmp.Or(setting("interface"), c.spec.text("endpoint_type"), c.spec.text("interface"), "public")
	opts := gophercloud.EndpointOpts{
		Name: setting("service_name"), Region: cmp.Or(setting("region_name"), c.region.Name),
		Availability: gophercloud.Availability(strings.TrimSuffix(side, "URL")),
	}
	for _, t := range types {
		opts.Type = cmp.Or(setting("service_type"), t)
		endpoint, err := c.provider.EndpointLocator(opts)
		if _, missing := errors.AsType[*gophercloud.ErrEndpointNotFound](err); !missing {
			return endpoint, err
		}
	}
	if err := c.unknownRegion(opts.Region); err != nil {
		return "", err
	}
	return "", fmt.Errorf("%w: the catalog has no %s %s endpoint in region %q; check the region's name, the interface and the project at %s",
		ErrNoService, opts.Availability, types[0], opts.Region, c.region.pos)
}

var versioned = regexp.MustCompile(`^(\w+://[^/]+/(?:.*/)?)(v\d+(?:\.\d+)?/)(.*)$`)

// splitVersion cuts a URL around a part such as "v2.1/", if it has one.
func splitVersion(endpoint string) (base, version, rest string) {
	endpoint = gophercloud.NormalizeURL(endpoint)
	if m := versioned.FindStringSubmatch(endpoint); m != nil {
		return m[1], m[2], m[3]
	}
	return endpoint, "", ""
}

// discoverNova finds Nova's URL and microversion. A cloud that refuses to say is
// used without a microversion. A Nova that is failing is an error, because treating it
// as an old one would make all its servers lose their tags.
func (c *Connection) discoverNova(ctx context.Context) error {
	endpoint, err := c.endpoint("compute")
	if err != nil {
		return err
	}
	c.nova = gophercloud.ServiceClient{ProviderClient: c.provider, Endpoint: endpoint, Type: "compute"}
	type api struct{ ID, Version string }
	var reply struct {
		Version  api
		Versions []api
	}
	base, version, _ := splitVersion(endpoint)
	_, err = c.nova.Get(ctx, base+version, &reply, &gophercloud.RequestOpts{OkCodes: []int{http.StatusOK, http.StatusMultipleChoices}})
	if err != nil && !refused(err) && status(err) != http.StatusUnauthorized {
		return c.failed("cannot reach Nova", err)
	}
	for _, v := range reply.Versions {
		if v.ID == "v2.1" {
			reply.Version = v
			if version == "" {
				c.nova.Endpoint = base + "v2.1/"
			}
		}
	}
	major, minor, err := utils.ParseMicroversion(reply.Version.Version)
	if err == nil && major == 2 {
		c.nova.Microversion = fmt.Sprintf("2.%d", min(minor, maxMicroversion))
	}
	return nil
}

// refused reports whether a service is up, but lacks a call or forbids it.
func refused(err error) bool {
	switch status(err) {
	case http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return true
	}
	return false
}

// local reports whether the cloud runs on this machine.
func (c *Connection) local() bool {
	u, err := url.Parse(c.nova.Endpoint)
	return err == nil && (u.Hostname() == "localhost" || parseIP(u.Hostname()).IsLoopback())
}
