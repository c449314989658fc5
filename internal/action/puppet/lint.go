package puppet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"bridge/internal/action"
	"bridge/internal/plain"
	"bridge/internal/secrets"
	"bridge/internal/textfile"
)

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
				reported[err.Error()] = true
				errs = append(errs, err)
			}
		}
	}
	found := collectors{}
	for _, name := range slices.Sorted(maps.Keys(s.environments)) {
		e := s.environments[name].environment
		if e == nil || name != "" && users[e] == nil {
			continue
		}
		s.lintEnvironment(e, users[e])
		s.lintManifests(e, users[e], found)
		_, err := snapshotEnvironment(ctx, g, name) // it refuses symlinks that hosts could not follow
		errs = append(errs, unlessFetched(play, err))
	}
	warnMasterLeftovers(g)
	return found.describe(g), errors.Join(errs...)
}

// unlessFetched returns an error, or only warns of it if an earlier play on the
// bastion may fetch the code that mends it.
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

// builtInBackends read only the files of a level. A level that names none is one of yaml_data.
var builtInBackends = []string{"", "yaml_data", "json_data", "hocon_data", "eyaml_lookup_key"}

// lintEnvironment warns of the modules and data that the hosts of an environment would lack.
func (s *survey) lintEnvironment(e *environment, nodes []*node) {
	warn := s.gen.Warn
	for _, dir := range e.unshipped {
		warn(fmt.Sprintf("%s: the modules in %s are not shipped, so hosts use what they have there; add it to puppet.modules", filepath.Join(e.Dir, "environment.conf"), dir))
	}
	for _, l := range e.hostData {
		warn(l.Errorf("the datadir %s is not shipped, so a host fails unless it has its own; %s", l.datadir, moveData).Error())
	}
	_, err := os.Stat(filepath.Join(e.Dir, "hiera.yaml"))
	if err != nil && e.HieraConfig == "" {
		for _, name := range []string{"data", "hieradata"} {
			dir := filepath.Join(e.Dir, name)
			if isFolder(dir) && dir != s.gen.Secrets.Dir {
				warn(fmt.Sprintf("nothing reads %s, since %s has no hiera.yaml; add one of version 5 with the hierarchy that the master had", dir, e.Dir))
			}
		}
	}
	for _, l := range e.levels(true) {
		for _, name := range l.variables() {
			parts := segments(name)
			if len(parts) > 2 && parts[0] == "trusted" && parts[1] == "extensions" {
				s.warnExtension(l.Pos, parts[2], nodes)
			}
		}
		if l.root == "code" && !slices.Contains(builtInBackends, l.backend) {
			warn(l.Errorf("the backend %s ran on the master, and now runs on each host; give hosts the gems and the access that it needs, or move its data into files", l.backend).Error())
		}
		if l.eyaml && s.gen.Secrets.EyamlKey == "" && slices.ContainsFunc(l.files(e.tree), e.holdsEyaml) {
			warn(l.Errorf("this level has encrypted values, which only a host with hiera-eyaml and the key can read; set secrets.eyaml_key in bridge.yaml").Error())
		}
	}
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
