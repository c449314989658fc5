//go:build lab

package e2e

import (
	"fmt"
	"html"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"bridge/internal/record"
	"bridge/logrotate"
	"bridge/runner"
)

// inventRuns stores a run for every quarter of an hour of a made-up fleet, in
// which some hosts fail with a reason in the last three.
func (s *site) inventRuns(runs, hosts, forks int, reason string) {
	random := rand.New(rand.NewPCG(1, 2))
	for left := runs - 1; left >= 0; left-- {
		start := time.Date(2026, 12, 25, 11, 30-15*left, 0, 0, time.UTC)
		folder, err := logrotate.Begin(s.path("logs"), start)
		must(s.t, err)
		run := record.Run{ID: folder.ID, Command: "run-all", Status: record.Failed, Started: start, Finished: start}
		for _, play := range []struct {
			name         string
			hosts, forks int
		}{{"git", 4, 1}, {"web", hosts - 4, forks}} {
			free := slices.Repeat([]time.Time{run.Finished}, play.forks)
			for i := range play.hosts {
				slices.SortFunc(free, time.Time.Compare)
				h := record.Host{Host: fmt.Sprintf("%s%02d.example.org", play.name, i+1), Playbook: play.name + ".yaml", Play: play.name + " servers", Started: free[0]}
				h.Status, h.Seconds = runner.Unchanged, float64(8+random.IntN(12))
				switch {
				case i%40 == 17 && left < 9:
					h.Status, h.Reason = runner.Unreachable, fmt.Sprintf("dial tcp 192.0.2.%d:22: connect: connection refused", i%250)
				case i%11 == 6 && left < 3:
					h.Status, h.Reason = runner.Failed, reason
				case left == 0 && i%3 == 1 || left == 7:
					h.Status = runner.Changed
					h.Add(runner.Resource{Name: "File[/etc/motd]", Status: runner.Changed, Message: reason})
					if play.name == "web" && i%2 == 0 {
						h.Add(runner.Resource{Name: "Service[nginx]", Status: runner.Changed})
					}
				case i%9 == 4 && (left+i)%10 == 0:
					h.Status = runner.Changed
					h.Add(runner.Resource{Name: "File[sshd]", Target: "/etc/ssh/sshd_config", Status: runner.Changed, Message: "mode changed '0666' to '0644'", Corrective: true})
				}
				free[0] = free[0].Add(time.Duration(h.Seconds) * time.Second)
				run.Hosts, run.Finished = append(run.Hosts, h), slices.MaxFunc(free, time.Time.Compare)
			}
		}
		must(s.t, run.Save(folder.Dir))
		must(s.t, folder.End())
	}
}

// chromium opens a page in the site's folder. It needs --no-sandbox, since the lab runs as root.
func (s *site) chromium(flags, page string) string {
	return s.tool(`HOME=$PWD timeout 300 chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
		--disable-component-update --disable-sync --no-sandbox --user-data-dir="$(mktemp -d -p .)" ` + flags + ` "file://$PWD/` + page + `" 2>chromium.log || { cat chromium.log; false; }`)
}

func TestReportInChromium(t *testing.T) {
	const hostile = `</samp></script><img src=x onerror="document.title='taken'"><script>document.title='taken'</script>`
	s := newSite(t)
	s.inventRuns(30, 1000, 50, hostile)
	s.bridge(0, "report", "-o", "report.html")

	// The filter finds hosts by their group, and its count shows that the script ran.
	dom := s.chromium("--dump-dom", "report.html#filter=NGINX+web05.")
	for _, want := range []string{
		"<title>run-all failed: 20261225T113000Z", ">1 of 1000 hosts</output>", `<tr><th scope="row">web05.example.org`,
		"<details><summary class=\"strip\"><b>web05.example.org</b>", "3 corrective, 4 other", "File[sshd] (/etc/ssh/sshd_config)</code> <b>corrective</b>, last of 3",
		"File[/etc/motd]", "on 25 hosts", strings.NewReplacer("&#34;", `"`, "&#39;", "'").Replace(html.EscapeString(hostile)),
	} {
		if !strings.Contains(dom, want) {
			t.Errorf("the page has no %q", want)
		}
	}
	equal(t, strings.Count(dom, `<tr hidden="">`), 999)
	equal(t, strings.Count(dom, ` dim"`), 999)
	equal(t, strings.Count(dom, `<details><summary class="strip">`), 1)
	equal(t, strings.Count(dom, `class="run"`), 24)
	page := s.read("report.html")
	equal(t, strings.Count(page, "<script"), 1)
	for _, outside := range []string{"<img", "<link", "href=", "url(", "@import"} {
		equal(t, strings.Contains(page, outside), false)
	}

	// SCREENSHOT=FILE takes the picture for docs/monitoring.md.
	if file := os.Getenv("SCREENSHOT"); file != "" {
		must(t, os.RemoveAll(s.path("logs")))
		s.inventRuns(24, 36, 6, "Package[nginx]: change from '1.22.1-9' to '1.26.3-1' failed: version '1.26.3-1' was not found")
		s.bridge(0, "report", "-o", "report.html")
		s.chromium("--hide-scrollbars --window-size=1200,900 --screenshot="+file, "report.html")
	}
}
