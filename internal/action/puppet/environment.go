package puppet

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"al.essio.dev/pkg/shellescape"

	"bridge/internal/code/bundle"
	"bridge/internal/site"
	"bridge/internal/system/memo"
	"bridge/internal/system/program"
	"bridge/internal/system/scratch"
	"bridge/internal/text/suggest"
)

const (
	defaultEnvironment = "production"
	treeName           = "puppet" // of the code on hosts, and of its cache on the bastion
	masterSuffix       = ".master"
	// programTimeout is for the site's programs that run on the bastion, such as the ENC.
	programTimeout = 30 * time.Second
)

var environmentName = regexp.MustCompile(`^\w+$`)

// An environment is one control repository, as a generation has it.
type environment struct {
	*Layout
	tree     fs.FS            // what hosts receive
	snapshot *bundle.Snapshot // the same tree; nil outside a run

	// Each of these is worked out when it is first needed. The last three need the snapshot.
	overlaps, encrypted func() *hieraData
	collectors          func() collectors
	needsKey            func() error
	privacy             func() (*privacy, error)
	unshown             func() ([]string, error)
	plugins             func() (*bundle.Snapshot, error)
	exits               func() []string

	versions memo.Map[string, []byte] // caches the output of config_version, by the name that the environment runs under

	defaultManifest   string
	noDefaultManifest error
}

// A loadedEnvironment is an environment, or the error from reading it. The error is
// kept so that a broken branch fails only the hosts that use it.
type loadedEnvironment struct {
	*environment
	err error
	// later is set if no host is expected to use it. It has then only been laid out, and this reads it.
	later func() (*environment, error)
}

// environmentNames lists the folders of puppet.environments that Puppet would use.
func environmentNames(g *site.Generation) ([]string, error) {
	return site.Part(g, "puppet environments", func() ([]string, error) {
		dir := g.Puppet.Environments
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, fmt.Errorf("%w; correct puppet.environments in bridge.yaml", err)
		}
		var names []string
		for _, entry := range entries {
			if environmentName.MatchString(entry.Name()) && isFolder(filepath.Join(dir, entry.Name())) {
				names = append(names, entry.Name())
			}
		}
		if len(names) == 0 || slices.Contains(names, "manifests") {
			return nil, fmt.Errorf("%s holds no environments; deploy them, or name a single control repository as puppet.code", dir)
		}
		return names, nil
	})
}

// layoutOf reads the settings of an environment. With puppet.code, every name is the same one.
func layoutOf(g *site.Generation, name string, m *master) (*Layout, error) {
	cfg := g.Puppet
	code := Code{Dir: cfg.Code, Manifest: cfg.Manifest, Modules: cfg.Modules, HieraConfig: cfg.HieraConfig, moved: g.Moved, master: m}
	if cfg.Environments != "" {
		code.Dir = g.Moved(filepath.Join(g.Unmoved(cfg.Environments), name)) // each may have its own repository
	}
	return site.Part(g, "puppet layout of "+cacheName(g, name, m), code.Layout)
}

// An environmentReader returns a generation's environment of a name.
type environmentReader func(ctx context.Context, g *site.Generation, name string, m *master) (*environment, error)

// cacheName returns the name under which an environment is kept, in a generation and in state_dir. For a
// master, the environment includes the shared modules, so it has a different name.
func cacheName(g *site.Generation, name string, m *master) string {
	cache := treeName
	if m != nil {
		cache += masterSuffix
	}
	if g.Puppet.Environments == "" {
		return cache
	}
	return cache + "-" + name
}

// snapshotEnvironment is the environmentReader of a run.
func snapshotEnvironment(ctx context.Context, g *site.Generation, name string, m *master) (*environment, error) {
	return site.Part(g, "environment "+cacheName(g, name, m), func() (*environment, error) {
		e, err := newEnvironment(g, name, m)
		if err != nil {
			return nil, err
		}
		if e.snapshot, err = g.Snapshot(ctx, cacheName(g, name, m), e.Sources()); err != nil {
			return nil, err
		}
		e.snapshot.Name = treeName // a host keeps one tree, so nothing stays of its last environment
		e.tree, e.plugins, e.exits = e.snapshot, sync.OnceValues(e.pluginTree), sync.OnceValue(e.snapshot.Exits)
		e.unshown = sync.OnceValues(func() ([]string, error) { return e.findUnshown(g.Unmoved(e.Dir)) })
		e.privacy = sync.OnceValues(func() (*privacy, error) { return e.readPrivacy(g.Warn) })
		return e, nil
	})
}

// liveEnvironment is the environmentReader that takes no snapshot.
func liveEnvironment(_ context.Context, g *site.Generation, name string, m *master) (*environment, error) {
	return site.Part(g, "live environment "+cacheName(g, name, m), func() (*environment, error) { return newEnvironment(g, name, m) })
}

func newEnvironment(g *site.Generation, name string, m *master) (*environment, error) {
	store, err := g.OpenSecrets()
	if err != nil {
		return nil, err
	}
	layout, err := layoutOf(g, name, m)
	if err != nil {
		return nil, err
	}
	if layout.overridden != "" {
		g.Warn(fmt.Sprintf("%s sets manifest = %s, which a master would use, but puppet.manifest in bridge.yaml replaces it with %s; remove one of the two",
			filepath.Join(layout.Dir, "environment.conf"), layout.overridden, layout.manifest))
	}
	e := &environment{Layout: layout, tree: liveTree{layout.Code}}
	e.defaultManifest, e.noDefaultManifest = e.findManifest(os.DirFS(e.Dir), "")
	e.overlaps = sync.OnceValue(func() *hieraData { return e.readOverlaps(store) })
	e.encrypted = sync.OnceValue(func() *hieraData { return e.decryptAll(store, g.Secrets.EyamlKey) })
	e.collectors, e.needsKey = sync.OnceValue(e.findCollectors), sync.OnceValue(e.findEncryptedValue)
	return e, nil
}

