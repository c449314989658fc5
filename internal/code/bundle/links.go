package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"

	"bridge/internal/code/checkout"
)

// Limits on what a tree gains from links that lead out of it.
const (
	maxLinkedFiles = 200_000
	maxLinkedBytes = 1 << 30
)

var (
	// servedAsIs matches what Puppet hands to a host without looking into it.
	servedAsIs = regexp.MustCompile(`/files/`)
	// authorsTools matches what only the tools of a module's authors read.
	authorsTools = regexp.MustCompile(`/(spec/fixtures|\.?venv|\.tox|\.bundle|vendor/bundle|node_modules)/`)
)

// A root is a source, or the target of a link that leads out of one.
type root struct {
	source, path string
	link         string // on the bastion; empty for a source
}

// addLink adds a symlink so that hosts find in it what a master found. One that
// stays within its root ships as it is, and any other is replaced by its target.
func (s *scanner) addLink(e entry, id fileID) (err error) {
	if e.link, err = os.Readlink(e.source); err != nil {
		return errChanging
	}
	inSource := strings.TrimPrefix(e.Path, s.source.As)
	isServed := servedAsIs.MatchString(inSource) && !s.source.ServesTargets
	switch {
	// These ship as they are: a link by which bridge.yaml names a private path, and one that only
	// a module's authors use.
	case s.private.links[id], authorsTools.MatchString(inSource):
	case staysWithin(s.roots[len(s.roots)-1].source, e):
		s.innerLinks = append(s.innerLinks, e)
	case isServed && filepath.IsAbs(e.link):
		info, err := os.Stat(e.source)
		if err == nil && (info.IsDir() || info.Mode().IsRegular()) {
			s.warn("%s links to %s, and hosts receive the link and not the bastion's file; make the link relative to send the file, or declare it with ensure => link", e.source, e.link)
		}
	default:
		return s.follow(e, isServed)
	}
	s.entries = append(s.entries, e)
	return nil
}

// staysWithin reports whether a link leads to the same place in any copy of a folder.
func staysWithin(folder string, e entry) bool {
	from, err := filepath.Rel(folder, filepath.Dir(e.source))
	if err != nil || filepath.IsAbs(e.link) || !filepath.IsLocal(filepath.Join(from, e.link)) {
		return false
	}
	// If the target passes through another link and then "..", it may not lead where its text
	// suggests.
	if e.link == filepath.Clean(e.link) {
		return true
	}
	actual, err := os.Stat(e.source)
	seeming, _ := os.Stat(filepath.Join(folder, from, e.link))
	return err != nil || os.SameFile(actual, seeming)
}

func (s *scanner) follow(e entry, isServed bool) error {
	var st unix.Stat_t
	target, err := filepath.EvalSymlinks(e.source)
	if err == nil {
		err = unix.Stat(target, &st)
	}
	switch kind := st.Mode & unix.S_IFMT; {
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s links to %s, which bridge may not read; run bridge as root, or remove the link", e.source, e.link)
	case err != nil && s.source.ServesTargets:
		s.warn("%s links to %s, which the bastion does not have, so no host receives it; put it there, or remove the link", e.source, e.link)
		return nil
	case err != nil && !isServed:
		return fmt.Errorf("%s links to %s, which the bastion does not have, so hosts would run without it; put it there, or remove the link", e.source, e.link)
	case err != nil, kind != unix.S_IFREG && kind != unix.S_IFDIR: // such as /dev/null
		s.entries = append(s.entries, e)
		return nil
	}
	for _, r := range s.roots {
		// The link leads back into the tree, so it ships as a relative link to that place.
		if checkout.Within(r.source, target) {
			e.link, _ = filepath.Rel(filepath.Dir(e.Path), r.path+strings.TrimPrefix(target, r.source))
			s.entries = append(s.entries, e)
			s.innerLinks = append(s.innerLinks, entry{source: e.source, link: target})
			return nil
		}
		if checkout.Within(target, r.source) {
			return fmt.Errorf("%s links to %s, which holds the code itself and all that lies beside it; link to only what hosts need, or remove the link", e.source, target)
		}
	}
	entries, inner, roots := len(s.entries), len(s.innerLinks), len(s.roots)
	if err = s.checkTarget(e.source, target); err == nil {
		err = s.addRoot(root{target, e.Path, e.source}, &st)
	}
	if s.source.KeepsExits && errors.Is(err, errRestricted) {
		e.link, e.Sign = target, exit
		s.entries, s.innerLinks, s.roots = append(s.entries[:entries], e), s.innerLinks[:inner], s.roots[:roots]
		return nil
	}
	return err
}

// checkTarget refuses a target that is private, or lies in a folder that is.
func (s *scanner) checkTarget(link, target string) error {
	var st unix.Stat_t
	for path := target; !checkout.Within(path, s.roots[0].source); path = filepath.Dir(path) {
		if err := unix.Stat(path, &st); err != nil {
			return &fs.PathError{Op: "stat", Path: path, Err: err}
		}
		if s.private.paths[identify(&st)] != "" || filepath.Base(path) == ".git" {
			return privateTarget(link, target)
		}
		var folder unix.Stat_t
		if unix.Stat(filepath.Dir(path), &folder) == nil && s.private.backedUpAs(identify(&folder), filepath.Base(path)) != "" {
			return privateTarget(link, target)
		}
		if s.isRestricted(&st) {
			return restrictedTarget(link, path)
		}
	}
	return nil
}

// checkLinked refuses a file that a link would bring in, if it is restricted or passes the limits.
func (s *scanner) checkLinked(source string, st *unix.Stat_t) error {
	link := s.roots[len(s.roots)-1].link
	s.linked.files++
	s.linked.bytes += st.Size
	switch {
	case s.isRestricted(st):
		return restrictedTarget(link, source)
	case s.linked.files > maxLinkedFiles || s.linked.bytes > maxLinkedBytes:
		return fmt.Errorf("with %s, links out of the code pass the limit of %d files or %d GiB, all of which every host would receive; link to only what hosts need", link, maxLinkedFiles, maxLinkedBytes>>30)
	}
	return nil
}

// isRestricted reports whether some user who can read the code may not read a file
// or folder. Without this, a committed link would send /etc/shadow to every host.
func (s *scanner) isRestricted(st *unix.Stat_t) bool {
	may := st.Mode & 0o444
	if st.Mode&unix.S_IFMT == unix.S_IFDIR {
		may = st.Mode & 0o111 << 2
	}
	asOpenAsTheCode := st.Uid == s.top.Uid && st.Gid == s.top.Gid && s.top.Mode&0o444&^may == 0
	return may&0o004 == 0 && !asOpenAsTheCode
}

// checkInnerLinks refuses a link to a part of the tree that does not ship.
func (s *scanner) checkInnerLinks() error {
	for _, e := range s.innerLinks {
		target := e.link
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(e.source), target)
		}
		for path := target; path != "/"; path = filepath.Dir(path) {
			if s.left[path] != "" && !checkout.Within(path, e.source) {
				return privateTarget(e.source, target)
			}
		}
	}
	return nil
}

func privateTarget(link, target string) error {
	return fmt.Errorf("%s links to %s, which is private, so hosts would run without it; remove the link, since hosts get their own secrets and pillar without it", link, target)
}

var errRestricted = errors.New("links out of the code, and would give every host what other users may not read")

func restrictedTarget(link, path string) error {
	return fmt.Errorf("%s %w: %s; remove the link, or if that is no secret, run chmod o+rX %[3]s", link, errRestricted, path)
}
