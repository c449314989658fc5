package salt

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/record/inputs"
	"bridge/internal/remote"
)

// IsTracked implements action.Tracked. A function, or a step of an orchestration
// file, is run for what it does and not for a state that it leaves.
func (a *Action) IsTracked() bool { return a.function == nil && !a.sharing.neverRepeat }

// declare describes the call that a host gets in a real run, so that a dry run
// makes no difference to its inputs.
func (a *Action) declare(ctx context.Context, c call) (inputs.Declaration, error) {
	usual := *a
	usual.Noop = false
	c.args, c.logLevel = usual.args(), ""
	job, err := c.job()
	slices.SortFunc(job.Secrets, func(a, b remote.File) int { return strings.Compare(a.Name, b.Name) })

	d := inputs.Declaration{
		Given: inputs.Given{}, Code: a.Snapshot, Sources: a.Pillars.Code.Sources(),
		Stamp: a.sharing.stamper(c.host), StampOf: action.StampOf, Acts: isPeerCall,
		PathWords: []string{remote.CodeRoot, "file_roots"}, Work: a.topWork(ctx, c),
		Details: func(part string) map[string][]byte {
			if part != pillarPart {
				return nil
			}
			return pillarKeys(c.pillar.Data)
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

// partOfFile says what a file of the job stands for.
func partOfFile(name string) string {
	switch path.Base(name) {
	case "pillar.json":
		return pillarPart
	case "bridge.conf":
		return "its groups, its tops or its settings"
	}
	return "bridge itself"
}
