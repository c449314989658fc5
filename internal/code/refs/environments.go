package refs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"bridge/internal/code/checkout"
	"bridge/internal/yaml11"
)

// r10kConfigs are where r10k's settings may be. The first is Debian's layout, and r10k itself does not look there.
var r10kConfigs = []string{"/etc/puppet/r10k.yaml", "/etc/puppetlabs/r10k/r10k.yaml", "/etc/r10k.yaml"}

// A deployment is a folder of Puppet's environments, each of which is a branch of one repository.
type deployment struct {
	dir    string
	same   map[string]bool   // for each environment's name, whether it was deployed from this repository
	branch string            // the live checkout's name, if it is one of the environments
	mirror checkout.Checkout // r10k's cache, which has every branch as of the last deployment
}

// Deployed chooses the environment of a folder in whose repository refs are looked up. It returns
// false if the environments are not checkouts of their own, or are submodules of one repository.
func Deployed(ctx context.Context, environments string) (checkout.Checkout, bool) {
	dir, _ := filepath.EvalSymlinks(environments)
	all := checkoutsIn(dir)
	if len(all) == 0 {
		return checkout.Checkout{}, false
	}
	outer, nested := checkout.Holding(dir)
	isModule := nested && !isEtc(outer) && (&Repository{Checkout: outer}).tracks(ctx, &Repository{Checkout: all[0].Checkout})
	return all[0].Checkout, !isModule
}

type environment struct {
	checkout.Checkout
	name string
}

// checkoutsIn returns the environments that are git checkouts. Those called production, main or
// master come first, with or without a source's prefix.
func checkoutsIn(dir string) (all []environment) {
	entries, _ := os.ReadDir(dir)
	for _, pattern := range []string{"production", "*_production", "main", "master", "*_main", "*_master", "*"} {
		entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
			if matches, _ := filepath.Match(pattern, entry.Name()); !matches {
				return false
			}
			top, err := filepath.EvalSymlinks(filepath.Join(dir, entry.Name()))
			if env, found := checkout.At(top); found && err == nil {
				all = append(all, environment{env, entry.Name()})
			}
			return true
		})
	}
	return all
}

// otherSources returns a repository for each further source that r10k deploys, whether among the
// environments or in a folder of its own, as is common for Hiera's data.
func (r *Repository) otherSources(ctx context.Context) (others Repositories, _ error) {
	if r.deployment == nil {
		return nil, nil
	}
	for _, dir := range append([]string{r.deployment.dir}, basedirsWith(r.deployment.dir)...) {
		for _, env := range checkoutsIn(dir) {
			has := func(source *Repository) bool { return source.deployment.dir == dir && source.deployment.same[env.name] }
			if has(r) || slices.ContainsFunc(others, has) {
				continue
			}
			others = append(others, r.beside(env.Checkout))
			if err := others[len(others)-1].StandInFor(ctx, dir); err != nil {
				return nil, err
			}
		}
	}
	return others, nil
}

// basedirsWith finds the r10k config that deploys into dir, and returns the folders of all its
// sources.
func basedirsWith(dir string) []string {
	for _, file := range r10kConfigs {
		settings, err := yaml11.Read(file)
		if err != nil {
			continue
		}
		var dirs []string
		for _, source := range slices.Concat(settings.Get("sources").Pairs, settings.Get(":sources").Pairs) {
			own, err := filepath.EvalSymlinks(cmp.Or(source.Value.Get("basedir").Text, source.Value.Get(":basedir").Text))
			if err == nil && filepath.IsAbs(own) {
				dirs = append(dirs, own)
			}
		}
		if slices.Contains(dirs, dir) {
			return dirs
		}
	}
	return nil
}

// IsControlRepository reports whether the checkout could be one of Puppet's environments.
func (r *Repository) IsControlRepository() bool {
	return slices.ContainsFunc([]string{"environment.conf", "manifests", "Puppetfile"}, func(name string) bool {
		_, err := os.Stat(filepath.Join(r.Top, name))
		return err == nil
	})
}

// StandInFor makes a ref take the place of each environment of a folder. If the repository
// is one of them, those that were deployed from another source are left out.
func (r *Repository) StandInFor(ctx context.Context, environments string) error {
	dir, err := filepath.EvalSymlinks(environments)
	entries, _ := os.ReadDir(dir)
	d := &deployment{dir: dir, same: map[string]bool{}}
	origins := map[string]string{}
	for _, env := range checkoutsIn(dir) {
		origins[env.name] = remoteOf(ctx, env.Checkout, "origin")
		if env.Top == r.Top {
			d.branch = cmp.Or(d.branch, env.name)
		}
	}
	for _, entry := range entries {
		if info, err := os.Stat(filepath.Join(dir, entry.Name())); err == nil && info.IsDir() {
			origin, isCheckout := origins[entry.Name()]
			d.same[entry.Name()] = d.branch == "" || isCheckout && origin == origins[d.branch]
		}
	}
	if cache := remoteOf(ctx, r.Checkout, "cache"); filepath.IsAbs(cache) {
		d.mirror.Top = cache
	}
	r.deployment = d
	return err
}

// IsDeployed reports whether a ref stands in for Puppet's environments.
func (r *Repository) IsDeployed() bool { return r.deployment != nil }

func remoteOf(ctx context.Context, c checkout.Checkout, name string) string {
	url, _ := c.Git(ctx, "config", "--get", "remote."+name+".url")
	return url
}

// installModules returns the command that gives a commit its modules, or "" if those
// of the live environment are the right ones.
func (r *Repository) installModules(ctx context.Context, commit string) string {
	wanted, err := r.Git(ctx, "cat-file", "blob", commit+":Puppetfile")
	if err != nil {
		return ""
	}
	installed, _ := r.Git(ctx, "cat-file", "blob", "HEAD:Puppetfile")
	if r.deployment.branch != "" && wanted == installed && !controlBranch.MatchString(wanted) {
		return ""
	}
	if _, err := os.Stat(r10kConfigs[0]); err == nil {
		return "r10k puppetfile install --config " + r10kConfigs[0]
	}
	return "r10k puppetfile install"
}

// environments returns the folder that stands in for Puppet's environments. It holds a link for
// each, so that an environment keeps its name under the ref.
func (c *Checkout) environments() string { return filepath.Join(c.Dir, "environments") }

// linkEnvironments brings those links up to date, since environments may have been deployed after
// the checkout was made.
func (c *Checkout) linkEnvironments() error {
	d := c.live.deployment
	problem := os.MkdirAll(c.environments(), 0o700)
	for name, same := range d.same {
		target, link := filepath.Join(d.dir, name), filepath.Join(c.environments(), name)
		if same {
			target = c.Top
		}
		if now, _ := os.Readlink(link); now != target {
			_ = os.RemoveAll(link)
			if err := os.Symlink(target, link); !errors.Is(err, fs.ErrExist) {
				problem = errors.Join(problem, err)
			}
		}
	}
	if problem != nil {
		return fmt.Errorf("cannot link the environments of a ref: %w", problem)
	}
	return nil
}

// Leaves reports whether a folder is a deployed environment that the ref does not stand in for.
func (t *Tree) Leaves(environment string) bool {
	return t.all[0].deployment != nil && t.Unmove(environment) == environment
}
