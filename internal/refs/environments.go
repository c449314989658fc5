package refs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/checkout"
)

// debianConfig is where Debian's layout has r10k's settings. r10k itself does not look there.
const debianConfig = "/etc/puppet/r10k.yaml"

// A deployment is a folder of Puppet's environments, each of which is a branch of one repository.
type deployment struct {
	dir    string
	same   map[string]bool   // by name, whether an environment comes from the repository
	branch string            // that of the live checkout, if it is one of the environments
	mirror checkout.Checkout // r10k's cache, which has every branch as of the last deployment
}

// Deployed returns the environment of a folder that refs are looked up in: production,
// or else the first that is a checkout. It finds none if one checkout holds them all.
func Deployed(ctx context.Context, environments string) (checkout.Checkout, bool) {
	dir, _ := filepath.EvalSymlinks(environments)
	entries, _ := os.ReadDir(dir)
	names := []string{"production"}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	for _, name := range names {
		top, err := filepath.EvalSymlinks(filepath.Join(dir, name))
		if env, found := checkout.At(top); found && err == nil {
			outer, nested := checkout.Holding(dir)
			isModule := nested && !isEtc(outer) && (&Repository{Checkout: outer}).tracks(ctx, &Repository{Checkout: env})
			return env, !isModule
		}
	}
	return checkout.Checkout{}, false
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
	for _, entry := range entries {
		top, _ := filepath.EvalSymlinks(filepath.Join(dir, entry.Name()))
		if env, found := checkout.At(top); found && top != "" {
			origins[entry.Name()] = remoteOf(ctx, env, "origin")
		}
		if top == r.Top && (d.branch == "" || entry.Name() == "production") {
			d.branch = entry.Name()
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
	if _, err := os.Stat(debianConfig); err == nil {
		return "r10k puppetfile install --config " + debianConfig
	}
	return "r10k puppetfile install"
}

// environments is the checkout's own folder of environments. Each is a link, so that it keeps its name.
func (c *Checkout) environments() string { return filepath.Join(c.Dir, "environments") }

// linkEnvironments adds those that have been deployed since the checkout was made.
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

// Leaves reports whether a folder is an environment that the ref does not stand in for.
func (t *Tree) Leaves(environment string) bool {
	c := t.Checkouts[0]
	name, ok := strings.CutPrefix(environment, c.environments()+"/")
	return ok && !c.live.deployment.same[name]
}
