package config

import "reflect"

// CodePaths returns the files and folders that the engines' sections name: code,
// pillar and reclass data. A setting that is not made gives an empty path.
func (c *Config) CodePaths() []string {
	paths := pathsIn(reflect.ValueOf(c.Puppet), false)
	paths = append(paths, pathsIn(reflect.ValueOf(c.Salt), false)...)
	if c.Salt != nil && c.Salt.Reclass != nil {
		paths = append(paths, c.Salt.Reclass.Private()...)
	}
	return paths
}

// pathsIn returns every field under v that is tagged as a path.
func pathsIn(v reflect.Value, isPath bool) (paths []string) {
	switch v.Kind() {
	case reflect.String:
		if isPath {
			return []string{v.String()}
		}
	case reflect.Pointer:
		return pathsIn(v.Elem(), isPath)
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			paths = append(paths, pathsIn(item, isPath)...)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			_, tagged := field.Tag.Lookup("path")
			paths = append(paths, pathsIn(value, tagged)...)
		}
	}
	return paths
}
