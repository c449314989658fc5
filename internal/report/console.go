package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"bridge/internal/plain"
	"bridge/internal/record"
)

// A Console is a record.Observer that prints a line for each play, and for each
// host as it ends.
type Console struct {
	out      io.Writer
	style    Style
	stamped  bool // each line starts with the time
	terminal bool // a play in progress has a bar

	mu       sync.Mutex
	progress *mpb.Progress
	bar      *mpb.Bar
	left     int

	runningMu sync.Mutex // apart from mu, since the bar reads running as it draws
	running   []string
}

// NewConsole returns a Console. On a terminal it also shows live progress.
func NewConsole(w io.Writer, style Style, terminal bool) *Console {
	return &Console{out: w, style: style, terminal: terminal}
}

// NewLog returns a Console for a log file.
func NewLog(w io.Writer) *Console { return &Console{out: w, stamped: true} }

// Println prints a line of inert text, above the bar if there is one. It is
// safe for concurrent use.
func (c *Console) Println(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stamped {
		line = time.Now().UTC().Format(time.RFC3339) + " " + line
	}
	if c.progress != nil {
		fmt.Fprintln(c.progress, line)
	} else {
		fmt.Fprintln(c.out, line)
	}
}

// PlaybookStarted prints nothing, since each play names its playbook.
func (*Console) PlaybookStarted(string) {}

// PlaybookEnded prints nothing.
func (*Console) PlaybookEnded(string, bool) {}

// PlayStarted prints a heading.
func (c *Console) PlayStarted(playbook, play string, hosts int) {
	c.Println(plain.Line(fmt.Sprintf("%s: %s (%s)", playbook, play, plain.Count(hosts, "host"))))
	if !c.terminal || hosts == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.left, c.progress = hosts, mpb.New(mpb.WithOutput(c.out), mpb.WithWidth(24))
	c.bar = c.progress.AddBar(int64(hosts),
		mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.CountersNoUnit("  %d/%d")),
		mpb.AppendDecorators(decor.Elapsed(decor.ET_STYLE_GO), decor.Any(c.waitingFor)))
}

func (c *Console) waitingFor(decor.Statistics) string {
	c.runningMu.Lock()
	defer c.runningMu.Unlock()
	switch n := len(c.running); {
	case n == 0:
		return ""
	case n == 1:
		return "  running " + plain.Line(c.running[0])
	default:
		return fmt.Sprintf("  running %s and %d more", plain.Line(c.running[0]), n-1)
	}
}

// HostStarted updates the bar.
func (c *Console) HostStarted(host string) {
	c.runningMu.Lock()
	defer c.runningMu.Unlock()
	c.running = append(c.running, host)
}

// HostEnded prints the host's outcome.
func (c *Console) HostEnded(h record.Host) {
	status := c.style.paint(h.Status, fmt.Sprintf("%-12s", h.Status))
	c.Println(strings.TrimRight(fmt.Sprintf("  %s %s  %s", status, plain.Line(h.Host), plain.Clip(detail(h), 200)), " "))
	c.runningMu.Lock()
	c.running = slices.DeleteFunc(c.running, func(host string) bool { return host == h.Host })
	c.runningMu.Unlock()

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.progress == nil {
		return
	}
	c.bar.Increment()
	if c.left--; c.left == 0 {
		c.progress.Wait()
		c.progress = nil
	}
}
