package puppet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/config"
	"bridge/internal/facts"
	"bridge/internal/plain"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/runner"
)

// gatherThenApply returns a play's steps: the hosts that its collectors depend
// on report first, if they never have.
func gatherThenApply(play *action.Play, a *Action) action.Steps {
	return func(ctx context.Context, take func(action.Step) []runner.Outcome) error {
		live := slices.DeleteFunc(slices.Clone(play.Targets), func(h *inventory.Host) bool { return len(a.exchange.byType) == 0 || !play.Live(h) })
		if len(live) > 0 {
			play.Gather(ctx, take, facts.Puppet, Engine{}, a.exchange.peers, a.exchange.sources(live))
		}
		step := play.Step(a)
		step.Timeouts = a.timeouts()
		take(step)
		return nil
	}
}

// Report implements action.Reporter. Its action compiles a host's catalog and
// applies none of it.
func (e Engine) Report(ctx context.Context, play *action.Play) (action.Action, error) {
	a, err := e.newAction(ctx, play)
	if err != nil {
		return nil, err
	}
	a.Noop, a.exchange.compileOnly = true, true
	return action.Func(func(ctx context.Context, s remote.Session) (runner.Result, error) {
		result, err := a.Apply(ctx, s)
		if errors.Is(err, errCompiled) {
			return runner.Result{Status: runner.Unchanged, Secrets: result.Secrets}, nil
		}
		return result, err
	}), nil
}

var (
	collector = regexp.MustCompile(`(?m)^[^#\n]*?([A-Z]\w*(?:::[A-Z]\w*)*)\s*<<\|`)
	// unusedFolders hold manifests that no catalog includes.
	unusedFolders = []string{".git", "spec", "examples", "tests"}
)

// lintCollectors returns a line for each type that the manifests under some
// folders collect, and warns of those that puppet.exports does not mention.
func lintCollectors(g *site.Generation, dirs []string) (lines []string) {
	places, first := map[string][]string{}, false
	_, _ = site.Part(g, "puppet collectors", func() (bool, error) { first = true; return true, nil })
	if !first { // they belong to the code, and are listed under its first play
		return nil
	}
	for _, dir := range dirs {
		findCollectors(dir, places, 0)
	}
	for _, name := range slices.Sorted(maps.Keys(places)) {
		grant, listed := g.Puppet.Exports[name]
		_, allIgnored := g.Puppet.Exports[config.AnyType]
		state := fmt.Sprintf("from %s to %s", grant.From, grant.To)
		if grant.Ignore || allIgnored {
			state = "ignored"
		} else if !listed {
			state = "not granted"
			g.Warn(fmt.Sprintf("%s collects exported %s resources, and a host that evaluates it fails; add %[2]s: {from: all, to: all} under puppet.exports, or %[2]s: ignore", places[name][0], typeName(name)))
		}
		lines = append(lines, fmt.Sprintf("collects %s (%s): %s", typeName(name), state, plain.Some(places[name])))
	}
	return lines
}

// findCollectors follows links to folders, such as modules, a few levels deep.
func findCollectors(dir string, places map[string][]string, links int) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		file := filepath.Join(dir, name)
		switch {
		case err != nil:
		case entry.IsDir() && slices.Contains(unusedFolders, entry.Name()) && !strings.Contains(name, "manifests/"):
			return fs.SkipDir
		case strings.HasSuffix(name, ".pp"):
			text, _ := os.ReadFile(file)
			for _, m := range collector.FindAllSubmatchIndex(text, -1) {
				name := strings.ToLower(string(text[m[2]:m[3]]))
				places[name] = append(places[name], fmt.Sprintf("%s:%d", file, 1+strings.Count(string(text[:m[2]]), "\n")))
			}
		case entry.Type() == fs.ModeSymlink && links < 2:
			findCollectors(file, places, links+1)
		}
		return nil
	})
}
