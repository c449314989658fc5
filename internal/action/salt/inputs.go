package salt

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/record/facts"
	"bridge/internal/record/inputs"
	"bridge/internal/remote"
	"bridge/internal/secrets/mask"
)

// IsTracked implements action.Tracked. A function, or a step of an orchestration
// file, always runs, since it does not describe a state that the host could already be in.
func (a *Action) IsTracked() bool { return a.function == playsOwn && !a.sharing.NeverRepeat }

// declare describes the call that a host gets in a real run, so that a dry run
// makes no difference to its inputs.
func (a *Action) declare(ctx context.Context, c host.Call) (inputs.Declaration, error) {
	usual := *a
	usual.Noop = false
	c.Args, c.LogLevel = usual.args(), ""
	job, err := c.Job()
	slices.SortFunc(job.Secrets, func(a, b remote.File) int { return strings.Compare(a.Name, b.Name) })

	d := inputs.Declaration{
		Given: inputs.Given{}, Code: a.snapshot, Sources: c.Code.Sources(),
		Stamp: a.sharing.Stamper(c.Host), StampOf: action.StampOf, Acts: isPeerCall,
		PathWords: []string{remote.CodeRoot, "file_roots"}, Work: a.topWork(ctx, c),
		Details: func(part string) map[string][]byte {
			if part != pillarPart {
				return nil
			}
			return pillarKeys(c.Pillar.Data)
		},
	}
	d.Given.Add("its play", []byte(job.Command))
	d.Given.AddFiles(job.Secrets, partOfFile)
	d.ReadsAll = slices.ContainsFunc(d.Given[pillarPart], func(data []byte) bool { return bytes.Contains(data, []byte(remote.CodeRoot)) })
	return d, err
}

const pillarPart = "its pillar"

// pillarKeys returns a pillar's values by their keys, such as nginx:port. It goes less deep into a large pillar.
func pillarKeys(pillar *pydata.Map) map[string][]byte {
	const deepest, most = 3, 500
	values := maps.Collect(pillar.All)
	for range deepest - 1 {
		deeper := map[string]any{}
		for key, value := range values {
			inner, _ := value.(*pydata.Map)
			if len(inner.Keys()) == 0 {
				deeper[key] = value
			}
			for name, item := range inner.All {
				deeper[key+":"+name] = item
			}
		}
		if len(deeper) > most {
			break
		}
		values = deeper
	}
	texts := make(map[string][]byte, len(values))
	for key, value := range values {
		texts[key], _ = json.Marshal(value) // the whole has been marshalled
	}
	return texts
}

// partOfFile returns the name under which --changed reports a change in a file of the job.
func partOfFile(name string) string {
	switch path.Base(name) {
	case "pillar.json":
		return pillarPart
	case "bridge.conf":
		return "its groups, its tops or its settings"
	}
	return "bridge itself"
}

// topWork describes a host's reading of the top file. The host reports which files that
// read, and which states it gave. If only those files have changed, the bastion reads the
// top file again with the host's stored grains, to see whether the states are the same.
func (a *Action) topWork(ctx context.Context, c host.Call) *inputs.Work {
	w := &inputs.Work{Same: "the top file gives it the same states"}
	w.Redo = func() error {
		stored, err := a.play.Generation.Reports.Facts(facts.Salt, c.Host.ID)
		text, _ := json.Marshal(stored)
		if stored == nil || strings.Contains(string(text), mask.Hidden) {
			return errors.Join(errors.New("its grains are not all known"), err)
		}
		grains := &pydata.Map{}
		if err := errors.Join(grains.UnmarshalJSON(text), c.Code.UnpackStates(a.snapshot)); err != nil {
			return err
		}
		top := &renderer.Top{Settings: maps.Clone(c.Code.Master.ForMinions()), Tops: pydata.InOrder(c.Pillar.Tops)}
		if c.Pillar.Saltenv != "" {
			top.Settings["saltenv"] = c.Pillar.Saltenv
		}
		reply, err := c.Code.Renderer.Render(ctx, renderer.Request{ID: c.Host.Name, Grains: grains.Plain(), Pillar: c.Pillar.Data, Top: top})
		if err != nil {
			return err
		} else if reply.Error != "" {
			return errors.New(reply.Error)
		}
		w.Result = []byte(reply.Matched)
		return nil
	}
	return w
}
