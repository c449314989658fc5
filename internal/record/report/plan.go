package report

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strings"

	"bridge/internal/record"
	"bridge/internal/secrets/mask"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

// maxMarkdown is the size of the longest comment. GitHub takes 65,536 characters.
const maxMarkdown = 60_000

func recapCauses(w io.Writer, run *record.Run) {
	causes := run.CauseGroups()
	for _, g := range causes[:min(maxChanges, len(causes))] {
		fmt.Fprintf(w, "reaches %s\n  because %s\n", countAndNames(g.Hosts), plain.Line(g.Reason))
	}
	printOmitted(w, len(causes)-maxChanges, "other cause", run.ID)
}

// List prints a line for each host that a plan reaches, and why. Everything else is written to notes.
func List(w, notes io.Writer, run *record.Run) {
	for _, text := range run.Errors {
		fmt.Fprintln(notes, "error:", plain.Text(text))
	}
	for _, r := range run.Regions {
		if r.State == inventory.RegionMissing {
			fmt.Fprintln(notes, plain.Line(fmt.Sprintf("error: %s could not be listed, so its hosts are not named", r)))
		}
	}
	supplyOf(notes, run)
	if len(run.Hosts) == 0 && run.Good() {
		fmt.Fprintln(notes, "no host's inputs differ")
	}
	width := 0
	for _, h := range run.Hosts {
		width = max(width, len(h.Host))
	}
	for _, h := range run.Hosts {
		fmt.Fprintf(w, "%-*s  %s\n", width, plain.Line(h.Host), plain.Line(cmp.Or(h.Because, h.Reason)))
	}
}

// Markdown writes a plan as a comment for a pull request. Every text from a host
// or a file stands in code marks, where it can be neither markup nor a mention.
func Markdown(w io.Writer, run *record.Run) error {
	errors, resources := splitErrors(run.Grouped())
	failed, resources := splitFailed(resources)
	sections := []section{{title: "Errors"}, {title: "Would change"}, {title: "Not judged"}, {title: "Why"}, {title: "Warnings"}, {title: "Planned from"}}
	for _, file := range run.Supply.Withheld {
		sections[2].add(code(file)+" is not planned, since "+staysLive, "")
	}
	for _, file := range run.Supply.Uninstalled {
		sections[2].add(code(file)+" is not planned, since git.prepare is not set to install its modules", "")
	}
	for _, line := range supplyLines(run.Supply, code) {
		sections[5].add(line, "")
	}
	for _, text := range run.Errors {
		sections[0].add(code(text), "")
	}
	for _, g := range append(errors, failed...) {
		what := strings.TrimPrefix(g.Resource+": "+g.Reason, ": ")
		sections[0].add(fmt.Sprintf("**%s** on %s: %s", g.Status, hostList(g.Hosts), code(what)), "")
	}
	for _, g := range resources {
		what := code(g.Resource)
		if run.Offline {
			what += " " + g.Reason // added, removed or changed
		}
		sections[1].add(what+" on "+hostList(g.Hosts), withoutOldSecrets(g.Diff))
	}
	for _, g := range run.UnjudgedGroups() {
		sections[2].add(hostList(g.Hosts)+": "+code(g.Reason), "")
	}
	for _, g := range run.CauseGroups() {
		sections[3].add(hostList(g.Hosts)+": "+code(g.Reason), "")
	}
	for _, text := range run.Warnings {
		sections[4].add(code(text), "")
	}
	for _, g := range run.WarningGroups() {
		sections[4].add(hostList(g.Hosts)+": "+code(g.Reason), "")
	}

	text := markdownHeading(run)
	for i, s := range sections {
		// Each later section keeps some room, however long this one is.
		const reserved = 4000
		text += s.within(maxMarkdown-len(text)-reserved*(len(sections)-1-i), run.ID)
	}
	_, err := io.WriteString(w, text)
	return err
}

// replacement matches the removed lines of a diff, and the added ones that take their place.
var replacement = regexp.MustCompile(`(?m)((?:^-.*\n(?:\\.*\n)?)+)((?:^\+.*\n?)+)`)

// withoutOldSecrets hides the lines that a secret replaces. They may hold its old
// value, which the mask no longer knows.
func withoutOldSecrets(diff string) string {
	return replacement.ReplaceAllStringFunc(diff, func(lines string) string {
		match := replacement.FindStringSubmatch(lines)
		removed, added := match[1], match[2]
		if strings.Count(added, mask.Hidden) <= strings.Count(removed, mask.Hidden) {
			return lines
		}
		return "-" + mask.Hidden + " (" + plain.Count(strings.Count("\n"+removed, "\n-"), "line") + " that a secret replaces)\n" + added
	})
}

func markdownHeading(run *record.Run) string {
	all, reached := map[string]bool{}, map[string]bool{}
	for _, h := range run.Hosts {
		all[h.Host] = true
		if h.Because != "" {
			reached[h.Host] = true
		}
	}
	subject := "The checkout"
	if run.Ref != "" {
		subject = code(run.Ref)
	}
	if run.Environment != "" {
		subject += ", as the environment " + code(run.Environment) + ","
	}
	text := fmt.Sprintf("### bridge plan: %s\n\n%s reaches %d of %s", run.Status, subject, len(reached), plain.Count(len(all), "host"))
	if run.Limit != "" {
		text += " in " + code(run.Limit)
	}
	if !run.ListOnly {
		text += fmt.Sprintf(", and would change %d", len(run.Drifted()))
	}
	text += "."
	if count := run.Supply.LeftOut(); count > 0 {
		text += fmt.Sprintf(" **Its changes to %s are not planned.**", plain.Count(count, "file"))
	}
	if run.Offline {
		text += " Only catalogs were compared, with no login."
	}
	if unjudged := run.Unjudged(); len(unjudged) > 0 {
		text += fmt.Sprintf(" **%s could not be judged in full.**", plain.Count(len(unjudged), "host"))
	}
	return text + "\n"
}

// A section is a list under a title.
type section struct {
	title string
	items []string
}

func (s *section) add(line, diff string) {
	item := "- " + line + "\n"
	if diff != "" {
		diff = plain.Text(strings.TrimSuffix(diff, "\n"))
		marks := fence(diff, 3)
		item += "\n" + marks + "diff\n" + diff + "\n" + marks + "\n\n"
	}
	s.items = append(s.items, item)
}

// within returns the section with as many whole items as fit.
func (s *section) within(room int, id string) string {
	if len(s.items) == 0 {
		return ""
	}
	const lastLine = 200
	text, left := "\n#### "+s.title+"\n\n", 0
	for _, item := range s.items {
		if len(text)+len(item)+lastLine > room {
			left++
		} else {
			text += item
		}
	}
	if left > 0 {
		text += fmt.Sprintf("- and %d more; `bridge report --run %s -o FILE` shows them all\n", left, id)
	}
	return text
}

var backticks = regexp.MustCompile("`+")

// fence returns more backticks than a text has in a row.
func fence(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

func code(text string) string {
	const longest = 1000
	text = plain.Clip(plain.Line(text), longest)
	marks := fence(text, 1)
	if len(marks) > 1 || text == "" {
		text = " " + text + " "
	}
	return marks + text + marks
}

func hostList(hosts []string) string {
	const shown = 10
	var named []string
	for _, host := range hosts[:min(shown, len(hosts))] {
		named = append(named, code(host))
	}
	if len(hosts) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(named, ", "), len(hosts)-shown)
	}
	return strings.Join(named, ", ")
}
