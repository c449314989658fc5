package puppet

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/record/inputs"
	"bridge/internal/remote"
)

// IsTracked implements action.Tracked.
func (*Action) IsTracked() bool { return true }

// declare describes the job that a node gets in a real run without flags, so that a dry run
// or a diff makes no difference to its inputs. work is set if the bastion compiles.
func (a *Action) declare(n *node, work *inputs.Work) (inputs.Declaration, error) {
	usual, usualNode := *a, *n
	usual.Noop, usual.Diff, usual.engine = a.Play.Noop, false, Engine{}
	o, err := usual.optionsOf(n.host)
	usualNode.noop, usualNode.diff, usualNode.debug = o.noop, false, false
	job := usual.job(&usualNode)

	given := inputs.Given{}
	given.Add(partOfFile("rules"), []byte(job.Command), fmt.Append(nil, n.env.moduleFolders, n.manifest))
	given.AddFiles(job.Files, partOfFile)
	compiled := given
	if m := a.master; m != nil {
		compiled = inputs.Given{}
		compiled.Add(partOfFile("hiera"), n.globalHiera())
		compiled.Add("the bastion's Puppet", fmt.Append(nil, m.Version, m.user.Name))
		for _, file := range slices.Sorted(maps.Keys(m.files)) {
			compiled.Add(file, m.files[file])
		}
		if n.enc != nil {
			compiled.Add(partOfFile("enc"), n.enc.text)
		}
		work.Given = compiled
	}
	compiled.AddFiles(n.secretFiles(), func(string) string { return "its secrets" })
	return inputs.Declaration{
		Given: given, Code: n.env.snapshot, Sources: n.env.Sources(), Keys: n.env.hieraKeys, Moved: a.gen.Moved,
		PathWords: []string{remote.CodeRoot},
		Stamp:     a.exchange.stamper(n.host), StampOf: action.StampOf, Work: work,
	}, err
}

// partOfFile says what a file of the job stands for.
func partOfFile(name string) string {
	switch first, _, _ := strings.Cut(name, "/"); strings.TrimSuffix(first, path.Ext(first)) {
	case "version":
		return "" // it only labels the catalog, and differs with every commit
	case "rules":
		return "its play or its settings"
	case "facts":
		return "its groups or its facts"
	case "node":
		return "its trusted data"
	case "enc":
		return "the ENC's answer"
	case "hiera":
		return "the list of its secret files"
	case "environments":
		return "its environment"
	}
	return "bridge itself"
}
