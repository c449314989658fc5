package orchestration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"bridge/internal/action/salt/pillar"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/text/plain"
	"bridge/internal/text/suggest"
	"bridge/inventory"
	"bridge/playbooks"
)

const defaultPriority = 10000

// errUnknownStep is matched by the error for a require that names no step. With
// other hosts' pillar, the step might exist.
var errUnknownStep = errors.New("which is not a step")

// A roleStep applies one role of a formula, or the whole of a formula without roles.
type roleStep struct {
	Name     string // formula.role or formula, which is also the state to apply
	Priority float64
	Requires []string
	Batch    []playbooks.Batch
	// Unread is set for a formula whose roles are unknown, because its
	// meta/salt.yml needs the pillar of a host that has it, and none does.
	Unread bool

	formula, role, file string
}

// Hosts returns the hosts whose pillar has the step's role.
func (s roleStep) Hosts(pillars []*pillar.Pillar) []*inventory.Host {
	var hosts []*inventory.Host
	for _, p := range pillars {
		if s.matches(p) {
			hosts = append(hosts, p.Host)
		}
	}
	return hosts
}

func (s roleStep) matches(p *pillar.Pillar) bool {
	if s.role == "" {
		return p.Data.Has(s.formula)
	}
	return p.Data.Child(s.formula).Has(s.role)
}

// checkFormulas plans the play. Most formulas give their steps without any pillar, so
// it makes hosts' pillar only if that plan lacks a required step.
func (p *Play) checkFormulas(ctx context.Context) error {
	if _, err := p.planFormulas(ctx, nil); !errors.Is(err, errUnknownStep) {
		return err
	}
	made := p.Pillars.GuessAll(ctx, p.Matched)
	if len(made) < len(p.Matched) && slices.ContainsFunc(p.Matched, p.Pillars.LacksGrains) {
		return nil // the play plans again once it has their grains, before its first step
	}
	_, err := p.planFormulas(ctx, made)
	return err
}

func (p *Play) describeFormulas(ctx context.Context) (lines []string, _ error) {
	made := p.Pillars.GuessAll(ctx, p.Matched)
	steps, err := p.planFormulas(ctx, made)
	if err != nil {
		return nil, err
	}
	for _, step := range steps {
		lines = append(lines, fmt.Sprintf("%s: %s", step, plain.Count(len(step.Hosts(made)), "host")))
	}
	if unknown := len(p.Matched) - len(made); unknown > 0 {
		lines = append(lines, fmt.Sprintf("not counted: %s without a pillar; bridge pillar HOST says why", plain.Count(unknown, "host")))
	}
	return lines, nil
}

// planFormulas returns the steps of the play's formulas, in the order in which they run.
func (p *Play) planFormulas(ctx context.Context, hosts []*pillar.Pillar) ([]roleStep, error) {
	steps := map[string]roleStep{}
	for _, formula := range p.options().Formulas {
		found, err := p.formulaSteps(ctx, formula, hosts)
		if err != nil {
			return nil, err
		}
		maps.Copy(steps, found)
	}
	return order(steps)
}

func (p *Play) formulaSteps(ctx context.Context, formula string, hosts []*pillar.Pillar) (map[string]roleStep, error) {
	code := p.Pillars.Code
	if code.Find("base", formula) == "" && code.Find("base", formula+".sls") == "" {
		return nil, fmt.Errorf("no formula %s in salt.file_roots; add it, or correct formulas", formula)
	}
	copied := code.Find("base", path.Join(formula, "meta/salt.yml"))
	whole := roleStep{Name: formula, Priority: defaultPriority, formula: formula, file: code.Original(copied)}
	steps := map[string]roleStep{}
	if whole.file != "" {
		for _, sample := range samples(whole, hosts) {
			meta, err := p.Pillars.RenderFile(ctx, copied, sample)
			whole.Unread = errors.Is(err, pillar.ErrNeedsPillar)
			if err != nil && !whole.Unread {
				return nil, err
			}
			if meta.Get("orchestrate") != nil && meta.Child("orchestrate") == nil {
				return nil, fmt.Errorf("%s: orchestrate is not a mapping; write ROLE: {priority: NUMBER} under it", whole.file)
			}
			for role, entry := range meta.Child("orchestrate").All {
				step, err := p.readStep(whole, pydata.KeyText(role), entry)
				if err != nil {
					return nil, fmt.Errorf("%s: orchestrate:%s: %w", whole.file, step.role, err)
				}
				if _, seen := steps[step.Name]; !seen {
					steps[step.Name] = step
				}
			}
		}
	}
	if len(steps) == 0 {
		steps[formula] = whole
	}
	for _, step := range steps {
		if file := code.Find("base", path.Join(formula, "orchestrate", step.role+".sls")); file != "" {
			return nil, fmt.Errorf("%s is a hand-written step, which this play cannot run; remove it, or move it and run it with orchestrate: {sls: NAME}", code.Original(file))
		}
	}
	return steps, nil
}

