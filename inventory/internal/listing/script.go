package listing

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"time"

	"bridge/internal/ansible/script"
	"bridge/internal/system/store"
)

// A Script is an inventory script's answer. Its Output is empty if its State is Missing.
type Script struct {
	Status
	script.Output
}

// Same reports whether a script succeeded twice, and printed the same.
func Same(a, b *Script) bool {
	return a.State == Fresh && b.State == Fresh && reflect.DeepEqual(a.Output, b.Output)
}

// A savedScript is the file that holds a script's last good output.
type savedScript struct {
	store.Versioned
	Script string    `json:"script"`
	Listed time.Time `json:"listed"`
	script.Output
}

// RunScript runs a script, or lets its last good output stand in. It fails if there is
// neither, except when offline. Messages call the script by path, and abs is what is run.
func RunScript(ctx context.Context, path, abs string, how script.Options, opts Options) (*Script, error) {
	file := ""
	if opts.CacheDir != "" {
		file = filepath.Join(opts.CacheDir, fmt.Sprintf("script-%x.json", sha256.Sum256([]byte(abs))))
	}
	var last savedScript
	unusable := store.Read(file, &last)
	standIn := func(reason string) *Script {
		return &Script{Status{Region: path, State: Stale, Listed: last.Listed, Reason: reason}, last.Output}
	}
	const notRun = "the script was not run"
	if opts.Offline && unusable != nil {
		return &Script{Status: Status{Region: path, State: Missing, Reason: notRun}}, nil
	} else if opts.Offline {
		return standIn(notRun), nil
	}
	began := time.Now().UTC()
	output, err := script.Ask(ctx, path, abs, how)
	switch {
	case err == nil:
		savedSince := last.Listed.After(began) && last.Listed.Before(time.Now())
		if file != "" && !store.IsNewer(unusable) && !savedSince {
			err := store.Write(file, &savedScript{Script: path, Listed: began, Output: *output})
			if err != nil && !errors.Is(err, fs.ErrPermission) {
				opts.Warn(fmt.Sprintf("the output of %s is not saved: %v", path, err))
			}
		}
		return &Script{Status{Region: path, State: Fresh, Listed: began}, *output}, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, script.ErrLoop):
		return nil, fmt.Errorf("%s: %w", path, err)
	case errors.Is(unusable, fs.ErrNotExist):
		return nil, fmt.Errorf("the inventory script %s failed, and has no earlier output: %w", path, err)
	case unusable != nil:
		return nil, fmt.Errorf("the inventory script %s failed, and its last output cannot be read (%w): %w", path, unusable, err)
	case time.Since(last.Listed).Abs() > opts.ScriptMaxStale:
		return nil, fmt.Errorf("the inventory script %s failed, and its last output, from %s ago, is past max_stale: %w", path, ageOf(last.Listed), err)
	}
	opts.Warn(fmt.Sprintf("the inventory script %s failed, so its stale output from %s ago stands in: %v", path, ageOf(last.Listed), err))
	return standIn(err.Error()), nil
}
