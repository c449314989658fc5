package transfer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/text/plain"
	"bridge/runner"
)

// Copy is the engine of bridge copy. As for rsync and Ansible, a folder goes
// inside Dest, unless Src ends in a slash and so stands for what it holds.
type Copy struct {
	Src, Dest          string
	Owner, Group, Mode string

	source *Source
}

var (
	octalMode = regexp.MustCompile(`^(0?[0-7]{3,4})?$`)
	account   = regexp.MustCompile(`^(\w[\w.@$-]*)?$`)
)

// Read checks the arguments and reads the source. It comes before the run.
func (c *Copy) Read() (err error) {
	switch {
	case !octalMode.MatchString(c.Mode):
		return fmt.Errorf("--mode is %q; write it in octal, such as 0640", c.Mode)
	case !account.MatchString(c.Owner) || !account.MatchString(c.Group):
		return errors.New("--owner and --group each take one name or number; for app:www, write --owner app --group www")
	case c.Src == "":
		return errors.New("SRC is empty; name a file or a folder")
	}
	if err := checkHostPath("DEST", c.Dest); err != nil {
		return err
	}
	c.source, err = ReadSource(c.Src)
	return err
}

func checkHostPath(what, name string) error {
	if !path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") {
		return fmt.Errorf("%s is %q; give an absolute path on the hosts, without .. or a host's name", what, name)
	}
	return nil
}

// Check implements action.Engine. Read has already checked everything.
func (*Copy) Check(context.Context, *action.BoundPlay, bool) error { return nil }

// Load implements action.Engine.
func (c *Copy) Load(_ context.Context, play *action.BoundPlay) (action.Steps, error) {
	put := Put{Source: c.source, Dest: path.Clean(c.Dest), Owner: c.Owner, Group: c.Group, Mode: c.Mode, LikeScp: true, Noop: play.Noop}
	c.warnOfSpecialBits(play.Generation.Warn)
	name := filepath.Base(c.Src)
	switch isFolder := c.source.Info().IsDir(); {
	case isFolder && (strings.HasSuffix(c.Src, "/") || name == "." || name == ".."):
	case isFolder || strings.HasSuffix(c.Dest, "/"):
		put.Dest = path.Join(put.Dest, name)
	default:
		put.Within = name
	}
	step := play.Step(action.Func(func(ctx context.Context, s action.Session) (runner.Result, error) {
		resources, err := put.Do(ctx, s)
		return resultOf(s, resources), err
	}))
	step.Unlocked = true
	return step.Only(), nil
}

// warnOfSpecialBits names the sources whose setuid, setgid or sticky bit will not be copied.
func (c *Copy) warnOfSpecialBits(warn func(string)) {
	var paths []string
	for _, it := range c.source.items {
		if it.info.Mode()&(fs.ModeSetuid|fs.ModeSetgid|fs.ModeSticky) != 0 && (c.Mode == "" || it.info.IsDir()) {
			paths = append(paths, it.path)
		}
	}
	if len(paths) > 0 {
		warn("the setuid, setgid or sticky bit of " + plain.Some(paths) + " is not copied; set it with --mode for a file, or with bridge exec")
	}
}
