package given

import (
	"bytes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"bridge/internal/system/store"
)

// Keys names the site's key files. The key of the traces is stored encrypted under each of them.
// So a copy of state_dir is not enough to guess a secret, and any one key file can be replaced.
type Keys struct {
	// Secrets are the keys that decrypt the site's secrets. A site that has none keeps its secrets
	// unencrypted, so the key of the traces is not protected either.
	Secrets []string
	Spare   []string
}

type keyFile struct {
	store.Versioned
	Copies [][]byte `json:"copies"`
}

const purpose = "bridge given secrets\x00"

// newCipher returns a cipher whose key is derived from a secret.
func newCipher(secret []byte) cipher.AEAD {
	return store.NewCipher(sha256.Sum256(append([]byte(purpose), secret...)))
}

// read returns a cipher for each file that can be read.
func read(files []string) (locks []cipher.AEAD) {
	for _, file := range files {
		if secret, err := os.ReadFile(file); err == nil {
			locks = append(locks, newCipher(stretched(bytes.TrimSpace(secret))))
		}
	}
	return locks
}

// stretched makes a password as slow to guess from the stored key as it is from a file of ansible-vault.
func stretched(secret []byte) []byte {
	const shortestKey, rounds = 64, 10_000
	if len(secret) < shortestKey {
		secret, _ = pbkdf2.Key(sha256.New, string(secret), []byte(purpose), rounds, sha256.Size) // the sizes are right
	}
	return secret
}

// open returns the key of the traces, and stores it again if the site's keys have changed.
func (k Keys) open(file string, mayMake, dryRun bool) ([]byte, error) {
	none := newCipher(nil)
	locks := []cipher.AEAD{none}
	if slices.ContainsFunc(k.Secrets, func(file string) bool { return file != "" }) {
		locks = read(slices.Concat(k.Secrets, k.Spare))
	}
	var stored keyFile
	err := store.Read(file, &stored)
	if errors.Is(err, fs.ErrNotExist) && mayMake && len(locks) > 0 {
		// If another run makes one first, both use that.
		if err = store.Create(file, locked([]byte(rand.Text()), locks)); err == nil {
			err = store.Read(file, &stored)
		}
	}
	if err != nil {
		return nil, err
	}
	key, _ := stored.unlock(slices.Concat(locks, read(k.Spare), []cipher.AEAD{none}))
	if key == nil {
		return nil, fmt.Errorf("none of the site's keys opens %s, so one of the earlier keys is needed for one more run", file)
	}
	if _, fit := stored.unlock(locks); !dryRun && len(locks) > 0 && (fit != len(locks) || fit != len(stored.Copies)) {
		err = store.Write(file, locked(key, locks))
	}
	return key, err
}

func locked(key []byte, locks []cipher.AEAD) *keyFile {
	var f keyFile
	for _, lock := range locks {
		f.Copies = append(f.Copies, lock.Seal(nil, nil, key, nil))
	}
	return &f
}

// unlock returns the key, or nil, and how many of the locks open a copy of it.
func (f *keyFile) unlock(locks []cipher.AEAD) (key []byte, fit int) {
	for _, lock := range locks {
		for _, sealed := range f.Copies {
			if opened, err := lock.Open(nil, nil, sealed, nil); err == nil {
				key, fit = opened, fit+1
				break
			}
		}
	}
	return key, fit
}
