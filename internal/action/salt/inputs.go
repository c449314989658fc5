package salt

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/inputs"
	"bridge/internal/remote"
)

// IsTracked implements action.Tracked. A function, or a step of an orchestration
// file, is run for what it does and not for a state that it leaves.
func (a *Action) IsTracked() bool { return a.function == nil && !a.sharing.neverRepeat }

// declare describes the call that a host gets in a real run, so that a dry run
// makes no difference to its inputs.
func (a *Action) declare(c call) (inputs.Declaration, error) {
	usual := *a
	usual.Noop = false
	c.args, c.logLevel = usual.args(), ""
	job, err := c.job()
	slices.SortFunc(job.Secrets, func(a, b remote.File) int { return strings.Compare(a.Name, b.Name) })

	d := inputs.Declaration{
		Given: inputs.Given{}, Code: a.Snapshot, Sources: a.Pillars.Code.Sources(),
		Stamp: a.sharing.stamper(c.host), StampOf: action.StampOf,
		PathWords: []string{remote.CodeRoot, "file_roots"},
	}
	d.Given.Add("its play", []byte(job.Command))
	d.Given.AddFiles(job.Secrets, partOfFile)
	d.ReadsAll = slices.ContainsFunc(d.Given[pillarPart], func(data []byte) bool { return bytes.Contains(data, []byte(remote.CodeRoot)) })
	return d, err
}

const pillarPart = "its pillar"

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