// loadEnvironments reads each environment that a host of the play may turn out to use.
func (a *Action) loadEnvironments(ctx context.Context, read environmentReader) error {
	if a.gen.Puppet.Environments == "" {
		e, err := read(ctx, a.gen, "", a.master)
		a.environments = map[string]loadedEnvironment{"": {environment: e}}
		return err
	}
	names, err := environmentNames(a.gen)
	if err != nil {
		return err
	}
	named, expected := a.namedEnvironments(), a.expectedEnvironments(names)
	a.environments = map[string]loadedEnvironment{}
	for _, name := range names {
		var loaded loadedEnvironment
		if named[name] || named[""] || a.enc != nil {
			loaded = a.loadEnvironment(ctx, read, name, slices.Contains(expected, name))
		}
		a.environments[name] = loaded
	}
	return nil
}

// namedEnvironments returns the environments that the play and the inventory name.
// It includes "" if they name none for some host.
func (a *Action) namedEnvironments() map[string]bool {
	named := map[string]bool{}
	for _, h := range a.play.Matched {
		o, _ := a.optionsOf(h) // its turn reports an error
		named[cmp.Or(a.Environment, o.environment)] = true
	}
	return named
}

// forgetEnvironments removes the snapshots of branches that are gone.
func (a *Action) forgetEnvironments() {
	if a.gen.IsAtRef() { // a ref does not show which environments the live code has
		return
	}
	dir := filepath.Join(a.gen.StateDir, "code")
	caches, _ := os.ReadDir(dir)
	for _, cache := range caches {
		name, ok := strings.CutPrefix(strings.Replace(cache.Name(), masterSuffix, "", 1), treeName+"-")
		_, exists := a.environments[name]
		if ok && !exists {
			_ = os.RemoveAll(filepath.Join(dir, cache.Name())) // the next run tries again
		}
	}
}

// environment returns the loaded environment of a name.
func (a *Action) environment(name, chooser string) (*environment, error) {
	if !environmentName.MatchString(name) {
		return nil, fmt.Errorf("%s gives the environment %q, which is not a name that Puppet allows; use letters, digits and _", chooser, name)
	}
	if only, ok := a.environments[""]; ok {
		return only.environment, nil
	}
	loaded := a.environments[name]
	if loaded.later != nil {
		return loaded.later()
	}
	if loaded.environment == nil && loaded.err == nil {
		return nil, noEnvironment(a.gen, name, chooser, slices.Sorted(maps.Keys(a.environments)))
	}
	return loaded.environment, loaded.err
}

func noEnvironment(g *site.Generation, name, chooser string, names []string) error {
	return fmt.Errorf("%s gives the environment %s, which is not in %s; %s", chooser, name, g.Unmoved(g.Puppet.Environments),
		suggest.Or(name, names, "deploy it, or choose another"))
}

// manifestOf returns the path of a manifest in the shipped code. An empty name means the default one.
func (e *environment) manifestOf(manifest string) (string, error) {
	if manifest == "" {
		return e.defaultManifest, e.noDefaultManifest
	}
	code, _ := fs.Sub(e.tree, "code")
	return e.findManifest(code, manifest)
}

// version returns what config_version prints on the bastion, where the checkout
// has its .git. It only labels a catalog, so if it fails the revision is used instead.
func (e *environment) version(ctx context.Context, name string, warn func(string)) []byte {
	version, _ := e.versions.Get(name, func() ([]byte, error) {
		text, err := e.runConfigVersion(ctx, name)
		if err != nil {
			warn(fmt.Sprintf("%s: config_version failed on the bastion (%v), so catalogs have the revision as their version; mend it or remove it",
				filepath.Join(e.Dir, "environment.conf"), err))
			return []byte(e.snapshot.Revision), nil
		}
		return text, nil
	})
	return version
}

// runConfigVersion runs the command so that $environmentpath/$environment is the
// checkout. With puppet.code that may need a symlink under the environment's name.
func (e *environment) runConfigVersion(ctx context.Context, name string) ([]byte, error) {
	parent := filepath.Dir(e.Dir)
	if filepath.Base(e.Dir) != name {
		links, err := scratch.New(os.TempDir(), "bridge-environments-")
		if err != nil {
			return nil, err
		}
		defer links.Remove() //nolint:errcheck // if this fails, the next scratch folder clears it away
		if err := os.Symlink(e.Dir, filepath.Join(links.Path, name)); err != nil {
			return nil, err
		}
		parent = links.Path
	}
	settings := map[string]string{"environmentpath": parent, "environment": name, "codedir": filepath.Dir(parent)}
	command := os.Expand(e.configVersion, func(setting string) string {
		if value, ok := settings[setting]; ok {
			return shellescape.Quote(value)
		}
		return "${" + setting + "}"
	})
	// As for Puppet, a relative command starts at the environment.
	return program.Command{Args: []string{"sh", "-c", "PATH=$PWD:$PATH; " + command}, Dir: e.Dir, Timeout: programTimeout}.Output(ctx)
}
