// Package lint is bridge check: it validates a site and looks for likely mistakes.
package lint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"time"

	"bridge/internal/action"
	"bridge/internal/deploy"
	"bridge/internal/record"
	"bridge/internal/secrets/pki"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/internal/system/systemd"
	"bridge/internal/text/plain"
)

// Findings are what is wrong or odd about a site. No text holds a secret.
type Findings struct {
	Errors   []string    `json:"errors"` // each would stop or fail a run
	Warnings []string    `json:"warnings"`
	Hosts    int         `json:"hosts"`
	Disabled int         `json:"disabled"`
	Plays    int         `json:"plays"`
	Steps    []PlaySteps `json:"steps,omitempty"`
	Denied   bool        `json:"-"` // an error came from a lack of permission
}

// Unreadable returns the findings for a site that could not be read at all.
func Unreadable(err error) *Findings {
	return &Findings{Errors: []string{err.Error()}, Warnings: []string{}, Denied: errors.Is(err, fs.ErrPermission)}
}

// PlaySteps are the steps of an orchestrate play, in order.
type PlaySteps struct {
	Playbook string   `json:"playbook"`
	Play     string   `json:"play"`
	Steps    []string `json:"steps"`
}

type linter struct {
	*site.Generation
	engines action.Engines
	found   *Findings
	reached map[string]bool // the IDs of the hosts that some play matches
	partial bool            // some playbook could not be planned
}

// Check validates a site and looks for likely mistakes. It touches no host.
func Check(ctx context.Context, cfg *config.Config, engines action.Engines) *Findings {
	found := &Findings{Errors: []string{}, Warnings: []string{}}
	gen, err := site.Open(ctx, cfg, site.Options{Warn: func(text string) { found.Warnings = append(found.Warnings, text) }})
	if err != nil {
		unreadable := Unreadable(err)
		unreadable.Warnings = found.Warnings
		return unreadable
	}
	defer gen.Close()
	gen.Checking = true
	l := &linter{Generation: gen, engines: engines, found: found, reached: map[string]bool{}}
	l.settings()
	l.playbooks(ctx)
	l.pins(ctx)
	l.hosts()
	l.variables()
	l.secrets()
	l.permissions()
	return found
}

// failed records an error, once, and reports whether there was one.
func (l *linter) failed(err error) bool {
	if err != nil {
		l.found.Denied = l.found.Denied || errors.Is(err, fs.ErrPermission)
		if text := l.Mask.String(err.Error()); !slices.Contains(l.found.Errors, text) {
			l.found.Errors = append(l.found.Errors, text)
		}
	}
	return err != nil
}

func (l *linter) settings() {
	l.failed(l.Incomplete())
	if l.Schedule != "" {
		l.failed(systemd.CheckSchedule(l.Schedule))
	}
	if l.Changed.MaxAge >= record.DefaultMaxAge {
		l.Warn(fmt.Sprintf("changed.max_age lets --changed skip a host for longer than the %.0f hours after which it is overdue; lower it, or give bridge status a longer --max-age",
			record.DefaultMaxAge.Hours()))
	}
	if client, err := l.Connect(); !l.failed(err) { // it reads the key and known_hosts
		l.failed(client.Close())
	}
	_, err := l.Broker()
	l.failed(err)
	expiring, err := pki.Expiring(l.StateDir, time.Now())
	l.failed(err)
	for _, line := range expiring {
		l.Warn(line)
	}
}

func (l *linter) playbooks(ctx context.Context) {
	books, err := site.ConfiguredPlaybooks(l.Config)
	if err != nil {
		l.partial = true
		l.Warn(err.Error()) // commands such as hosts, exec and inventory need no playbook
	}
	l.checkPlaybooks(ctx, books)
	for _, event := range slices.Sorted(maps.Keys(l.Reactor)) {
		r := l.Reactor[event]
		if r.Limit != "" {
			if _, err := l.Limited(r.Limit); err != nil {
				l.Warn(fmt.Sprintf("the limit of event %s: %v", event, err))
			}
		}
		own, err := site.Choose(l.Config, r.Playbooks)
		if err != nil {
			l.failed(fmt.Errorf("event %s: %w", event, err))
		}
		own = slices.DeleteFunc(own, func(b site.Playbook) bool {
			return slices.ContainsFunc(books, func(seen site.Playbook) bool { return seen.File == b.File })
		})
		l.checkPlaybooks(ctx, own)
		books = append(books, own...)
	}
}

