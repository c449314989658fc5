package clouds

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path/filepath"
	"sync"
	"time"

	"bridge/internal/system/store"
	"bridge/internal/text/suggest"
	"bridge/internal/yaml11"
)

//go:embed profiles.yaml
var vendorText []byte

var vendors = sync.OnceValues(func() (*yaml11.Node, error) { return yaml11.Parse("built-in profiles", vendorText) })

const (
	profileTimeout = 10 * time.Second
	maxProfileSize = 1 << 20
)

// A profile is what a vendor says about its cloud: the settings in a local or
// built-in file, laid over any that the vendor publishes at a URL.
type profile struct {
	known   settings
	url     string
	saved   string // the file that keeps the last fetch, if any
	offline bool

	once    sync.Once
	fetched settings
	err     error
}

// profile finds a cloud's profile, which may be empty. It fetches nothing.
func (l *loader) profile(c *cloud) (*profile, error) {
	p, name := &profile{offline: l.Offline}, c.text("profile")
	if name == "" {
		return p, nil
	}
	if profileURL(name) == nil {
		builtIn, err := vendors()
		if err != nil {
			return nil, err
		}
		entry := l.public.Get(name)
		if entry.Kind == yaml11.Null {
			entry = builtIn.Get(name)
		}
		if entry.Kind == yaml11.Null {
			return p, l.unknownProfile(c, builtIn)
		}
		p.known, err = flatten("profile "+name, entry)
		if err != nil {
			return nil, err
		}
		name = p.known.text("profile")
	}
	l.locate(p, name)
	return p, nil
}

// publishedRegions returns the regions that a vendor gives at its profile's
// regions_url, or nil if the profile's own list has to serve.
func (l *loader) publishedRegions(c *cloud, known *profile) *yaml11.Node {
	p := &profile{offline: l.Offline}
	l.locate(p, known.known.text("regions_url"))
	s, err := p.settings(context.Background())
	if err != nil && !l.Offline {
		l.Warn(fmt.Sprintf("%s: cloud %s has a built-in list of regions, which may lack some; name its regions, because bridge %v", c.pos, c.name, err))
	}
	return s["regions"]
}

// locate gives a profile its URL, if name is one.
func (l *loader) locate(p *profile, name string) {
	if u := profileURL(name); u != nil {
		p.url = u.Scheme + "://" + u.Host + "/.well-known/openstack/api"
		if l.CacheDir != "" {
			p.saved = filepath.Join(l.CacheDir, url.QueryEscape(u.Scheme+"-"+u.Host)+".json")
		}
	}
}

func profileURL(name string) *url.URL {
	u, err := url.Parse(name)
	if err == nil && u.Host != "" {
		return u
	}
	return nil
}

// unknownProfile returns an error if the cloud has no auth_url of its own, and otherwise warns.
func (l *loader) unknownProfile(c *cloud, builtIn *yaml11.Node) error {
	var known []string
	for _, table := range []*yaml11.Node{l.public, builtIn} {
		for _, p := range table.Pairs {
			known = append(known, p.Key.Text)
		}
	}
	name := c.settings["profile"]
	err := name.Errorf("unknown profile %q; %s", name.Text, suggest.Or(name.Text, known, "define it in clouds-public.yaml"))
	if c.text("auth_url") == "" {
		return err
	}
	l.Warn(err.Error())
	return nil
}

// settings fetches the profile the first time, if it has a URL.
func (p *profile) settings(ctx context.Context) (settings, error) {
	if p.url != "" {
		p.once.Do(func() {
			p.fetched, p.err = p.load(ctx)
			if p.err != nil {
				p.err = fmt.Errorf("cannot fetch its profile: %w; try again, or define it in clouds-public.yaml", p.err)
			}
		})
	}
	return overlay(p.fetched, p.known), p.err
}

type savedProfile struct {
	store.Versioned
	Profile json.RawMessage `json:"profile"`
}

// load fetches the profile. It falls back on the last fetch, so that a vendor's regions
// stay usable while its web site is down.
func (p *profile) load(ctx context.Context) (settings, error) {
	var last savedProfile
	lastErr := fs.ErrNotExist
	if p.saved != "" {
		lastErr = store.Read(p.saved, &last)
	}
	text, err := p.fetch(ctx)
	switch {
	case err != nil && lastErr != nil:
		return nil, err
	case err != nil:
		text = last.Profile
	case p.saved != "" && !store.IsNewer(lastErr):
		_ = store.Write(p.saved, &savedProfile{Profile: text}) // not every user may write there
	}
	root, err := yaml11.Parse(p.url, text)
	if err != nil {
		return nil, err
	}
	s, err := flatten("the profile", root)
	for _, key := range []string{"cacert", "cert", "key", "insecure", "verify"} {
		delete(s, key) // a web site must not choose local files, or whom to trust
	}
	return s, err
}

func (p *profile) fetch(ctx context.Context) (json.RawMessage, error) {
	if p.offline {
		return nil, errors.New("working offline")
	}
	ctx, cancel := context.WithTimeout(ctx, profileTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %d", p.url, response.StatusCode)
	}
	var reply struct{ Profile map[string]any }
	err = json.NewDecoder(io.LimitReader(response.Body, maxProfileSize)).Decode(&reply)
	if err != nil || reply.Profile == nil {
		return nil, fmt.Errorf("%s is not a JSON profile of at most %d MiB: %w", p.url, maxProfileSize>>20, cmp.Or(err, errors.New(`no "profile" key`)))
	}
	return json.Marshal(reply.Profile)
}
