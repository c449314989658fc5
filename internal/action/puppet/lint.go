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
	"bridge/internal/plain"
	"bridge/internal/secrets"
	"bridge/internal/textfile"
)

// A survey is a play's hosts as the bastion knows them, without asking any. A
// host that is left to choose its environment is taken to be in production.
type survey struct {
	*Action
	nodes  []*node
	failed map[string][]string // by the text of an error, the IDs of the hosts that have it
}

// newSurvey reads the code as it is on the disk.
func newSurvey(ctx context.Context, play *action.Play) (*survey, error) {
	a, err := Engine{}.newActionFrom(ctx, play, liveEnvironment)
	if err != nil {
		return nil, err
	}
	s := &survey{Action: a, failed: map[string][]string{}}
	a.askAhead(play.Matched)
	for _, h := range play.Matched {
		n, err := a.describe(h)
		if err == nil {
			err = a.enter(n)
		}
		if err != nil {
			text := strings.ReplaceAll(err.Error(), " "+strings.ToLower(h.Name), " HOST")
			s.failed[text] = append(s.failed[text], h.ID)
			continue
		}
		n.secrets, _ = a.store.For(n.secretOwner()) // the store reports its own problems
		n.pinned, _ = n.pins.Get(h)
		n.eyaml = n.env.data().allow(n.variable)
		s.nodes = append(s.nodes, n)
	}
	return s, nil
}

// Lint implements action.Linter.
func (Engine) Lint(ctx context.Context, play *action.Play) ([]string, error) {
	g := play.Generation
	if g.Puppet == nil {
		return nil, nil // Check says so
	}
	s, err := newSurvey(ctx, play)
	if err != nil {
		return nil, unlessFetched(play, err)
	}
	var errs []error
	for _, text := range slices.Sorted(maps.Keys(s.failed)) {
		enabled := slices.DeleteFunc(s.failed[text], func(id string) bool {
			reason, _ := g.Fleet.Disabled(g.Fleet.Host(id))
			return reason != ""
		})
		if len(enabled) > 0 {
			errs = append(errs, unlessFetched(play, fmt.Errorf("%s: %s", plain.Some(enabled), text)))
		}
	}
	users, reported := map[*environment][]*node{}, map[string]bool{}
	for _, n := range s.nodes {
		users[n.env] = append(users[n.env], n)
		s.warnHidden(n)
		s.warnUnused(n.host)
		for _, err := range append(n.eyaml.withheld, n.refuseClaim()) {
			if err != nil && !reported[err.Error()] {
				reported[err.Error()], errs = true, append(errs, err)
			}
		}
	}
	dirs := slices.Clone(g.Puppet.Modules)
	for _, name := range slices.Sorted(maps.Keys(s.environments)) {
		e := s.environments[name].environment
		if e == nil || name != "" && users[e] == nil {
			continue
		}
		dirs = append(dirs, e.Dir)
		s.lintEnvironment(e, users[e])
		_, err := snapshotEnvironment(ctx, g, name) // it refuses symlinks that hosts could not follow
		errs = append(errs, unlessFetched(play, err))
	}
	return lintCollectors(g, dirs), errors.Join(errs...)
}

// unlessFetched makes an error a warning if an earlier play on the bastion may
// bring the code that mends it.
func unlessFetched(play *action.Play, err error) error {
	for _, earlier := range play.Generation.ConfiguredPlays() {
		if err == nil || earlier.Source == play.Source {
			break
		}
		if earlier.IsLocalCommand() && !earlier.ReadOnly {
			play.Generation.Warn(fmt.Sprintf("%s: unless %s mends it: %v", play.Source, earlier.Source, err))
			return nil
		}
	}
	return err
}

