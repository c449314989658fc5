package files

import (
	"cmp"
	"context"
	"errors"
	"path"

	"bridge/internal/action/transfer"
	"bridge/internal/remote"
	"bridge/internal/text/textfile"
	"bridge/playbooks"
	"bridge/runner"
)

// large returns a source that is sent over SFTP, or nil for one that is not. It
// is hashed once, so every host gets the same content or none.
func (a *Action) large(src string) (*transfer.Source, error) {
	return a.largeSources.Get(src, func() (*transfer.Source, error) {
		file, err := a.Secrets.Large(src)
		if file == "" {
			return nil, err
		}
		source, err := transfer.ReadSource(file)
		if err == nil {
			_, err = a.Secrets.Large(src) // This fails if the file has changed since the generation was read.
		}
		return source, err
	})
}

// putLarge puts the large ones of some files in place, and returns the others.
// If the host has no SFTP server, a large file that fits in memory is returned too.
func (a *Action) putLarge(ctx context.Context, s remote.Session, files playbooks.Files, result *runner.Result) (rest playbooks.Files, _ error) {
	for _, f := range files {
		var source *transfer.Source
		if !f.Absent() {
			source, _ = a.large(f.Src) // Apply has already called read, which returns any error.
		}
		if source == nil {
			rest = append(rest, f)
			continue
		}
		resources, err := transfer.Put{
			Source: source, Dest: path.Clean(f.Dest), Noop: a.Noop,
			Owner: cmp.Or(f.Owner, "0"), Group: cmp.Or(f.Group, "0"), Mode: cmp.Or(f.Mode, "600"),
		}.Do(ctx, s)
		switch {
		case errors.Is(err, remote.ErrNoSFTP) && source.Info().Size() <= textfile.MaxSize:
			rest = append(rest, f)
		case err != nil && runner.StatusOf(err) != runner.Failed:
			return nil, err
		case err != nil:
			result.Add(runner.Resource{Name: f.Dest, Status: runner.Failed, Message: err.Error()})
		}
		for _, r := range resources {
			result.Add(r)
		}
	}
	return rest, nil
}
