package listing

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"time"

	"bridge/clouds"
	"bridge/internal/system/store"
)

// A regionCache is the file that holds one region's last good listing.
type regionCache struct {
	path        string // empty if nothing is kept
	fingerprint string
}

type savedListing struct {
	store.Versioned
	Fingerprint string          `json:"fingerprint"`
	Listed      time.Time       `json:"listed"`
	Servers     []clouds.Server `json:"servers"`
}

func newCache(dir string, r *clouds.Region) regionCache {
	if dir == "" {
		return regionCache{}
	}
	return regionCache{filepath.Join(dir, url.QueryEscape(r.Cloud)+"@"+url.QueryEscape(r.Name)+".json"), r.Fingerprint()}
}

// read returns the listing, or says why there is none to use.
func (c regionCache) read() (*savedListing, error) {
	var saved savedListing
	switch err := store.Read(c.path, &saved); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("has no earlier listing")
	case err != nil:
		return nil, fmt.Errorf("its last listing cannot be read (%w)", err)
	case saved.Fingerprint != c.fingerprint:
		return nil, errors.New("its last listing was made with other settings")
	}
	return &saved, nil
}

// write saves a listing that began at some time. It leaves alone a file from a
// newer bridge, and a listing that began later, which may hold a new server.
// A user who may only look at the fleet saves nothing, and that is no error.
func (c regionCache) write(listed time.Time, servers []clouds.Server) error {
	if c.path == "" {
		return nil
	}
	saved, err := c.read()
	if newer, ok := errors.AsType[*store.NewerError](err); ok {
		return newer
	}
	if err == nil && saved.Listed.After(listed) && saved.Listed.Before(time.Now()) {
		return nil
	}
	err = store.Write(c.path, &savedListing{Fingerprint: c.fingerprint, Listed: listed, Servers: servers})
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}
