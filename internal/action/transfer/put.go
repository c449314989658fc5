package transfer

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"al.essio.dev/pkg/shellescape"
	"github.com/pkg/sftp"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/internal/text/lines"
	"bridge/runner"
)

var (
	//go:embed sum.sh
	sumScript string
	//go:embed put.sh
	putScript string
)

// A Put makes a path on a host the same as a Source. Each file arrives whole or
// not at all. What lies in a folder on the host, and not in the Source, stays.
type Put struct {
	Source *Source
	Dest   string // absolute and clean
	// Within is the name that a file gets inside Dest, if Dest is a folder. Without
	// it, a folder there is an error.
	Within string
	// Owner, Group and Mode are for every file, and the first two for new folders
	// too. Where one is empty an old file keeps its own, and a new one is root's,
	// with the mode of its source.
	Owner, Group, Mode string
	// LikeScp lets a new file or folder inherit its parent's group and default ACL,
	// and lets a file that is replaced keep its ACL.
	LikeScp bool
	Noop    bool
}

// A change is an item that differs on the host.
type change struct {
	item
	dest    string
	send    bool
	how     string
	failure string
}

func (c *change) part() string { return shortSum(c.dest+"\x00"+c.sum) + ".part" }

const garbled = "garbled" // put.sh's word for a file whose hash is wrong

// Do carries out the Put, and returns what changed, would change or failed.
func (p Put) Do(ctx context.Context, s remote.Session) ([]runner.Resource, error) {
	changes, err := p.compare(ctx, s)
	if errors.Is(err, errIsFolder) {
		p.Dest, p.Within = path.Join(p.Dest, p.Within), ""
		changes, err = p.compare(ctx, s)
	}
	status := runner.WouldChange
	if err == nil && !p.Noop {
		status, err = runner.Changed, p.apply(ctx, s, changes)
	}
	if err != nil {
		return nil, err
	}
	var resources []runner.Resource
	for _, c := range changes {
		r := runner.Resource{Name: c.dest, Status: status, Message: c.how}
		if c.failure != "" {
			r.Status, r.Message = runner.Failed, c.failure
		}
		resources = append(resources, r)
	}
	return resources, nil
}

// script returns put.sh with its variables, and some lines after it.
func (p Put) script(lines ...string) string {
	anchor := p.Dest
	if p.Source.Info().IsDir() {
		anchor += "/."
	}
	flag := map[bool]string{true: "1"}
	head := fmt.Sprintf("anchor=%s inbox=.bridge.%s owner=%s group=%s mode=%s noop=%s into=%s like_scp=%s", shellescape.Quote(anchor), shortSum(p.Dest),
		shellescape.Quote(p.Owner), shellescape.Quote(p.Group), shellescape.Quote(p.Mode), flag[p.Noop], flag[p.Within != ""], flag[p.LikeScp])
	return strings.Join(slices.Concat([]string{head, action.PlaceScript, sumScript, putScript}, lines), "\n")
}

// runEntries runs a script that calls sum.sh's entry count times, and returns each outcome.
func runEntries(ctx context.Context, s remote.Session, script string, count int) ([]string, error) {
	var tail lines.Tail
	exit, err := s.Run(ctx, remote.Job{Command: script, Output: &tail})
	if err != nil {
		return nil, err
	}
	outcomes := strings.Split(string(exit.Report), "\x00")
	if exit.Code != 0 || len(outcomes) != count+1 {
		return nil, errors.New(cmp.Or(tail.Last(), fmt.Sprintf("the host reported on %d of %d files, and exited %d", len(outcomes)-1, count, exit.Code)))
	}
	return outcomes[:count], nil
}

// call returns the line of put.sh that compares or puts an item.
func (c *change) call(verb string) string {
	mode := fmt.Sprintf("%o", c.info.Mode().Perm())
	words := []string{"entry", verb + "_link", c.dest, c.target}
	switch {
	case c.info.IsDir():
		words = []string{"entry", verb + "_folder", c.dest, mode}
	case c.info.Mode().IsRegular():
		words = []string{"entry", verb + "_file", c.dest, strconv.FormatInt(c.info.Size(), 10), c.sum, mode}
	}
	if c.send {
		words = append(words, c.part())
	}
	return shellescape.QuoteCommand(words)
}

var errIsFolder = errors.New("the destination is a folder")

