package bundle

import (
	"bytes"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"bridge/internal/text/textfile"
)

const (
	// maxSearched is the size of the largest file that is searched for private keys.
	maxSearched = 1 << 20
	// minSecret is the least content that makes two equal files more than chance.
	minSecret = 6
)

var (
	// backupMarks are what editors, tools and people add to the name of a backup.
	backupMarks = regexp.MustCompile(`(?i)^(~|#|\.~?\d+|[._-]\d{4}[\d._T:-]*|[._ -]+\(?(bak|bck|bk|bkp|backup|copy|old|orig|original|prev|rej|save|saved|sw[a-p]|tmp|un~|dpkg-\w+|rpm(new|save|orig)) ?\d*\)?)+$`)
	// privateKey matches a key itself, and not code that only mentions one.
	privateKey = regexp.MustCompile(`PRIVATE KEY( BLOCK)?-----(\s|\\[rn]|[\w-]+: .*)+[A-Za-z0-9+/]{40}|AGE-SECRET-KEY-[A-Z0-9-]{50}|PuTTY-User-Key-File-\d: `)
	publicKey  = regexp.MustCompile(`^(-----BEGIN (CERTIFICATE|(RSA |PGP )?PUBLIC KEY)|ssh-(rsa|ed25519)|ecdsa-sha2-)`)
	// commonFiles matches files such as README, of which a copy in the code is no leak.
	commonFiles = regexp.MustCompile(`^(\.git|\.editorconfig|\.yamllint|\.sops\.yaml|README|LICEN[CS]E|COPYING)`)
)

type fileID struct{ device, inode uint64 }

func identify(st *unix.Stat_t) fileID { return fileID{st.Dev, st.Ino} }

// private holds the files that must not ship. It knows them by device and inode, so
// that another spelling of a path, or a link, does not bring one back in.
type private struct {
	paths map[fileID]string
	links map[fileID]bool     // the symlinks by which they were named
	names map[fileID][]string // the private paths, by the folder that holds them
	files []entry             // the private paths that are regular files

	// The files are read only when the code is packed, and only those that may have a copy.
	unread map[int64][]string // by size
	bySum  map[string]string
	byKey  func() map[string]string
}

func findPrivate(paths []string) *private {
	p := &private{paths: map[fileID]string{}, links: map[fileID]bool{}, names: map[fileID][]string{}, unread: map[int64][]string{}, bySum: map[string]string{}}
	p.byKey = sync.OnceValue(p.readKeys)
	byFolder := map[string][]string{}
	var st unix.Stat_t
	for _, path := range paths {
		if path == "" {
			continue
		}
		path = filepath.Clean(path)
		byFolder[filepath.Dir(path)] = append(byFolder[filepath.Dir(path)], path)
		err := unix.Lstat(path, &st)
		if err == nil && st.Mode&unix.S_IFMT == unix.S_IFLNK {
			p.links[identify(&st)] = true
			if target, err := realPath(path); err == nil {
				byFolder[filepath.Dir(target)] = append(byFolder[filepath.Dir(target)], target)
			}
			err = unix.Stat(path, &st)
		}
		if err != nil {
			continue
		}
		p.paths[identify(&st)] = path
		if st.Mode&unix.S_IFMT == unix.S_IFREG && !commonFiles.MatchString(filepath.Base(path)) {
			p.files = append(p.files, entry{Path: path, Stat: stampOf(&st)})
			p.unread[st.Size] = append(p.unread[st.Size], path)
		}
	}
	for folder, held := range byFolder {
		if unix.Stat(folder, &st) == nil {
			p.names[identify(&st)] = append(p.names[identify(&st)], held...)
		}
	}
	return p
}

// backedUpAs returns the private path that a name in a folder is a backup or a
// swap file of, or "". Its content may be older, so only its name can tell.
func (p *private) backedUpAs(folder fileID, name string) (original string) {
	for _, path := range p.names[folder] {
		if isBackup(name, filepath.Base(path)) && (original == "" || path < original) {
			original = path
		}
	}
	return original
}

func isBackup(name, original string) bool {
	name, original = strings.TrimLeft(name, ".#"), strings.TrimLeft(original, ".")
	extension := filepath.Ext(original)
	rest, ok := strings.CutPrefix(name, strings.TrimSuffix(original, extension))
	return ok && (backupMarks.MatchString(strings.TrimPrefix(rest, extension)) || backupMarks.MatchString(strings.TrimSuffix(rest, extension)))
}

// originalOf returns the private file that a packed entry is a copy of, or "".
func (p *private) originalOf(e entry) string {
	if !e.Mode.IsRegular() {
		return ""
	}
	for _, path := range p.unread[e.Stat.Size] {
		p.readSum(path)
	}
	delete(p.unread, e.Stat.Size)
	original := p.bySum[e.Sum]
	if original != "" || e.Key == "" {
		return original
	}
	return p.byKey()[e.Key]
}

// readSum notes a file's content, unless it is next to nothing or plainly public.
func (p *private) readSum(path string) {
	f, err := os.Open(path)
	if err != nil {
		return // whatever needs the file reports it
	}
	defer f.Close()
	sum := sha256.New()
	start, _ := io.ReadAll(io.TeeReader(io.LimitReader(f, maxSearched), sum))
	_, _ = io.Copy(sum, f)
	text := withoutLayout(start)
	if keySum(start) != "" || (len(text) >= minSecret && !publicKey.MatchString(text)) {
		p.bySum[shortSum(sum)] = path
	}
}

func (p *private) readKeys() map[string]string {
	const maxKeyFile = 64 << 10
	keys := map[string]string{}
	for _, f := range p.files {
		if f.Stat.Size <= maxKeyFile {
			content, _ := os.ReadFile(f.Path)
			keys[keySum(content)] = f.Path
		}
	}
	return keys
}

// keySum is empty unless content holds a private key. It is the same for two
// files that differ only in comments, spaces and line endings.
func keySum(content []byte) string {
	mentioned := bytes.Contains(content, []byte("PRIVATE KEY")) || bytes.Contains(content, []byte("AGE-SECRET-KEY-")) || bytes.HasPrefix(content, []byte("PuTTY-"))
	if !mentioned || !privateKey.Match(content) {
		return ""
	}
	sum := sha256.New()
	sum.Write([]byte(withoutLayout(content)))
	return shortSum(sum)
}

// withoutLayout returns text without its layout, its comments and YAML's marks of an empty file.
func withoutLayout(content []byte) string {
	var text strings.Builder
	for _, line := range textfile.Lines("", bytes.TrimPrefix(content, []byte("\ufeff"))) {
		if !strings.HasPrefix(line, "# ") && strings.Trim(line, "#-.{} ") != "" {
			text.WriteString(line)
		}
	}
	return text.String()
}
