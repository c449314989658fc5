package playbooks

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"bridge/internal/ansible/template"
	"bridge/internal/yaml11"
)

// gitField is the one field of a git task's result that plays can use.
const gitField = "after"

// readPlays reads an entry of a playbook. Each of an Ansible play's git tasks
// becomes a play of its own, in Ansible's order: before or after the roles.
func readPlays(n *yaml11.Node) ([]Play, error) {
	rest := *n
	rest.Pairs = nil
	tasks := map[string][]Play{}
	onBastion := onlyLocalhost.MatchString(n.Get("hosts").Text)
	for _, p := range n.Pairs {
		switch key := p.Key.Text; {
		case key == "connection" && p.Value.Text == "ssh", key == "connection" && p.Value.Text == "local" && onBastion:
		case key == "connection":
			return nil, p.Key.Errorf("bridge reaches localhost without SSH, and every other host with it; remove connection, or use hosts: localhost")
		case onBastion && slices.Contains([]string{"pre_tasks", "tasks", "post_tasks"}, key) && allGit(p.Value):
			for _, task := range p.Value.Items {
				play, err := readGitTask(task, n.Get("hosts").Text)
				if err != nil {
					return nil, err
				}
				tasks[key] = append(tasks[key], play)
			}
		default:
			rest.Pairs = append(rest.Pairs, p)
		}
	}
	var own []Play
	if len(tasks) == 0 || slices.ContainsFunc(rest.Pairs, func(p yaml11.Pair) bool { return !onlyDescribes(p.Key.Text) }) {
		play, err := readPlay(&rest)
		if err != nil {
			return nil, err
		}
		own = []Play{play}
	}
	return slices.Concat(tasks["pre_tasks"], own, tasks["tasks"], tasks["post_tasks"]), nil
}

// onlyDescribes reports whether a key adds no work to a play that has only git tasks.
func onlyDescribes(key string) bool {
	return key == "hosts" || key == "name" || slices.Contains(ignoredKeys, key)
}

func allGit(tasks *yaml11.Node) bool {
	return len(tasks.Items) > 0 && !slices.ContainsFunc(tasks.Items, func(task *yaml11.Node) bool { return task.Get("git").Kind == yaml11.Null })
}

// gitArguments are the options of Ansible's git module that are needed to look up a commit.
type gitArguments struct {
	Repo    string `yaml:"repo"`
	Version string `yaml:"version"`
	Clone   *bool  `yaml:"clone"`
	Update  bool   `yaml:"update"`
	Dest    string `yaml:"dest"`
}

var keyAndValue = regexp.MustCompile(`(\w+)=((?:\{\{.*?\}\}|"[^"]*"|'[^']*'|\S)*)|\S+`)

// DecodeYAML reads a mapping, or Ansible's KEY=VALUE words.
func (g *gitArguments) DecodeYAML(n *yaml11.Node) error {
	if n.Kind == yaml11.Scalar {
		words := &yaml11.Node{Pos: n.Pos, Kind: yaml11.Map}
		for _, m := range keyAndValue.FindAllStringSubmatch(n.Text, -1) {
			words.Pairs = append(words.Pairs, yaml11.Pair{
				Key:   &yaml11.Node{Pos: n.Pos, Kind: yaml11.Scalar, Text: cmp.Or(m[1], m[0])},
				Value: &yaml11.Node{Pos: n.Pos, Kind: yaml11.Scalar, Text: strings.Trim(m[2], `"'`), Typed: true},
			})
		}
		n = words
	}
	type keys gitArguments // a type without this method, so that Decode does not call it again
	return n.Decode((*keys)(g))
}

// readGitTask returns the play that does what git with clone=no does: it asks a
// repository for the commit of a branch or tag.
func readGitTask(n *yaml11.Node, hosts string) (Play, error) {
	var task struct {
		Name     string       `yaml:"name"`
		Git      gitArguments `yaml:"git"`
		Register string       `yaml:"register"`
	}
	n, err := fromJinja(n, false)
	if err == nil {
		err = n.Decode(&task)
	}
	if err != nil {
		return Play{}, err
	}
	switch git := task.Git; {
	case git.Clone == nil || *git.Clone || git.Dest != "":
		return Play{}, n.Errorf("bridge runs a git task only with clone=no and no dest, to ask for a commit; to update a checkout, use a run play")
	case git.Repo == "" || !word.MatchString(task.Register):
		return Play{}, n.Errorf("this git task needs a repo, and a register of letters, digits and _; add them")
	}
	run := &Run{Command: task.Git.command()}
	if err := run.validate(); err != nil {
		return Play{}, n.Errorf("%w", err)
	}
	return Play{
		Name: cmp.Or(task.Name, task.Register), Hosts: hosts, Action: run,
		Register: task.Register + "." + gitField, ReadOnly: true, Source: n.String(), Ansible: &Ansible{},
	}, nil
}

var commitID = regexp.MustCompile(`^[0-9a-f]{40}$`)

// command prints the commit. A branch wins over a tag, and a tag gives the commit that it marks.
func (g gitArguments) command() string {
	if commitID.MatchString(g.Version) {
		return "echo " + g.Version
	}
	return fmt.Sprintf(`repo=%s version=%s
case $version in HEAD) set -- HEAD ;; *) set -- "refs/heads/$version" "refs/tags/$version^{}" "refs/tags/$version" ;; esac
refs=$(GIT_TERMINAL_PROMPT=0 git ls-remote -- "$repo" "$@") || exit
for ref; do printf '%%s\n' "$refs" | awk -v ref="$ref" '$2 == ref { print $1; found = 1 } END { exit !found }' && exit; done
echo "the repository has no branch or tag called $version" >&2
exit 1`, quoteAround(g.Repo), quoteAround(cmp.Or(g.Version, "HEAD")))
}

// quoteAround makes a text one word of a command, and leaves its placeholders as they are.
func quoteAround(text string) string { return template.MapPlain(text, shellescape.Quote) }
