package inputs

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"bridge/internal/code/bundle"
	"bridge/internal/remote"
	"bridge/internal/secrets/mask"
	"bridge/internal/system/store"
)

// A record is what one step's last whole apply on one host depended on.
type record struct {
	store.Versioned
	At       time.Time         `json:"at"`
	Key      string            `json:"key"` // identifies the key with which its digests were made
	Settings map[string]string `json:"settings,omitempty"`
	// Details has the digests of the pieces of some parts of Given.
	Details map[string]map[string]string `json:"details,omitempty"`
	basis
	Work   *basis `json:"work,omitempty"`
	Result string `json:"result,omitempty"` // the digest of the work's result
}

// A basis is the inputs of a job, or of its Work.
type basis struct {
	Given map[string]string `json:"given"`
	Asked map[string]string `json:"asked,omitempty"` // the digest of each question's answer
	Tree  string            `json:"tree,omitempty"`  // the hash of the code
	// Reads are lines of "KIND DIGEST PATH". Data has the files of which only the
	// values of Keys were used.
	Reads []string            `json:"reads,omitempty"`
	Data  map[string]dataRead `json:"data,omitempty"`
	Keys  []string            `json:"keys,omitempty"`
	// Outside has the stamp of each path of the bastion that was read and is not in the code.
	Outside map[string]string `json:"outside,omitempty"`
}

type dataRead struct {
	File   string            `json:"file"`   // the digest of the whole
	Values map[string]string `json:"values"` // of the keys that it had
}

// A Store is the records in a state_dir. It is safe for concurrent use.
type Store struct {
	dir   string
	mask  *mask.Masker
	key   func() ([]byte, error)
	trees memo[*bundle.Snapshot, *tree]
}

// NewStore returns the records under a state_dir. Their digests are keyed by a
// random file of that folder together with the first of keyFiles that can be
// read, so that a copy of the folder is not enough to guess a secret.
func NewStore(stateDir string, keyFiles []string, masker *mask.Masker) *Store {
	s := &Store{dir: filepath.Join(stateDir, "inputs"), mask: masker}
	s.key = sync.OnceValues(func() ([]byte, error) {
		random, err := s.randomKey()
		sum := hmac.New(sha256.New, random)
		for _, file := range keyFiles {
			if private, err := os.ReadFile(file); err == nil {
				sum.Write(private)
				break
			}
		}
		return sum.Sum(nil), err
	})
	return s
}

func (s *Store) randomKey() ([]byte, error) {
	file := filepath.Join(s.dir, "key")
	if key, err := os.ReadFile(file); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if err := os.MkdirAll(s.dir, 0o750); err != nil {
		return nil, err
	}
	// If two runs both make one, the loser's hosts are only applied once more.
	key := []byte(rand.Text())
	return key, os.WriteFile(file, key, 0o600)
}

// digest returns a keyed digest. Whoever stores or compares one first checks that the key can be read.
func (s *Store) digest(parts ...[]byte) string {
	key, _ := s.key()
	sum := hmac.New(sha256.New, key)
	for _, part := range parts {
		sum.Write(binary.AppendUvarint(nil, uint64(len(part))))
		sum.Write(part)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}

// digests returns the digest of each part that is given. A plan's copy of the
// code has another path on the host, so that path counts for nothing.
func (s *Store) digests(d *Declaration, given Given) map[string]string {
	digests := make(map[string]string, len(given))
	var codeDir []byte
	if d.Code != nil {
		codeDir = []byte(remote.CodeDir(d.Code))
	}
	for part, data := range given {
		data = slices.Clone(data)
		for i := range data {
			if codeDir != nil && bytes.Contains(data[i], codeDir) {
				data[i] = bytes.ReplaceAll(data[i], codeDir, []byte{0})
			}
		}
		digests[part] = s.digest(data...)
	}
	return digests
}

// details returns the digests of the pieces of a part, or nil. A name that holds a secret is masked.
func (s *Store) details(d *Declaration, part string) (digests map[string]string) {
	if d.Details == nil {
		return nil
	}
	for name, data := range d.Details(part) {
		if digests == nil {
			digests = map[string]string{}
		}
		digests[s.mask.String(name)] = s.digest(data)[:8]
	}
	return digests
}

// A Step is the records of one step of a play.
type Step struct {
	*Store
	folder string
	// Given is added to what the engine declares for each host.
	Given func(hostID string) Given
}

// Step returns the records of a playbook's step, which id tells from its others.
func (s *Store) Step(playbook, id string) *Step {
	return &Step{Store: s, folder: filepath.Join(s.dir, folderPrefix(playbook)+shortSum([]byte(id)))}
}

// In returns a step whose records are kept apart, in a folder that nothing here prunes.
func (s *Step) In(folder string) *Step { return &Step{Store: s.Store, folder: folder, Given: s.Given} }

func folderPrefix(playbook string) string { return shortSum([]byte(playbook)) + "-" }

func fileName(hostID string) string { return url.PathEscape(hostID) + ".json" }

func (s *Step) file(hostID string) string { return filepath.Join(s.folder, fileName(hostID)) }

// Forget removes a host's record. It is called before an apply begins, so that
// a run that is killed leaves none.
func (s *Step) Forget(hostID string) error { return remove(s.file(hostID)) }

// ForgetHost removes a host's records, apart from those of some playbooks and some steps.
func (s *Store) ForgetHost(hostID string, keptPlaybooks []string, keptSteps []*Step) error {
	entries, _ := os.ReadDir(s.dir)
	var problem error
	for _, entry := range entries {
		folder := filepath.Join(s.dir, entry.Name())
		kept := slices.ContainsFunc(keptSteps, func(step *Step) bool { return step.folder == folder }) ||
			slices.ContainsFunc(keptPlaybooks, func(name string) bool { return strings.HasPrefix(entry.Name(), folderPrefix(name)) })
		if entry.IsDir() && !kept {
			problem = errors.Join(problem, remove(filepath.Join(folder, fileName(hostID))))
		}
	}
	return problem
}

// ForgetAll removes every host's records.
func (s *Store) ForgetAll() (problem error) {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if entry.IsDir() {
			problem = errors.Join(problem, os.RemoveAll(filepath.Join(s.dir, entry.Name())))
		}
	}
	return problem
}

func remove(file string) error {
	if err := os.Remove(file); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Prune removes the records that were written before some time, such as those of
// hosts and plays that are gone.
func (s *Store) Prune(before time.Time) {
	steps, _ := os.ReadDir(s.dir)
	for _, step := range steps {
		folder := filepath.Join(s.dir, step.Name())
		records, err := os.ReadDir(folder)
		for _, entry := range records {
			info, err := entry.Info()
			if err == nil && info.ModTime().Before(before) {
				_ = os.Remove(filepath.Join(folder, entry.Name())) // the next run tries again
			}
		}
		info, _ := step.Info()
		if err == nil && info != nil && info.ModTime().Before(before) {
			_ = os.Remove(folder) // which fails unless it is empty
		}
	}
}

func shortSum(data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:8])
}
