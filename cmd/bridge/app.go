package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"bridge/internal/record/report"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/internal/text/plain"
)

// app is what every command has: the streams, and the flags that all share.
type app struct {
	stdout, stderr io.Writer
	configFile     string
	where          string
	json           bool
}

// jsonFlag gives a command --json.
func (a *app) jsonFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.json, "json", false, "print the result as JSON")
}

func (a *app) config() (*config.Config, error) { return config.Load(a.configFile) }

// site loads the configuration and the inventory.
func (a *app) site(ctx context.Context, opts site.Options) (*site.Generation, error) {
	cfg, err := a.config()
	if err != nil {
		return nil, err
	}
	opts.Where, opts.Warn = a.where, a.warn
	return site.Open(ctx, cfg, opts)
}

func (a *app) warn(text string) { a.say("warning: " + plain.Line(text)) }

// say prints a line on stderr, in place of a progress line if there is one.
func (a *app) say(text string) {
	if text = "bridge: " + text; isTerminal(a.stderr) {
		text = report.ClearLine + text
	}
	fmt.Fprintln(a.stderr, text)
}

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

func styleOf(w io.Writer) report.Style {
	return report.Style{Color: isTerminal(w) && os.Getenv("NO_COLOR") == ""}
}

func newConsole(w io.Writer) *report.Console { return report.NewConsole(w, styleOf(w), isTerminal(w)) }

// newTable returns a writer that lines up the cells between tabs. The caller flushes it.
func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// cell keeps a text in its column.
func cell(text string) string { return strings.ReplaceAll(plain.Line(text), "\t", " ") }

// interruptible gives notice and closes stop at the first SIGINT or SIGTERM, and
// ends the context at the second. A lost terminal or a closed pipe does not kill
// the process, which has a record to finish.
func (a *app) interruptible(parent context.Context, notice string) (ctx context.Context, stop <-chan struct{}, release func()) {
	ctx, cancel := context.WithCancel(parent)
	signals, first := make(chan os.Signal, 2), make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	go func() {
		select {
		case <-signals:
			a.say(notice)
			close(first)
		case <-ctx.Done():
		}
		select {
		case <-signals:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, first, func() {
		signal.Stop(signals)
		cancel()
	}
}
