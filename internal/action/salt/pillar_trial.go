package salt

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"bridge/internal/action"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/record/facts"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/playbooks"
)

// A trial is what came of making one host's pillar for bridge check.
type trial struct {
	err error
	// unless says what a run will have that the trial lacked, if that may mend the error.
	unless string
	// reads are those of untrusted grains, if it is not known whether the host has them.
	reads []renderer.GrainRead
}

// tryPlay makes the pillar of each enabled host of a play, with no login. It returns an
// error for each cause that will fail hosts, and warns of those that may.
func (p *Pillars) tryPlay(ctx context.Context, play *action.BoundPlay) error {
	g := play.Generation
	a := Action{Settings: play.Settings, Play: &playbooks.Salt{}}
	if options, ok := play.Action.(*playbooks.Salt); ok {
		a.Play, a.Override = options, mapFrom(options.Pillar)
	}
	hosts := slices.DeleteFunc(slices.Clone(play.Matched), func(h *inventory.Host) bool {
		reason, _ := g.Fleet.Disabled(h)
		_, tried := p.tried.LoadOrStore(fmt.Sprintln(h.ID, a.Play.Saltenv, a.Play.Pillarenv, len(a.Play.States) > 0), true)
		return reason != "" || tried && a.Play.Pillar == nil
	})
	trials := make([]trial, len(hosts))
	forAllAtOnce(hosts, func(i int, h *inventory.Host) {
		env, err := a.env(h)
		if trials[i] = p.try(ctx, h, env); err != nil {
			trials[i].unless = "the play's own pillar"
		}
	})
	var (
		certain, possible causes
		reads             []renderer.GrainRead
	)
	for i, t := range trials {
		if t.err != nil && t.unless == "" {
			certain.add(hosts[i], t.err.Error())
		} else if t.err != nil {
			possible.add(hosts[i], fmt.Sprintf("tried without %s, which a run will have: %v", t.unless, t.err))
		}
		reads = append(reads, t.reads...)
	}
	for _, cause := range possible {
		g.Warn(fmt.Sprintf("%s: %v", play.Source, cause))
	}
	p.warnOfUntrustedReads(reads)
	var errs []error
	for _, cause := range certain {
		errs = append(errs, errors.New(cause.String()))
	}
	return errors.Join(errs...)
}

// try makes a host's pillar from what is known of it, and stores nothing.
func (p *Pillars) try(ctx context.Context, h *inventory.Host, asked Env) (t trial) {
	grains, grainsErr := p.pinnedGrains(h)
	env, err := p.Code.environments(h, asked)
	stored, storedErr := p.storedConfig(h)
	if t.err = errors.Join(err, storedErr); t.err != nil {
		return t
	}
	var usesMine atomic.Bool
	pillar := &Pillar{Host: h, grains: p.rendererGrains(h, grains), env: env, override: asked.Override}
	t.err = p.build(p.minions.watchingRunner(ctx, &usesMine), pillar)
	unreported := func(h *inventory.Host) bool { return !p.minions.gen.Reports.Get(facts.Salt, h.ID).Reported() }
	fault, isFault := errors.AsType[*renderError](t.err)
	if isFault && stored == nil {
		fault.advice = "" // one warning gives it for all hosts
	}
	switch {
	case !isFault || fault.certain:
	case grainsErr != nil && len(pillar.used) > 0:
		t.unless = "its grains"
	case usesMine.Load() && slices.ContainsFunc(p.minions.gen.Fleet.Hosts(), unreported):
		t.unless = "the mine of hosts that have never reported"
	}
	if stored == nil {
		t.reads = pillar.reads
	} else if conflict := p.Code.pillarConflict(pillar, stored); conflict != nil {
		t.err, t.unless = conflict, ""
	}
	if t.err != nil {
		t.err = fmt.Errorf("pillar: %w", t.err)
	}
	return t
}

// warnOfUntrustedReads names, in one warning, the grains for which hosts will be refused.
func (p *Pillars) warnOfUntrustedReads(reads []renderer.GrainRead) {
	slices.SortStableFunc(reads, func(a, b renderer.GrainRead) int { return strings.Compare(a.Name, b.Name) })
	reads = slices.CompactFunc(reads, func(a, b renderer.GrainRead) bool { return a.Name == b.Name })
	var named []string
	for _, read := range reads {
		named = append(named, fmt.Sprintf("%s (%s)", read.Name, read.Place))
	}
	if len(reads) > 0 {
		p.Warn(fmt.Sprintf("pillar reads grains that are not trusted, so a run refuses each host that has one: %s; %s", plain.Some(named), p.Code.howToTrust(reads)))
	}
}

// A cause is one reason for which some hosts fail.
type cause struct {
	hosts   []string
	text    string
	general string // the text, with HOST for the host's name
}

func (c *cause) String() string { return plain.Some(c.hosts) + ": " + c.text }

// causes are the reasons, in the order in which they came.
type causes []*cause

func (list *causes) add(h *inventory.Host, text string) {
	general := regexp.MustCompile(`(^|\s)`+regexp.QuoteMeta(h.ID)+`\b`).ReplaceAllString(text, "${1}HOST")
	i := slices.IndexFunc(*list, func(c *cause) bool { return c.text == text || c.general == general })
	if i < 0 {
		*list = append(*list, &cause{[]string{h.ID}, text, general})
		return
	}
	c := (*list)[i]
	if c.hosts = append(c.hosts, h.ID); c.text != text {
		c.text = general
	}
}
