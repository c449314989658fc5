package config

import (
	"reflect"

	"bridge/playbooks"
)

// An engine is the section of bridge.yaml that configures Puppet or Salt. Through
// it the rest of bridge finds an engine's files without knowing their layout.
type engine interface {
	fillDefaults()
	// action returns what applies the engine when the site has no playbooks.
	action() playbooks.Action
	// mainCode returns the folders of the engine's own code, without further modules and data.
	mainCode() []string
	// otherPaths returns the files and folders that its settings lead to, and do not spell out.
	otherPaths() []string
	// Private returns the files and folders that must never ship as code.
	Private() []string
}

// engines returns the sections that bridge.yaml has.
func (c *Config) engines() (all []engine) {
	if c.Puppet != nil {
		all = append(all, c.Puppet)
	}
	if c.Salt != nil {
		all = append(all, c.Salt)
	}
	return all
}

// SoleAction returns the action that applies the site's engine, or nil unless it has exactly one.
func (c *Config) SoleAction() playbooks.Action {
	if all := c.engines(); len(all) == 1 {
		return all[0].action()
	}
	return nil
}

// MainCode returns the folders of each engine's own code, without further modules and data.
func (c *Config) MainCode() (code [][]string) {
	for _, e := range c.engines() {
		code = append(code, e.mainCode())
	}
	return code
}

// CodePaths returns the files and folders of the engines' code and data. A
// setting that is not made gives an empty path.
func (c *Config) CodePaths() (paths []string) {
	for _, e := range c.engines() {
		paths = append(append(paths, pathsIn(e)...), e.otherPaths()...)
	}
	return paths
}

// Moved returns a copy in which move has been applied to each path of the engines' code and data.
func (c *Config) Moved(move func(path string) string) *Config {
	moved := *c
	moved.Puppet, moved.Salt = c.Puppet.moved(move), c.Salt.moved(move)
	return &moved
}

// pathsIn returns every setting of a section that is tagged as a path.
func pathsIn(section any) (paths []string) {
	eachPath(reflect.ValueOf(section), false, func(path reflect.Value) { paths = append(paths, path.String()) })
	return paths
}

// eachPath visits every text under v that is in a field with the tag path.
func eachPath(v reflect.Value, isPath bool, visit func(reflect.Value)) {
	switch v.Kind() {
	case reflect.String:
		if isPath {
			visit(v)
		}
	case reflect.Pointer:
		eachPath(v.Elem(), isPath, visit)
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			eachPath(item, isPath, visit)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			_, tagged := field.Tag.Lookup("path")
			eachPath(value, tagged, visit)
		}
	}
}