func (l *linter) checkPlaybooks(ctx context.Context, books []site.Playbook) {
	_, invalid := l.Watch(ctx, books, true)
	if invalid == nil {
		_, invalid = deploy.Validate(ctx, l.Generation, l.engines, books, 0)
	}
	l.failed(invalid)
	fetcher := "" // the last play that may have fetched the code
	for _, book := range books {
		plays, err := l.Plan(book)
		l.partial = l.failed(err) || l.partial
		l.found.Plays += len(plays)
		for _, play := range plays {
			if len(play.Matched) == 0 && !play.Remaining {
				l.Warn(fmt.Sprintf("%s: %q matches no host, so this play does nothing; correct it", play.Source, play.Hosts))
			}
			for _, h := range play.Matched {
				l.reached[h.ID] = true
			}
			l.play(ctx, book, play, invalid == nil, fetcher)
			if play.OnBastion() && !play.ReadOnly {
				fetcher = play.Source
			}
		}
	}
}

// play adds the warnings and errors of a play's engine. fetcher names an earlier play on the
// bastion that may fetch the code. A run checks the code only after that play, but here it is
// checked as it stands, and code that is missing gives only a warning.
func (l *linter) play(ctx context.Context, book site.Playbook, play site.MatchedPlay, valid bool, fetcher string) {
	engine, ok := l.engines[play.Kind].(action.Linter)
	if !ok {
		return
	}
	checked := &action.BoundPlay{MatchedPlay: play, Generation: l.Generation}
	steps, err := engine.Lint(ctx, checked)
	if fetcher != "" && valid {
		err = cmp.Or(l.engines[play.Kind].Check(ctx, checked, true), err)
	}
	if err != nil && valid { // otherwise its cause has been reported
		problems := []error{err}
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			problems = joined.Unwrap()
		}
		for _, problem := range problems {
			if fetcher != "" && l.namesAbsentCode(problem) {
				l.Warn(fmt.Sprintf("%s: unless %s fetches it: %v", play.Source, fetcher, problem))
			} else {
				l.failed(fmt.Errorf("%s: %w", play.Source, problem))
			}
		}
	}
	if len(steps) > 0 {
		l.found.Steps = append(l.found.Steps, PlaySteps{book.Name, play.Name, steps})
	}
}

// namesAbsentCode reports whether an error is about a path of the code that is missing, or an empty folder.
func (l *linter) namesAbsentCode(problem error) bool {
	return slices.ContainsFunc(l.CodePaths(), func(path string) bool {
		entries, err := os.ReadDir(path)
		absent := errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0
		return absent && path != "" && regexp.MustCompile(regexp.QuoteMeta(path)+`($|[/\s:;,"'])`).MatchString(problem.Error())
	})
}

// pins looks each pinned ref up. It makes no checkout, which could take minutes.
func (l *linter) pins(ctx context.Context) {
	pins, err := l.Pins()
	l.failed(err)
	for _, warning := range pins.Idle {
		l.Warn(warning)
	}
	holding, resolved := slices.Collect(maps.Values(pins.ByHost)), map[string]bool{}
	for _, pin := range pins.All {
		if resolved[pin.Ref] || !slices.Contains(holding, pin) {
			continue
		}
		repositories, err := l.Repositories(ctx)
		if err == nil {
			_, err = repositories.Resolve(ctx, pin.Ref)
		}
		if resolved[pin.Ref] = err == nil; err != nil {
			l.failed(fmt.Errorf("%s is pinned to %s, so its hosts will fail until that is mended or they are unpinned: %w", pin.Pattern, pin.Ref, err))
		}
	}
}

func (l *linter) hosts() {
	disabled, err := l.Fleet.Disablings()
	l.failed(err)
	hosts := l.Fleet.Hosts()
	l.found.Hosts, l.found.Disabled = len(hosts), len(disabled)
	if len(hosts) == 0 {
		l.Warn("the inventory has no hosts; add some to inventory.sources, or set inventory.openstack")
	}
	l.warnMisspeltDisables(disabled)
	var unreached, empty []string
	for _, h := range hosts {
		if disabled[h.ID] == nil && !l.reached[h.ID] && !h.Local {
			unreached = append(unreached, h.ID)
		}
	}
	if len(unreached) > 0 && !l.partial {
		l.Warn(fmt.Sprintf("no play reaches %s; add a play with remaining: true, or disable them", plain.Some(unreached)))
	}
	for name, members := range l.Fleet.Groups() {
		if len(members) == 0 && !slices.Contains([]string{"all", "disabled", "emergency"}, name) {
			empty = append(empty, name)
		}
	}
	slices.Sort(empty)
	if len(empty) > 0 {
		l.Warn(fmt.Sprintf("these groups have no host: %s; correct or remove their rules", plain.Some(empty)))
	}
}
