package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"bridge/internal/deploy"
	"bridge/internal/record"
	"bridge/internal/record/report"
	"bridge/internal/text/plain"
)

func newReportCommand(a *app) *cobra.Command {
	var id, file string
	cmd := &cobra.Command{
		Use:     "report -o FILE",
		Short:   "Write a run as one HTML page",
		GroupID: groupObserve,
		Long: `Write a run as one HTML page that needs no other file and no network: a summary,
the grouped failures and changes, a timeline of hosts by play, a grid of hosts
by recent runs, and each host's history of changes, with a filter.

Without --run it shows the newest finished run of playbooks.`,
		Example: `  bridge report -o /tmp/run.html
  bridge report --run 20261225T113000Z-3f2a -o -`,
		Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error { return a.report(id, file) },
	}
	cmd.Flags().StringVar(&id, "run", "", "show the run with this `ID`")
	cmd.Flags().StringVarP(&file, "output", "o", "", "write the page to `FILE`, or with - to standard output")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) report(id, file string) error {
	if file == "" || file == "-" && a.json {
		return errors.New("the page needs a file; use bridge report -o FILE")
	}
	cfg, err := a.config()
	if err != nil {
		return err
	}
	run, earlier, err := a.reportedRuns(cfg.LogDir, id)
	if err != nil {
		return err
	}
	changes, err := record.ReadChanges(cfg.LogDir)
	if err != nil {
		a.warn("the history of changes is not whole: " + err.Error())
	}
	if file == "-" {
		return report.HTML(a.stdout, run, earlier, changes)
	}
	var page bytes.Buffer
	if err := report.HTML(&page, run, earlier, changes); err != nil {
		return err
	}
	if err := os.WriteFile(file, page.Bytes(), 0o640); err != nil {
		return fmt.Errorf("%w; name another file with -o", err)
	}
	if a.json {
		return a.printJSON(map[string]string{"file": file, "run": run.ID})
	}
	_, err = fmt.Fprintln(a.stdout, plain.Line(fmt.Sprintf("wrote %s: run %s", file, run.ID)))
	return err
}

// reportedRuns returns the run to show, and the real runs before it, newest first.
func (a *app) reportedRuns(logDir, id string) (run *record.Run, earlier []*record.Run, err error) {
	if id != "" {
		if run, err = record.Read(logDir, id); err != nil {
			return nil, nil, err
		}
	}
	reached := false // the run to show
	for r, err := range record.History(logDir) {
		switch {
		case err != nil:
			a.warn(err.Error())
		case run != nil && !reached:
			reached = r.ID == run.ID
		case !deploy.Kind(r.Command).Converges():
		case run == nil && r.Status != record.Running:
			run, reached = r, true
		case reached && !r.Noop:
			earlier = append(earlier, r)
		}
		if len(earlier) == report.EarlierRuns {
			break
		}
	}
	if run == nil {
		if run, err = record.Read(logDir, "latest"); err != nil {
			return nil, nil, err
		}
	}
	if run.Command == "launch-clouds" { // its entries are clouds
		return nil, nil, fmt.Errorf("run %s laid out clouds and has no hosts to report; read it with bridge logs CLOUD --run %[1]s", run.ID)
	}
	return run, earlier, nil
}
