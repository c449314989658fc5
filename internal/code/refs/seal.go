package refs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/sourcegraph/conc/iter"

	"bridge/internal/code/checkout"
)

// sealFile is written last, so only a complete checkout has one. Its modification time is the
// checkout's last use.
const sealFile = "seal.json"

// A seal describes a checkout as it was made.
type seal struct {
	Digest   string            `json:"digest"`
	Links    map[string]string `json:"links"`    // the symlinks to what it borrows from the live checkout
	Warnings []string          `json:"warnings"` // what the prepare command warned of
	// Floats is set if the prepare command installed modules, whose branches may have moved since.
	Floats bool `json:"floats"`
}

func lastUse(dir string) time.Time {
	info, err := os.Stat(filepath.Join(dir, sealFile))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func (c *Checkout) made() checkout.Checkout { return checkout.Checkout{Top: c.Top} }

func (c *Checkout) writeSeal(ctx context.Context) (err error) {
	if c.seal.Digest, err = c.digest(ctx); err != nil {
		return err
	}
	text, _ := json.Marshal(c.seal)
	return os.WriteFile(filepath.Join(c.Dir, sealFile), text, 0o600)
}

// isCurrent reads the seal, and reports whether a new checkout would be made like this one.
func (c *Checkout) isCurrent() bool {
	c.seal = seal{}
	text, _ := os.ReadFile(filepath.Join(c.Dir, sealFile))
	return json.Unmarshal(text, &c.seal) == nil && (c.Branch == "" || !c.seal.Floats) && maps.Equal(c.seal.Links, c.links())
}

// isWhole reports whether the checkout is still as it was made, and notes its use.
func (c *Checkout) isWhole(ctx context.Context) bool {
	file, now := filepath.Join(c.Dir, sealFile), time.Now()
	if sum, err := c.digest(ctx); err == nil && sum == c.seal.Digest {
		return os.Chtimes(file, now, now) == nil
	}
	if ctx.Err() != nil {
		return false
	}
	c.live.Warn(fmt.Sprintf("%s has changed since it was checked out, so %s is checked out again; look for a failing disk, or a program that writes there", c.Top, c.ref))
	_ = os.Remove(file) // a checkout without a seal is pruned
	return false
}

// walk visits everything in a checkout but git's own files.
func walk(top string, visit func(path string, info fs.FileInfo) error) error {
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return visit(path, info)
	})
}

// digest returns a hash of the name, the mode and the content of everything in the checkout. It
// also covers which files git tracks or ignores, since that decides which are private.
func (c *Checkout) digest(ctx context.Context) (string, error) {
	head, err := c.made().Git(ctx, "rev-parse", "HEAD")
	tracked, unlisted := c.made().Git(ctx, "ls-files", "--stage", "-z")
	if err := cmp.Or(err, unlisted); err != nil {
		return "", err
	}
	whole := sha256.New()
	fmt.Fprintln(whole, head, tracked, c.seal.Floats)
	files := []string{filepath.Join(c.Top, excludeFile)}
	err = walk(c.Top, func(path string, info fs.FileInfo) error {
		link := ""
		if info.Mode().IsRegular() {
			files = append(files, path)
		} else if !info.IsDir() {
			link, _ = os.Readlink(path)
		}
		fmt.Fprintf(whole, "%q %o %q\n", path[len(c.Top):], info.Mode(), link)
		return nil
	})
	if err != nil {
		return "", err
	}
	sums, err := iter.MapErr(files, func(path *string) ([]byte, error) {
		file, err := os.Open(*path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return nil, err
		}
		sum := sha256.New()
		_, err = io.CopyN(sum, file, info.Size()) // unlike Copy, this allocates no large buffer for a small file
		return sum.Sum(nil), err
	})
	for _, sum := range sums {
		whole.Write(sum)
	}
	return fmt.Sprintf("%x", whole.Sum(nil)), err
}
