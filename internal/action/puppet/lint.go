package puppet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"bridge/internal/action"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/internal/text/textfile"
)

// Lint implements action.Linter.
func (Engine) Lint(ctx context.Context, play *action.BoundPlay) ([]string, error) {
	g := play.Generation
	if g.Puppet == nil {
		return nil, nil // Check says so
	}
	s, err := newSurvey(ctx, play)
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, text := range slices.Sorted(maps.Keys(s.failed)) {
		enabled := slices.DeleteFunc(s.failed[text], func(id string) bool {
			reason, _ := g.Fleet.Disabled(g.Fleet.Host(id))
			return reason != ""
		})
		if len(enabled) > 0 {
			errs = append(errs, fmt.Errorf("%s: %s", plain.Some(enabled), text))
		}
	}
	users, reported := map[*environment][]*node{}, map[string]bool{}
	for _, n := range s.nodes {
		users[n.env] = append(users[n.env], n)
		s.warnHidden(n)
		s.warnUnused(n.host)
		files, problems := n.encryptedFiles()
		if n.claimed && len(files) > 0 {
			problems = append(problems, n.claimedError(files[0].Name))
		}
		for _, err := range append(problems, refuseEyamlOnHosts(g, n.env)) {
			if err != nil && !reported[err.Error()] {
				reported[err.Error()] = true
				errs = append(errs, err)
			}
		}
	}
	var lines []string
	if m := s.master; m != nil {
		lines = append(lines, fmt.Sprintf("compiles on the bastion, with Puppet %s as %s, since %s", m.Version, m.user.Name, s.place.because))
	}
	found := collectors{}
	for _, name := range slices.Sorted(maps.Keys(s.environments)) {
		e := s.environments[name].environment
		if e == nil || name != "" && users[e] == nil {
			continue
		}
		for kind, places := range e.collectors() {
			found[kind] = unique(append(found[kind], places...))
		}
		shipped, err := snapshotEnvironment(ctx, g, name, s.master) // it refuses symlinks that hosts could not follow
		if err == nil {
			_, err = shipped.privacy()
		}
		errs = append(append(errs, s.lintEnvironment(e, users[e])...), err)
	}
	return notSaid(g, append(lines, found.describe(g, s.place)...)), errors.Join(errs...)
}

// notSaid leaves out the lines that Lint has returned for an earlier play.
func notSaid(g *site.Generation, lines []string) []string {
	said, _ := site.Part(g, "what check said of Puppet", func() (map[string]bool, error) { return map[string]bool{}, nil })
	return slices.DeleteFunc(lines, func(line string) (repeated bool) {
		repeated, said[line] = said[line], true
		return repeated
	})
}

// lintEnvironment finds the modules and data that the hosts of an environment would lack.
func (s *survey) lintEnvironment(e *environment, nodes []*node) (errs []error) {
	warn := s.gen.Warn
	for _, dir := range e.unshipped {
		warn(fmt.Sprintf("%s: the modules in %s are not shipped, so hosts use what they have there; add it to puppet.modules", filepath.Join(e.Dir, "environment.conf"), dir))
	}
	global := readHierarchy(e.HieraConfig, e.hieraConfig, "")
	if m := s.master; m != nil && e.HieraConfig == "" {
		global = readHierarchy(m.HieraConfig, m.files[m.HieraConfig], "")
	}
	if _, err := os.Stat(filepath.Join(e.Dir, "hiera.yaml")); err != nil && len(global) == 0 {
		for _, name := range []string{"data", "hieradata"} {
			dir := filepath.Join(e.Dir, name)
			if isFolder(dir) && dir != s.gen.Secrets.Dir {
				warn(fmt.Sprintf("nothing reads %s, since %s has no hiera.yaml; add one of version 5, or if the master had a global one, set puppet.master_config in bridge.yaml", dir, e.Dir))
			}
		}
	}
	for _, l := range append(global, e.levels(true)...) {
		for _, name := range l.variables() {
			parts := segments(name)
			if len(parts) > 2 && parts[0] == "trusted" && parts[1] == "extensions" {
				s.warnExtension(l.Pos, parts[2], nodes)
			}
		}
		errs = append(errs, s.checkDatadir(e, l))
	}
	if l := firstEyamlLevel(e, true); l != nil && s.master != nil && !s.master.Eyaml {
		errs = append(errs, l.Errorf("this level uses eyaml, which the bastion's Puppet lacks; install hiera-eyaml there"))
	}
	return errs
}

// checkDatadir reports a level of the hierarchy whose data lies outside the code, and which a compile would not find.
func (s *survey) checkDatadir(e *environment, l level) error {
	const moveData = "name it in the control repository's own hiera.yaml, as a folder or a symlink within the repository"
	datadir := fixedFolder(environmentVariable.ReplaceAllLiteralString(l.datadir, filepath.Base(e.Dir)) + "/")
	folder := within(filepath.Dir(l.File), datadir)
	_, inCode := e.inTree(folder)
	switch {
	case l.readsSecretsFolder(), l.root != "" && filepath.IsLocal(datadir), l.datadir == "data" && !isFolder(folder):
	case s.master != nil && !inCode && !isFolder(folder):
		return l.Errorf("the datadir %s is not on the bastion, so a compile that looks there fails; correct it, or copy the data from the master", folder)
	case s.master != nil:
	case !filepath.IsAbs(datadir):
		return l.Errorf("the datadir %s does not reach hosts, so a compile that looks there fails; %s, or set puppet.compile: bastion", datadir, moveData)
	default:
		s.gen.Warn(l.Errorf("the datadir %s is not shipped, so a host fails unless it has its own; %s, or set puppet.compile: bastion", datadir, moveData).Error())
	}
	return nil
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