// compare asks the host what differs.
func (p Put) compare(ctx context.Context, s remote.Session) (changes []*change, _ error) {
	calls := []string{"find_owner"}
	for _, it := range p.Source.items {
		c := &change{item: it, dest: path.Join(p.Dest, it.relative)}
		changes, calls = append(changes, c), append(calls, c.call("compare"))
	}
	outcomes, err := runEntries(ctx, s, p.script(calls...), len(changes))
	if err != nil {
		return nil, err
	}
	for i, c := range changes {
		switch word, rest, _ := strings.Cut(outcomes[i], " "); {
		case word == "unchanged":
			changes[i] = nil
		case word == "changed" || word == "send" && c.info.Mode().IsRegular():
			c.send, c.how = word == "send", rest
		case word == "folder" && p.Within != "":
			return nil, errIsFolder
		case word == "folder":
			c.failure = "a folder is in the way; remove it, or correct the destination"
		default:
			c.failure = cmp.Or(strings.TrimPrefix(outcomes[i], "failed "), "the host gave no answer")
		}
	}
	return slices.DeleteFunc(changes, func(c *change) bool { return c == nil }), nil
}

// apply makes the changes. A file that arrives garbled is sent once more, since
// the part that it resumed from may have been bad, as after a crash.
func (p Put) apply(ctx context.Context, s remote.Session, changes []*change) error {
	pending := slices.DeleteFunc(slices.Clone(changes), func(c *change) bool { return c.failure != "" })
	for try := 0; try < 2 && len(pending) > 0; try++ {
		sent, err := p.send(ctx, s, pending)
		if err == nil {
			err = p.commit(ctx, s, pending, sent)
		}
		if err != nil {
			return err
		}
		pending = slices.DeleteFunc(pending, func(c *change) bool { return c.failure != garbled })
		for _, c := range pending {
			c.send, c.failure = true, ""
		}
	}
	for _, c := range pending {
		c.failure = "what arrived has another hash than what was sent, so it was not put in place; check the host's disk"
	}
	return nil
}

// send uploads the content that the host lacks, and reports whether there was any.
func (p Put) send(ctx context.Context, s remote.Session, changes []*change) (bool, error) {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c *change) bool { return !c.send })
	if len(changes) == 0 {
		return false, nil
	}
	var moves []*move
	var parts []string
	for _, c := range changes {
		parts = append(parts, c.part())
		moves = append(moves, &move{size: c.info.Size(), run: func(clients []*sftp.Client, moved *atomic.Int64) error {
			return c.upload(clients, moved, s.Log())
		}})
	}
	prepare := p.script(`enter_inbox "$first"`, `[ -z "$first" ] || make_parts `+strings.Join(parts, " "))
	if err := moveAll(ctx, s, prepare, moves); err != nil {
		return false, err
	}
	for i, m := range moves {
		if _, refused := errors.AsType[*sftp.StatusError](m.err); refused {
			changes[i].failure = fmt.Sprintf("the host could not store it (%v); if its disk is full, free some space", m.err)
		} else if m.err != nil {
			changes[i].failure = m.err.Error()
		}
	}
	return true, nil
}

func (c *change) upload(clients []*sftp.Client, moved *atomic.Int64, log io.Writer) (err error) {
	source, err := os.Open(c.path)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := c.unchanged(source); err != nil {
		return err
	}
	parts, err := openAll(clients, c.part(), os.O_WRONLY)
	defer func() { err = cmp.Or(err, closeAll(parts)) }()
	if err != nil {
		return err
	}
	have, err := parts[0].Stat()
	if err != nil {
		return err
	}
	total := c.info.Size()
	from := resumeAt(have.Size(), total)
	if from > 0 && from < total {
		fmt.Fprintf(log, "resuming %q after %s\n", c.dest, size(from))
	}
	// A full disk would harm the host's services, so a large file is not tried.
	if total > inFlight {
		disk, err := clients[0].StatVFS(".")
		if err == nil && disk.Blocks > 0 && int64(disk.FreeSpace()) < total-have.Size() {
			return fmt.Errorf("it takes %s, and the host's disk has %s free; free some space", size(total), size(int64(disk.FreeSpace())))
		}
	}
	err = inStripes(from, total, len(parts), moved, func(channel int, offset, length int64) error {
		if _, err := parts[channel].Seek(offset, io.SeekStart); err != nil {
			return err
		}
		_, err := parts[channel].ReadFromWithConcurrency(io.NewSectionReader(source, offset, length), int(length>>15)+1)
		return err
	})
	return cmp.Or(err, c.unchanged(source))
}

// commit has the host check each file and put it in place, and remove the inbox if there is one.
func (p Put) commit(ctx context.Context, s remote.Session, changes []*change, inbox bool) error {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c *change) bool { return c.failure != "" })
	calls := []string{"find_owner"}
	for _, c := range changes {
		calls = append(calls, c.call("put"))
	}
	if inbox {
		calls = slices.Concat([]string{"hold_inbox"}, calls, []string{"drop_inbox || :"})
	}
	outcomes, err := runEntries(ctx, s, p.script(calls...), len(changes))
	for i, outcome := range outcomes {
		if failure, failed := strings.CutPrefix(outcome, "failed "); failed {
			changes[i].failure = cmp.Or(failure, "the host gave no reason")
		}
	}
	return err
}