// samples returns the pillars with which to render a formula's meta/salt.yml. The file can
// depend on pillar, so there is one for each mix of roles that hosts have. If no host has
// the formula, there is a single nil.
func samples(whole roleStep, hosts []*pillar.Pillar) (chosen []*pillar.Pillar) {
	seen := map[string]bool{}
	for _, h := range hosts {
		roles := fmt.Sprintf("%q", slices.Sorted(slices.Values(h.Data.Child(whole.formula).Keys())))
		if whole.matches(h) && !seen[roles] {
			seen[roles] = true
			chosen = append(chosen, h)
		}
	}
	if len(chosen) == 0 {
		return []*pillar.Pillar{nil}
	}
	return chosen
}

// readStep reads one entry of a formula's orchestrate section.
func (p *Play) readStep(step roleStep, role string, entry any) (_ roleStep, err error) {
	step.Name, step.role = step.formula+"."+role, role
	settings, ok := entry.(*pydata.Map)
	if !ok && entry != nil {
		return step, errors.New("it is not a mapping; write {priority: NUMBER}")
	}
	for key, value := range settings.All {
		switch key {
		case "priority":
			step.Priority, err = strconv.ParseFloat(pydata.Text(value), 64)
			if err != nil {
				err = errors.New("priority is not a number; write one, such as 100")
			}
		case "batch":
			step.Batch, err = readBatch(value)
		case "require":
			step.Requires, err = requiredSteps(value)
		default:
			p.Generation.Warn(fmt.Sprintf("%s: orchestrate:%s: %s is ignored; bridge reads priority, require and batch", step.file, role, key))
		}
		if err != nil {
			return step, err
		}
	}
	return step, nil
}

// requiredSteps returns the names in a require.
func requiredSteps(value any) (names []string, err error) {
	pydata.EachText("salt", value, func(kind, name string) {
		names = append(names, name)
		if kind != "salt" && kind != "id" {
			err = fmt.Errorf("it requires a %s state; require only steps, as in - salt: %s", kind, name)
		}
	})
	return names, err
}

// order sorts steps by priority and name. As in Salt, a step that another
// requires is brought ahead of it.
func order(steps map[string]roleStep) ([]roleStep, error) {
	var ordered []roleStep
	placed := map[string]bool{}
	var place func(s roleStep, chain []string) error
	place = func(s roleStep, chain []string) error {
		if start := slices.Index(chain, s.Name); start >= 0 {
			return fmt.Errorf("%s: steps require each other in a cycle (%s); remove one require", s.file, strings.Join(append(chain[start:], s.Name), " -> "))
		} else if placed[s.Name] {
			return nil
		}
		for _, name := range s.Requires {
			formula, _, _ := strings.Cut(name, ".")
			if required, ok := steps[name]; ok {
				if err := place(required, append(chain, s.Name)); err != nil {
					return err
				}
			} else if !steps[formula].Unread {
				remedy := suggest.Or(name, slices.Sorted(maps.Keys(steps)), "add its formula to the play")
				return fmt.Errorf("%s: %s requires %s, %w; %s", s.file, s.Name, name, errUnknownStep, remedy)
			}
		}
		placed[s.Name] = true
		ordered = append(ordered, s)
		return nil
	}
	byPriority := func(a, b roleStep) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.Name, b.Name))
	}
	for _, s := range slices.SortedFunc(maps.Values(steps), byPriority) {
		if err := place(s, nil); err != nil {
			return nil, err
		}
	}
	return ordered, nil
}

// String describes the step, as a line of a plan.
func (s roleStep) String() string {
	if s.Unread {
		return s.Name + " (its roles depend on pillar that no host is known to have)"
	}
	return fmt.Sprintf("%s (%s)", s.Name, strings.Join(append([]string{"priority " + pydata.Text(s.Priority)}, describeLimits(s.Batch, s.Requires)...), ", "))
}
