package puppet

import (
	"fmt"
	"path"
	"strings"

	"bridge/internal/inputs"
	"bridge/internal/remote"
)

// IsTracked implements action.Tracked.
func (*Action) IsTracked() bool { return true }

// declare describes the job that a node gets in a real run without flags, so that
// a dry run or a diff makes no difference to its inputs.
func (a *Action) declare(n *node) (inputs.Declaration, error) {
	usual, usualNode := *a, *n
	usual.Noop, usual.Diff, usual.engine = a.Play.Noop, false, Engine{}
	o, err := usual.optionsOf(n.host)
	usualNode.noop, usualNode.diff, usualNode.debug = o.noop, false, false
	job := usual.job(&usualNode)

	given := inputs.Given{}
	given.Add("its play or its settings", []byte(job.Command), fmt.Append(nil, n.env.moduleFolders, a.exchange.ignored))
	given.AddFiles(job.Files, partOfFile)
	given.AddFiles(job.Secrets, func(name string) string {
		if name == n.eyaml.secret().Name {
			return "" // an encrypted value counts as a key of its file, and so only for those who look it up
		}
		return "its secrets"
	})
	given.Add("the encrypted files that it may read", fmt.Append(nil, len(n.eyaml.files), len(n.eyaml.withheld)))
	return inputs.Declaration{
		Given: given, Code: n.env.snapshot, Sources: n.env.Sources(), Keys: n.env.hieraKeys,
		PathWords: []string{remote.CodeRoot},
		Answer:    a.exchange.answerer(n.host, new([]string)),
	}, err
}

// partOfFile says what a file of the job stands for.
func partOfFile(name string) string {
	switch first, _, _ := strings.Cut(name, "/"); strings.TrimSuffix(first, path.Ext(first)) {
	case "version":
		return "" // it only labels the catalog, and differs with every commit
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
