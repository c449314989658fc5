package puppet

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"bridge/internal/action/puppet/puppetdb"
	"bridge/internal/record/facts"
)

// A file is called KIND.KEY.PART.CERTNAME, so that listing a host's folder tells a query all that it
// needs to start. One that was encrypted with another key counts as absent, and is gathered again.
const (
	wholeCatalog = facts.QueriedCatalog
	onlyFacts    = "facts" // of a host that compiles its own catalog
)

// catalogs are what queries read: for each part of a host's report, what its last
// compile would have sent to PuppetDB. They are safe for concurrent use.
type catalogs struct {
	reports *facts.Store
	*holdings
}

type holdings struct {
	byHost   sync.Map     // of *holding
	removing sync.RWMutex // a query holds it for reading
}

func catalogsOf(reports *facts.Store) catalogs {
	return catalogs{reports, facts.Derived[holdings](reports, nil, "")}
}

// A holding is what is kept of one host. It never changes.
type holding struct {
	parts map[string]storedPart // by partSum
	// early is set if a host that has no catalog yet has given its facts, as it did to PuppetDB before a compile.
	early *earlyFacts
	err   error
}

type storedPart struct {
	kind, certname string
	file           string
	fresh          *puppetdb.Catalog // in place of the file, in a dry run
}

type earlyFacts struct {
	Certname    string                     `json:"certname"`
	Environment string                     `json:"environment"`
	Values      map[string]json.RawMessage `json:"values"`
}

func partSum(part string) string {
	sum := sha256.Sum256([]byte(part))
	return fmt.Sprintf("%x", sum[:6])
}

// CatalogFile returns where queries find a host's catalog, for the plays of a manifest.
func CatalogFile(reports *facts.Store, id, certname, manifest string) (string, error) {
	return catalogsOf(reports).file(id, manifest, storedPart{kind: wholeCatalog, certname: certname})
}

func (c catalogs) file(id, part string, p storedPart) (string, error) {
	key, err := c.reports.KeyName()
	return filepath.Join(c.reports.CatalogFolder(facts.Puppet, id), strings.Join([]string{p.kind, key, partSum(part), url.PathEscape(p.certname)}, ".")), err
}

// files returns a host's files, whatever their key.
func (c catalogs) files(id string) (files []string, _ error) {
	folder := c.reports.CatalogFolder(facts.Puppet, id)
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if fields := strings.SplitN(entry.Name(), ".", 4); len(fields) == 4 && (fields[0] == wholeCatalog || fields[0] == onlyFacts) {
			files = append(files, filepath.Join(folder, entry.Name()))
		}
	}
	return files, nil
}

func (c catalogs) of(id string) *holding {
	if held, known := c.byHost.Load(id); known {
		return held.(*holding)
	}
	files, err := c.files(id)
	held := &holding{parts: map[string]storedPart{}, err: err}
	for _, file := range files {
		var key string
		fields := strings.SplitN(filepath.Base(file), ".", 4)
		if key, held.err = c.reports.KeyName(); key == fields[1] {
			certname, _ := url.PathUnescape(fields[3])
			held.parts[fields[2]] = storedPart{kind: fields[0], certname: certname, file: file}
		}
	}
	first, _ := c.byHost.LoadOrStore(id, held)
	return first.(*holding)
}

// put replaces one part, and drops all others but some. If catalog is nil or cannot
// be written, the part is dropped too, since the old one would give wrong answers.
func (c catalogs) put(id, part string, p storedPart, catalog *puppetdb.Catalog, kept []string) (err error) {
	last, next := c.of(id), &holding{parts: map[string]storedPart{}}
	if catalog == nil && len(last.parts) == 0 {
		return nil
	}
	for _, other := range kept {
		if stored, has := last.parts[partSum(other)]; has && other != part {
			next.parts[partSum(other)] = stored
		}
	}
	if catalog != nil {
		if p, err = c.write(id, part, p, catalog); err == nil {
			next.parts[partSum(part)] = p
		}
	}
	c.byHost.Store(id, next)
	c.reports.Touch(facts.Puppet, id)
	if c.reports.DryRun {
		return err
	}
	return errors.Join(err, c.removeOthers(id, slices.Collect(maps.Values(next.parts))))
}

func (c catalogs) write(id, part string, p storedPart, catalog *puppetdb.Catalog) (_ storedPart, err error) {
	catalog.Secrets = c.reports.SecretsIn(catalog.Facts, catalog.Trusted, catalog.Resources)
	if c.reports.DryRun {
		p.fresh = catalog
		return p, nil
	}
	key, err := c.reports.Cipher()
	if err != nil {
		return p, err
	}
	if p.file, err = c.file(id, part, p); err != nil {
		return p, err
	}
	return p, puppetdb.Write(p.file, *catalog, key)
}

func (c catalogs) removeOthers(id string, kept []storedPart) error {
	files, err := c.files(id)
	for _, file := range files {
		if !slices.ContainsFunc(kept, func(p storedPart) bool { return p.file == file }) {
			c.removing.Lock()
			err = errors.Join(err, os.Remove(file))
			c.removing.Unlock()
		}
	}
	return err
}

// putEarly keeps a host's facts for this command, until it has a catalog.
func (c catalogs) putEarly(id string, early *earlyFacts) {
	next := *c.of(id)
	next.early = early
	c.byHost.Store(id, &next)
	c.reports.Touch(facts.Puppet, id)
}
