package pillar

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
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

// A trial is what came of making one host's pillar for bridge check.
type trial struct {
	err error
	// unless names something that the trial lacked and a run will have, if the error may come from that.
	unless string
	// reads are those of untrusted grains, if it is not known whether the host has them.
	reads []renderer.GrainRead
}

// Try makes the pillar of some hosts of a play, with no login. It returns an error for
// each cause that will fail hosts, and warns of those that may. If envOf returns an
// error, its Env is used all the same, and is taken to lack the play's own pillar.
func (p *Pillars) Try(ctx context.Context, play *action.BoundPlay, hosts []*inventory.Host, envOf func(*inventory.Host) (Env, error)) error {
	g := play.Generation
	trials := make([]trial, len(hosts))
	ForEach(hosts, func(i int, h *inventory.Host) {
		env, err := envOf(h)
		if trials[i] = p.try(ctx, g, h, env); err != nil {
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
func (p *Pillars) try(ctx context.Context, g *site.Generation, h *inventory.Host, asked Env) (t trial) {
	grains, grainsErr := p.AcceptedGrains(h)
	env, err := p.environments(h, asked)
	stored, storedErr := p.stored(h)
	if t.err = errors.Join(err, storedErr); t.err != nil {
		return t
	}
	var usesMine atomic.Bool
	pillar := &Pillar{Host: h, Grains: p.rendererGrains(h, grains), env: env, override: asked.Override}
	t.err = p.Watching(&usesMine).build(ctx, pillar)
	unreported := func(h *inventory.Host) bool { return !g.Reports.Get(facts.Salt, h.ID).Reported() }
	fault, isFault := errors.AsType[*renderError](t.err)
	if isFault && stored == nil {
		fault.advice = "" // one warning gives it for all hosts
	}
	switch {
	case !isFault || fault.certain:
	case grainsErr != nil && len(pillar.used) > 0:
		t.unless = "its grains"
	case usesMine.Load() && slices.ContainsFunc(g.Fleet.Hosts(), unreported):
		t.unless = "the mine of hosts that have never reported"
	}
	if stored == nil {
		t.reads = pillar.reads
	} else if conflict := p.pillarConflict(pillar, &stored.Config); conflict != nil {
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
		p.warn(fmt.Sprintf("pillar reads grains that are not trusted, so a run refuses each host that has one: %s; %s", plain.Some(named), p.howToTrust(reads)))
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
