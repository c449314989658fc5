package salt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/target"
	"bridge/internal/suggest"
)

// An slsFile is a rendered orchestration file.
type slsFile struct {
	path   string // as the operator knows it
	text   string // before it was rendered
	data   *pydata.Map
	isInit bool
}

// place gives the line where a key is written, unless Jinja made it.
func (f slsFile) place(key string) string {
	number := 0
	for line := range strings.Lines(f.text) {
		number++
		rest, found := strings.CutPrefix(strings.TrimLeft(line, ` "'`), key)
		if found && strings.HasPrefix(strings.TrimLeft(rest, ` "'`), ":") {
			return fmt.Sprintf("%s:%d", f.path, number)
		}
	}
	return f.path
}

// A fileReader collects the steps of an orchestration file and of its includes.
type fileReader struct {
	render func(sls string) (slsFile, error)
	parse  func(tgt any, kind string) (*target.Target, error)
	read   map[string]bool
	steps  map[string]*fileStep
}

// plan returns the steps in the order in which Salt would run them.
func (r *fileReader) plan(sls string) ([]*fileStep, error) {
	r.read, r.steps = map[string]bool{}, map[string]*fileStep{}
	if err := r.readFile(sls); err != nil {
		return nil, err
	}
	plain := map[string]Step{}
	for _, id := range slices.Sorted(maps.Keys(r.steps)) {
		step := r.steps[id]
		if err := r.resolve(step); err != nil {
			return nil, err
		}
		plain[id] = step.Step
	}
	if _, err := order(plain); err != nil { // only to report a cycle
		return nil, err
	}
	return r.sorted(), nil
}

// sorted orders the steps as Salt 3008 does. The next step is always the first in
// the file whose requirements have run. For this, a required step counts as
// standing where the first step that requires it does.
func (r *fileReader) sorted() (plan []*fileStep) {
	place := map[string]float64{}
	for id, step := range r.steps {
		place[id] = step.Priority
	}
	for _, step := range r.steps {
		for _, id := range step.Requires {
			place[id] = min(place[id], step.Priority)
		}
	}
	waiting := slices.SortedFunc(maps.Values(r.steps), func(a, b *fileStep) int {
		return cmp.Or(cmp.Compare(place[a.Name], place[b.Name]), cmp.Compare(a.Priority, b.Priority))
	})
	done := map[string]bool{}
	for len(waiting) > 0 {
		i := slices.IndexFunc(waiting, func(step *fileStep) bool {
			return !slices.ContainsFunc(step.Requires, func(id string) bool { return !done[id] })
		})
		plan = append(plan, waiting[i])
		done[waiting[i].Name] = true
		waiting = slices.Delete(waiting, i, i+1)
	}
	return plan
}

// resolve turns what a step requires into IDs.
func (r *fileReader) resolve(step *fileStep) error {
	var ids []string
	known := slices.Sorted(maps.Keys(r.steps))
	for _, name := range step.Requires {
		found := slices.DeleteFunc(slices.Clone(known), func(id string) bool { return id != name && r.steps[id].alias != name })
		if len(found) == 0 {
			return fmt.Errorf("%s: %s requires %s, which is not a step; %s", step.file, step.Name, name, suggest.OneOf(name, known))
		}
		ids = append(ids, found...)
	}
	step.Requires = ids
	return nil
}

func (r *fileReader) readFile(sls string) error {
	if r.read[sls] {
		return nil
	}
	r.read[sls] = true
	file, err := r.render(sls)
	if err != nil {
		return err
	}
	includes, isList := file.data.Get("include").([]any)
	if !isList && file.data.Get("include") != nil {
		return fmt.Errorf("%s: include is not a list; write - NAME under it", file.place("include"))
	}
	for _, include := range includes {
		name, isText := include.(string)
		if !isText {
			return fmt.Errorf("%s: bridge includes only plain names here; write - NAME", file.place("include"))
		}
		if err := r.readFile(includedName(sls, file.isInit, name)); err != nil {
			return err
		}
	}
	for id, body := range file.data.All {
		if id == "include" {
			continue
		}
		id = pydata.KeyText(id)
		step := &fileStep{Step: Step{Name: id, Priority: float64(len(r.steps)), file: file.place(id)}}
		if other := r.steps[id]; other != nil {
			return fmt.Errorf("%s: the ID %s is also in %s; rename one", step.file, id, other.file)
		}
		if err := r.readStep(step, body); err != nil {
			return fmt.Errorf("%s: %s: %w", step.file, id, err)
		}
		r.steps[id] = step
	}
	return nil
}

// includedName resolves a name that starts with dots.
func includedName(from string, isInit bool, name string) string {
	rest := strings.TrimLeft(name, ".")
	if rest == name {
		return name
	}
	parts := strings.Split(from, ".")
	if isInit {
		parts = append(parts, "init")
	}
	kept := max(0, len(parts)-(len(name)-len(rest)))
	return strings.Join(append(parts[:kept], rest), ".")
}
