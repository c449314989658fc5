package report

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	"bridge/internal/record"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/runner"
)

// EarlierRuns is how many runs the grid has room for beside the one shown.
const EarlierRuns = 23

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	//go:embed page/page.js
	pageJS string
)

// marks tell statuses apart without colour.
var marks = map[runner.Status]string{
	runner.Failed: "F", runner.Timeout: "T", runner.Unknown: "?", runner.Unreachable: "U", runner.Busy: "B", runner.Blocked: "×",
	runner.Changed: "+", runner.WouldChange: "~", runner.Unchanged: "·", runner.Skipped: "s", runner.Stopped: "z", runner.Disabled: "d",
}

// tone returns the class that gives a status its look.
func tone(s runner.Status) string {
	switch {
	case s == runner.Unchanged:
		return "ok"
	case s.Converged():
		return "chg"
	case s.OK():
		return "off"
	}
	return "bad"
}

// A page is what the template shows.
type page struct {
	*record.Run
	Took                      time.Duration
	Counts                    []count
	Regions                   []inventory.Region // those whose listing is not fresh
	Errors, Failed, Resources []record.Group
	Ticks                     []time.Duration
	Plays                     []timeline
	Columns                   []*record.Run
	Rows                      []row
	Legend                    []count
	History                   history

	CSS        template.CSS
	Script     template.JS
	ScriptHash string
}

// A timeline is one play. Hosts that did not overlap share a lane, so it is as
// tall as the play was parallel, however many hosts it had.
type timeline struct {
	Playbook, Play string
	Counts         []count
	Lanes          [][]bar
	Slowest        *record.Host
}

type bar struct {
	record.Host
	Left, Width float64 // percent of the run
}

// A row is one host in the grid. A run that left it out has an empty cell.
type row struct {
	Host  string
	Cells []runner.Status
	Now   record.Host // its worst entry in the run shown
}

// HTML writes a run as a page that loads nothing else. The earlier runs, newest
// first, fill its grid, and the changes up to its end make its history.
func HTML(w io.Writer, run *record.Run, earlier []*record.Run, changes *record.ChangeLog) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"line": plain.Line, "text": plain.Text, "count": plain.Count, "clip": plain.Clip, "what": whatHappened, "tone": tone,
		"mark": func(s runner.Status) string { return marks[s] }, "span": span, "join": strings.Join, "short": short, "detail": detail,
		"corrections": corrections, "withTarget": withTarget, "revision": revisionOf,
	}).Parse(pageHTML)
	if err != nil {
		return err
	}
	hash := sha256.Sum256([]byte(pageJS))
	p := page{
		Run: run, Took: took(run), Plays: timelines(run), Columns: append([]*record.Run{run}, earlier...),
		Regions: slices.DeleteFunc(slices.Clone(run.Regions), func(r inventory.Region) bool { return r.State == inventory.RegionFresh }),
		CSS:     template.CSS(pageCSS), Script: template.JS(pageJS), ScriptHash: base64.StdEncoding.EncodeToString(hash[:]),
	}
	p.Errors, p.Resources = splitErrors(run.Grouped())
	p.Failed, p.Resources = splitFailed(p.Resources)
	for i := range time.Duration(5) {
		p.Ticks = append(p.Ticks, p.Took*i/4)
	}
	end := run.Started.Add(p.Took + time.Millisecond) // a turn's length is rounded
	p.History = newHistory(changes.Find(record.ChangeFilter{Until: end}), end)
	slices.Reverse(p.Columns)
	p.Rows = grid(p.Columns)
	p.Counts = tally(p.Rows, func(r row) runner.Status { return r.Now.Status })
	var cells []runner.Status
	for _, r := range p.Rows {
		cells = append(cells, r.Cells...)
	}
	p.Legend = tally(cells, func(s runner.Status) runner.Status { return s })
	return t.Execute(w, p)
}

// span writes a length of time as precisely as an axis needs.
func span(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 20*time.Second:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// short returns a host's name without its domain.
func short(host string) string {
	if _, err := netip.ParseAddr(host); err != nil {
		host, _, _ = strings.Cut(host, ".")
	}
	return plain.Line(host)
}

func timelines(run *record.Run) []timeline {
	var plays []timeline
	whole := max(took(run), time.Millisecond)
	for rest := run.Hosts; len(rest) > 0; {
		// A host that comes round again starts another play of the same name.
		n, seen := 0, map[string]bool{}
		for n < len(rest) && rest[n].Playbook == rest[0].Playbook && rest[n].Play == rest[0].Play && !seen[rest[n].Host] {
			seen[rest[n].Host] = true
			n++
		}
		plays, rest = append(plays, newTimeline(rest[:n], run.Started, whole)), rest[n:]
	}
	return plays
}

func newTimeline(hosts []record.Host, start time.Time, whole time.Duration) timeline {
	t := timeline{Playbook: hosts[0].Playbook, Play: hosts[0].Play, Counts: tally(hosts, func(h record.Host) runner.Status { return h.Status })}
	percent := func(d time.Duration) float64 { return 100 * float64(d) / float64(whole) }
	var free []time.Time // when each lane's last host ended
	for _, h := range slices.SortedStableFunc(slices.Values(hosts), func(a, b record.Host) int { return a.Started.Compare(b.Started) }) {
		if h.Started.IsZero() {
			continue
		}
		lane := slices.IndexFunc(free, func(end time.Time) bool { return !end.After(h.Started) })
		if lane < 0 {
			lane, free, t.Lanes = len(free), append(free, time.Time{}), append(t.Lanes, nil)
		}
		free[lane] = h.Started.Add(seconds(h.Seconds) - time.Millisecond) // Seconds is rounded
		t.Lanes[lane] = append(t.Lanes[lane], bar{h, percent(h.Started.Sub(start)), percent(seconds(h.Seconds))})
		if t.Slowest == nil || h.Seconds > t.Slowest.Seconds {
			t.Slowest = &h
		}
	}
	return t
}

// grid returns a row for each host of any run. Hosts in trouble in the last run
// come first, and then those that had trouble earlier.
func grid(runs []*record.Run) []row {
	rows, trouble := map[string]*row{}, map[string]int{}
	for i, run := range runs {
		for _, h := range run.Outcomes() {
			r := rows[h.Host]
			if r == nil {
				r = &row{Host: h.Host, Cells: make([]runner.Status, len(runs))}
				rows[h.Host] = r
			}
			if h.Superseded && !h.Status.OK() || r.Cells[i] != "" && record.Compare(h.Status, r.Cells[i]) >= 0 {
				continue
			}
			r.Cells[i] = h.Status
			if i == len(runs)-1 {
				r.Now = h
			}
			if !h.Status.OK() {
				trouble[h.Host] = i + 1
			}
		}
	}
	var sorted []row
	for _, r := range rows {
		sorted = append(sorted, *r)
	}
	slices.SortFunc(sorted, func(a, b row) int { return cmp.Or(trouble[b.Host]-trouble[a.Host], strings.Compare(a.Host, b.Host)) })
	return sorted
}
