// Package given keeps a trace of each secret that a run may have given to a host, so
// that it is still masked after it has been replaced or deleted. No secret is stored.
package given

import (
	"bytes"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"bridge/internal/secrets/mask"
	"bridge/internal/system/store"
)

// Options say where the traces are, and whether to add to them.
type Options struct {
	StateDir string
	Keys     Keys
	DryRun   bool // nothing is given to hosts, so nothing is stored
	Warn     func(string)
}

// A line is one line of traces.jsonl. It holds the traces of secrets or, if Public is set, of
// texts that have since been declared not to be secret.
type line struct {
	store.Versioned
	Public bool   `json:"public,omitempty"`
	Sealed []byte `json:"sealed"`
}

// Open returns a mask for the secrets that masker knows and for those of earlier runs. Even with
// an error it returns a mask, which knows at least masker's secrets.
func Open(masker *mask.Masker, opts Options) (*mask.Memory, error) {
	dir := filepath.Join(opts.StateDir, "given")
	file := filepath.Join(dir, "traces.jsonl")
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		if err = nil; opts.DryRun {
			return mask.NewMemory(masker, nil), nil
		}
	}
	var key []byte
	if err == nil {
		key, err = opts.Keys.open(filepath.Join(dir, "key.json"), len(text) == 0, opts.DryRun)
	}
	memory := mask.NewMemory(masker, key)
	if err == nil {
		err = recall(memory, file, text, newCipher(key))
	}
	if err != nil {
		return memory, fmt.Errorf("old secrets cannot be masked: %w; mend that, or remove %s to forget them", err, dir)
	}
	// A dry run stores nothing, so planning a branch cannot make bridge forget an old secret.
	if opts.DryRun {
		return memory, nil
	}
	memory.Follow(func(traces []mask.Trace, secret bool) {
		if err := keep(file, newCipher(key), traces, secret); err != nil {
			opts.Warn(fmt.Sprintf("today's secrets may show in a diff once they are replaced: %v; mend state_dir", err))
		}
	})
	return memory, nil
}

func recall(memory *mask.Memory, file string, text []byte, key cipher.AEAD) error {
	for data := range bytes.Lines(text) {
		var l line
		if err := store.Decode(file, data, &l); store.IsNewer(err) {
			return err
		} else if err != nil {
			continue // a crash cut it short, and the next run wrote its traces again
		}
		packed, err := key.Open(nil, nil, l.Sealed, nil)
		if err != nil || len(packed)%len(mask.Trace{}) != 0 {
			return fmt.Errorf("%s is damaged", file)
		}
		var traces []mask.Trace
		for t := range slices.Chunk(packed, len(mask.Trace{})) {
			traces = append(traces, mask.Trace(t))
		}
		memory.Set(traces, !l.Public)
	}
	return nil
}

// keep appends traces to the file in a single write, since other runs append too. The line starts
// with a newline, in case a crash cut the previous one short.
func keep(file string, key cipher.AEAD, traces []mask.Trace, secret bool) error {
	var packed []byte
	for _, t := range traces {
		packed = append(packed, t[:]...)
	}
	data, _ := json.Marshal(line{store.Versioned{Format: store.Format}, !secret, key.Seal(nil, nil, packed, nil)})
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	_, err = f.Write(append([]byte("\n"), data...))
	return errors.Join(err, f.Close())
}
