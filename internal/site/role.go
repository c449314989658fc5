package site

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/ansible/ansiblecfg"
	"bridge/internal/text/yaml11"
	"bridge/inventory"
)

// A role is the variables of the folder in which Ansible would find the puppet role.
type role struct{ defaults, vars []inventory.Setting }

// settings returns those that would reach a host, but for its play's own.
func (r role) settings(h *inventory.Host) []inventory.Setting {
	idle := func(s inventory.Setting) bool {
		// The published role has a layout of its own, and each of its switches off.
		return h.Vars[s.Name] != nil || slices.Contains(layoutVariables, s.Name) || switches[s.Name] != nil && spelling(s.Value) == "false"
	}
	return append(slices.DeleteFunc(slices.Clone(r.defaults), idle), r.vars...)
}

// readRole reads the play's role, if it has one, and refuses work that bridge would leave undone.
func (u *unread) readRole() (role, error) {
	if !u.play.isRole() {
		return role{}, nil
	}
	return Part(u.Generation, "role for "+u.play.Dir, func() (r role, err error) {
		dir := u.findRole()
		if dir == "" {
			return r, nil
		}
		if err := checkRoleWork(dir); err != nil {
			return r, err
		}
		if r.defaults, err = u.readSettings(mainFiles(dir, "defaults")); err != nil {
			return r, err
		}
		r.vars, err = u.readSettings(mainFiles(dir, "vars"))
		return r, err
	})
}

// findRole returns the first folder in Ansible's order that holds the role, or "".
func (u *unread) findRole() string {
	dirs := []string{filepath.Join(u.play.Dir, "roles")}
	for _, config := range ansiblecfg.Find(u.Dir(), u.play.Dir) {
		path := cmp.Or(config.Default("roles_path"), "~/.ansible/roles:/usr/share/ansible/roles:/etc/ansible/roles")
		for _, dir := range filepath.SplitList(path) {
			dirs = append(dirs, config.Path(dir))
		}
	}
	for _, dir := range append(dirs, u.play.Dir) {
		dir = filepath.Join(dir, "puppet")
		if slices.ContainsFunc([]string{"tasks", "defaults", "vars", "meta"}, func(part string) bool { return len(mainFiles(dir, part)) > 0 }) {
			return dir
		}
	}
	return ""
}

// mainFiles returns the files that Ansible reads first in one part of a role.
func mainFiles(dir, part string) (files []string) {
	for _, name := range []string{"main.yml", "main.yaml", "main.json", "main"} {
		path := filepath.Join(dir, part, name)
		info, err := os.Stat(path)
		if err != nil {
			continue
		} else if !info.IsDir() {
			return []string{path}
		}
		files = append(files, yamlFiles(path)...) // a folder stands for its files
	}
	return files
}

// yamlFiles returns the files under a folder that Ansible would read as YAML.
func yamlFiles(dir string) (files []string) {
	// The slash makes WalkDir follow a link to a folder.
	_ = filepath.WalkDir(dir+"/", func(file string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && slices.Contains([]string{".yml", ".yaml", ".json"}, filepath.Ext(file)) {
			files = append(files, file)
		}
		return nil
	})
	return files
}

func (u *unread) readSettings(files []string) (settings []inventory.Setting, _ error) {
	for _, file := range files {
		root, err := yaml11.Read(file)
		if err != nil {
			return nil, err
		}
		if root.Kind == yaml11.Scalar { // as is a file from ansible-vault
			u.Warn(fmt.Sprintf("the variables in %s would have no effect: %s", file, inRole))
		}
		for _, p := range root.Pairs {
			settings = append(settings, inventory.Setting{File: file, Name: p.Key.Text, Value: p.Value.Value()})
		}
	}
	return settings, nil
}