func (s *survey) lintEnvironment(e *environment, nodes []*node) {
	warn := s.gen.Warn
	for _, dir := range e.unshipped {
		warn(fmt.Sprintf("%s: the modules in %s are not shipped, so hosts use what they have there; add it to puppet.modules", filepath.Join(e.Dir, "environment.conf"), dir))
	}
	for _, l := range e.hostData {
		warn(l.Errorf("the datadir %s is not shipped, so a host fails unless it has its own; %s", l.datadir, moveData).Error())
	}
	if _, err := os.Stat(filepath.Join(e.Dir, "hiera.yaml")); err != nil && e.HieraConfig == "" {
		for _, name := range []string{"data", "hieradata"} {
			if dir := filepath.Join(e.Dir, name); isFolder(dir) && dir != s.gen.Secrets.Dir {
				warn(fmt.Sprintf("nothing reads %s, since %s has no hiera.yaml; add one of version 5 with the hierarchy that the master had", dir, e.Dir))
			}
		}
	}
	for _, l := range e.levels(true) {
		for _, name := range l.variables() {
			if parts := segments(name); len(parts) > 2 && parts[0] == "trusted" && parts[1] == "extensions" {
				s.warnExtension(l.Pos, parts[2], nodes)
			}
		}
		if l.eyaml && s.gen.Secrets.EyamlKey == "" && slices.ContainsFunc(l.files(e.tree), e.holdsEyaml) {
			warn(l.Errorf("this level has encrypted values, which only a host with hiera-eyaml and the key can read; set secrets.eyaml_key in bridge.yaml").Error())
		}
	}
	s.lintManifests(e, nodes)
}

func (e *environment) holdsEyaml(file string) bool {
	text, _ := fs.ReadFile(e.tree, file)
	return secrets.HasEyaml(text)
}

func (s *survey) warnExtension(where textfile.Pos, name string, nodes []*node) {
	var lacking []string
	for _, n := range nodes {
		if _, ok := n.extensions[name]; !ok {
			lacking = append(lacking, n.host.ID)
		}
	}
	if len(lacking) > 0 {
		s.gen.Warn(fmt.Sprintf("%s: the certificate extension %s is used here, and is not set for %s; add puppet_extensions: {%[2]s: VALUE} to the inventory", where, name, plain.Some(lacking)))
	}
}

var (
	usesExtension = regexp.MustCompile(`^[^#]*trusted\[['"]extensions['"]\]\[['"](\w+)['"]\]`)
	// needsServer lists what a manifest can use only under a master. Each pattern
	// has a group for the message.
	needsServer = []struct {
		*regexp.Regexp
		message string
	}{
		{
			regexp.MustCompile(`^[^#]*\b(puppetdb_query|query_(?:nodes|facts|resources))\b\s*[("'$]`),
			"%s needs PuppetDB, and a host that evaluates it fails; export the data and collect it (puppet.exports), " +
				`or pass it from the inventory in the play, as in facts: {backends: "{{ groups.web }}"}`,
		},
		{
			regexp.MustCompile(`^[^#]*['"]puppet://[\w.:-]*/([\w-]+)/`),
			"the file server mount %s needs a master; move its files into a module, or send them with a files play",
		},
		{
			regexp.MustCompile(`^[^#]*\$\{?(?:::|server_facts\[['"])(servername|serverip6?|serverversion)\b`),
			"%s described the master, and is now undefined; set the value in Hiera",
		},
		{
			regexp.MustCompile(`^[^#]*?(?:^|[^\w:.$])(generate)\(`),
			"%s ran its command on the master, and now runs it on each host; if hosts lack it, run it in a localhost play and pass the result as a fact",
		},
	}
	// telltales spare most lines the expressions above.
	telltales     = []string{"trusted", "query", "puppet:", "server", "generate"}
	builtInMounts = []string{"modules", "plugins", "pluginfacts", "locales", "scripts", "tasks"}
	// testManifest matches a path through the folders that hold a module's tests.
	testManifest = regexp.MustCompile(`/(spec|examples|tests)/`)
)

// lintManifests names each use of something that only a master or a certificate gave.
func (s *survey) lintManifests(e *environment, nodes []*node) {
	for _, source := range e.Sources() {
		walkFiles(e.tree, source.As, 0, func(name string) {
			above, _, _ := strings.Cut(name, "manifests/")
			isCode := strings.HasSuffix(name, ".pp") || strings.HasSuffix(name, ".epp")
			if !isCode || testManifest.MatchString(above) {
				return
			}
			text, _ := fs.ReadFile(e.tree, name)
			for pos, line := range textfile.Lines(e.onBastion(name), text) {
				if slices.ContainsFunc(telltales, func(word string) bool { return strings.Contains(line, word) }) {
					s.lintLine(pos, line, nodes)
				}
			}
		})
	}
}

func (s *survey) lintLine(pos textfile.Pos, line string, nodes []*node) {
	if m := usesExtension.FindStringSubmatch(line); m != nil {
		s.warnExtension(pos, m[1], nodes)
	}
	for _, use := range needsServer {
		if m := use.FindStringSubmatch(line); m != nil && !slices.Contains(builtInMounts, m[1]) {
			s.gen.Warn(pos.String() + ": " + fmt.Sprintf(use.message, m[1]))
		}
	}
}
