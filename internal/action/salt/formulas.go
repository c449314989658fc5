package salt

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

	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/text/suggest"
	"bridge/inventory"
	"bridge/playbooks"
)

const defaultPriority = 10000

// errUnknownStep is matched by the error for a require that names no step. With
// other hosts' pillar, the step might exist.
var errUnknownStep = errors.New("which is not a step")

// A Step applies one role of a formula, or the whole of a formula without roles.
type Step struct {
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
func (s Step) Hosts(pillars []*Pillar) []*inventory.Host {
	var hosts []*inventory.Host
	for _, p := range pillars {
		if s.matches(p) {
			hosts = append(hosts, p.Host)
		}
	}
	return hosts
}

func (s Step) matches(p *Pillar) bool {
	if s.role == "" {
		return p.Data.Has(s.formula)
	}
	return p.Data.Child(s.formula).Has(s.role)
}

// Plan returns the steps of formulas in the order in which they run.
func (p *Pillars) Plan(ctx context.Context, formulas []string, hosts []*Pillar) ([]Step, error) {
	steps := map[string]Step{}
	for _, formula := range formulas {
		found, err := p.formulaSteps(ctx, formula, hosts)
		if err != nil {
			return nil, err
		}
		maps.Copy(steps, found)
	}
	return order(steps)
}

func (p *Pillars) formulaSteps(ctx context.Context, formula string, hosts []*Pillar) (map[string]Step, error) {
	if !p.Code.has(formula) && !p.Code.has(formula+".sls") {
		return nil, fmt.Errorf("no formula %s in salt.file_roots; add it, or correct formulas", formula)
	}
	copies := p.Code.copies
	copied := find(copies.fileRoots, path.Join(formula, "meta/salt.yml"))
	whole := Step{Name: formula, Priority: defaultPriority, formula: formula, file: copies.toOriginal.Replace(copied)}
	steps := map[string]Step{}
	if whole.file != "" {
		for _, req := range p.metaRequests(whole, hosts) {
			meta, err := p.renderMeta(ctx, req, copied)
			whole.Unread = errors.Is(err, errNeedsPillar)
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
		if file := find(copies.fileRoots, path.Join(formula, "orchestrate", step.role+".sls")); file != "" {
			return nil, fmt.Errorf("%s is a hand-written step, which this play cannot run; remove it, or move it and run it with orchestrate: {sls: NAME}", copies.toOriginal.Replace(file))
		}
	}
	return steps, nil
}

// metaRequests returns the requests that render a formula's meta/salt.yml. The file
// can depend on pillar, so there is one for each mix of roles that hosts have.
func (p *Pillars) metaRequests(whole Step, hosts []*Pillar) []renderer.Request {
	var requests []renderer.Request
	seen := map[string]bool{}
	for _, h := range hosts {
		roles := fmt.Sprintf("%q", slices.Sorted(slices.Values(h.Data.Child(whole.formula).Keys())))
		if whole.matches(h) && !seen[roles] {
			seen[roles] = true
			requests = append(requests, renderer.Request{ID: h.Host.Name, Grains: h.grains, Template: whole.file, Pillar: h.Data})
		}
	}
	if len(requests) == 0 {
		nobody := &inventory.Host{Name: "bridge"}
		return []renderer.Request{{ID: nobody.Name, Grains: p.rendererGrains(nobody, nil), Template: whole.file, Pillar: &pydata.Map{}}}
	}
	return requests
}

var errNeedsPillar = errors.New("the file needs a host's pillar")

func (p *Pillars) renderMeta(ctx context.Context, req renderer.Request, copied string) (*pydata.Map, error) {
	file := req.Template
	req.Template = copied
	answer, err := p.renderWithMine(ctx, req)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	lacksGrains := p.noteGrainReads(req, answer)
	switch {
	case answer.Undefined && len(req.Pillar.Keys()) == 0, answer.Error != "" && lacksGrains:
		return nil, errNeedsPillar
	case answer.Error != "":
		return nil, errors.New(answer.Error)
	}
	meta := &pydata.Map{}
	if err := meta.UnmarshalJSON(answer.Data); err != nil {
		return nil, fmt.Errorf("%s: %w; correct the file", file, err)
	}
	return meta, nil
}

// readStep reads one entry of a formula's orchestrate section.
func (p *Pillars) readStep(step Step, role string, entry any) (_ Step, err error) {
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
			p.Warn(fmt.Sprintf("%s: orchestrate:%s: %s is ignored; bridge reads priority, require and batch", step.file, role, key))
		}
		if err != nil {
			return step, err
		}
	}
	return step, nil
}

// order sorts steps by priority and name. As in Salt, a step that another
// requires is brought ahead of it.
func order(steps map[string]Step) ([]Step, error) {
	var ordered []Step
	placed := map[string]bool{}
	var place func(s Step, chain []string) error
	place = func(s Step, chain []string) error {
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
	byPriority := func(a, b Step) int { return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.Name, b.Name)) }
	for _, s := range slices.SortedFunc(maps.Values(steps), byPriority) {
		if err := place(s, nil); err != nil {
			return nil, err
		}
	}
	return ordered, nil
}

// String describes the step, as a line of a plan.
func (s Step) String() string {
	if s.Unread {
		return s.Name + " (its roles depend on pillar that no host is known to have)"
	}
	return fmt.Sprintf("%s (%s)", s.Name, strings.Join(append([]string{"priority " + pydata.Text(s.Priority)}, s.limits()...), ", "))
}

// limits describes the step's batch and what it requires.
func (s Step) limits() (details []string) {
	for _, b := range s.Batch {
		size := pydata.Text(b.Size)
		if b.Percent {
			size += "%"
		}
		details = append(details, "batch "+size)
	}
	if len(s.Requires) > 0 {
		details = append(details, "requires "+strings.Join(s.Requires, " and "))
	}
	return details
}
