package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"bridge/internal/record"
	"bridge/internal/text/plain"
)

// ClearLine erases the progress line. Whatever else writes to the terminal
// during a run starts with it, and the line is drawn again below.
const ClearLine = "\r\x1b[K"

// A Console is a record.Observer that prints a line for each play, and for each
// host as it ends.
type Console struct {
	out      io.Writer
	style    Style
	stamped  bool // each line starts with the time
	terminal bool // a play in progress has a progress line

	mu                   sync.Mutex
	began                time.Time
	total, ended, failed int
	running              []string  // the longest first
	pauseEnds            time.Time // zero outside a pause
	redraw               *time.Timer
}

// NewConsole returns a Console. On a terminal it also shows live progress.
func NewConsole(w io.Writer, style Style, terminal bool) *Console {
	return &Console{out: w, style: style, terminal: terminal}
}

// NewLog returns a Console for a log file.
func NewLog(w io.Writer) *Console { return &Console{out: w, stamped: true} }

// Println prints a line that has no control characters, above the progress line if there is one.
// It is safe for concurrent use.
func (c *Console) Println(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.println(line)
}

func (c *Console) println(line string) {
	if c.stamped {
		line = time.Now().UTC().Format(time.RFC3339) + " " + line
	}
	if c.terminal {
		line = ClearLine + line
	}
	_, _ = io.WriteString(c.out, line+"\n"+c.progress())
}

// progress returns the progress line, or "" if there is none. It does not wrap,
// and leaves the cursor at its start, so drawing it again never erases a
// warning that was written meanwhile.
func (c *Console) progress() string {
	if !c.terminal || c.ended >= c.total {
		return ""
	}
	const width, noWrap, wrap = 20, "\x1b[?7l", "\x1b[?7h"
	line := fmt.Sprintf("  [%-*s] %d/%d  %s", width, strings.Repeat("=", width*c.ended/c.total), c.ended, c.total, time.Since(c.began).Truncate(time.Second))
	if c.failed > 0 {
		line += fmt.Sprintf("  %d not converged", c.failed)
	}
	if left := time.Until(c.pauseEnds); left > 0 {
		line += fmt.Sprintf("  paused, %s left", (left + time.Second - 1).Truncate(time.Second))
	} else if !c.pauseEnds.IsZero() {
		line += "  checking again"
	}
	if len(c.running) > 0 {
		line += "  running " + plain.Line(c.running[0])
	}
	if len(c.running) > 1 {
		line += fmt.Sprintf(" and %d more", len(c.running)-1)
	}
	return ClearLine + noWrap + line + wrap + "\r"
}

// tick keeps the progress line current until the play ends.
func (c *Console) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if line := c.progress(); line != "" {
		_, _ = io.WriteString(c.out, line)
		c.redraw.Reset(250 * time.Millisecond)
	}
}

// PlaybookStarted prints nothing, since each play names its playbook.
func (*Console) PlaybookStarted(string) {}

// PlaybookEnded prints nothing.
func (*Console) PlaybookEnded(string, bool) {}

// PlayStarted prints a heading.
func (c *Console) PlayStarted(playbook, play string, hosts int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.began, c.total, c.ended, c.failed = time.Now(), hosts, 0, 0
	c.println(plain.Line(fmt.Sprintf("%s: %s (%s)", playbook, play, plain.Count(hosts, "host"))))
	if c.redraw != nil {
		c.redraw.Stop()
	}
	c.redraw = time.AfterFunc(50*time.Millisecond, c.tick)
}

// HostStarted adds a host to the progress line.
func (c *Console) HostStarted(host string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running = append(c.running, host)
}

// HostEnded prints the host's outcome.
func (c *Console) HostEnded(h record.Host) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running = slices.DeleteFunc(c.running, func(host string) bool { return host == h.Host })
	if !h.AfterPause {
		c.ended++
	}
	if !h.Status.OK() {
		c.failed++
	}
	if h.LeftAsIs() { // the recap counts them
		return
	}
	status := c.style.paint(h.Status, fmt.Sprintf("%-12s", h.Status))
	c.println(strings.TrimRight(fmt.Sprintf("  %s %s  %s", status, plain.Line(h.Host), plain.Clip(detail(h), 200)), " "))
}
