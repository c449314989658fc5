package puppet

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"bridge/internal/remote"
	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

var (
	interpolation       = regexp.MustCompile(`%\{\s*([^}]*?)\s*\}`)
	environmentVariable = regexp.MustCompile(`%\{\s*(::)?(server_facts\.)?environment\s*\}`)
	keySegment          = regexp.MustCompile(`"[^"]*"|'[^']*'|[^.]+`)
	globPart            = regexp.MustCompile(`\*\*/|\[!?[^\]]+\]|\\?.`)
)

// wildcard stands in a path for a variable whose value is not known.
const wildcard = "\x00"

// A level is one entry of a Hiera hierarchy.
type level struct {
	textfile.Pos
	name       string
	root       string // the folder of its hiera.yaml in the shipped tree
	datadir    string
	paths      []string
	glob       bool
	list, item string // of mapped_paths: the variable that holds the items, and the name of each
	backend    string // the function that reads it
	eyaml      bool
	key        string // the private key that it names for eyaml
}

func (l *level) readsSecretsFolder() bool { return strings.HasPrefix(l.datadir, remote.SecretsDir) }

// readHierarchy returns the levels of a hiera.yaml. Puppet reports what is wrong with one.
func readHierarchy(file string, text []byte, root string) []level {
	config, err := yaml11.Parse(file, text)
	if err != nil {
		return nil
	}
	switch version := config.Get("version").Text; {
	case version == "4":
		return readVersion4(config, root)
	case version != "5" && root == "": // only the global layer can have version 3
		return readVersion3(config)
	case version != "5":
		return nil
	}
	var levels []level
	defaults, entries := config.Get("defaults"), config.Get("hierarchy").Items
	if config.Get("hierarchy").Kind == yaml11.Null {
		common, _ := yaml11.Parse(file, []byte("{name: Common, path: common.yaml}"))
		entries = append(entries, common)
	}
	for _, entry := range slices.Concat(entries, config.Get("default_hierarchy").Items) {
		l := level{Pos: entry.Pos, name: entry.Get("name").Text, root: root, datadir: cmp.Or(entry.Get("datadir").Text, defaults.Get("datadir").Text, "data")}
		l.backend = cmp.Or(backendOf(entry), backendOf(defaults))
		l.eyaml = l.backend == "eyaml_lookup_key"
		l.key = cmp.Or(entry.Get("options", "pkcs7_private_key").Text, defaults.Get("options", "pkcs7_private_key").Text)
		l.readPaths(entry)
		levels = append(levels, l)
	}
	return levels
}

// readVersion3 returns a level for each backend that has a datadir.
func readVersion3(config *yaml11.Node) (levels []level) {
	var paths []string
	_ = config.Get(":hierarchy").Decode(&paths)
	for _, backend := range config.Pairs {
		datadir, name := backend.Value.Get(":datadir"), strings.TrimPrefix(backend.Key.Text, ":")
		if datadir.Text != "" {
			extension := cmp.Or(backend.Value.Get(":extension").Text, name)
			levels = append(levels, level{Pos: datadir.Pos, datadir: datadir.Text, paths: withExtension(paths, extension), eyaml: strings.HasPrefix(name, "eyaml")})
		}
	}
	return levels
}

func readVersion4(config *yaml11.Node, root string) (levels []level) {
	for _, entry := range config.Get("hierarchy").Items {
		l := level{Pos: entry.Pos, name: entry.Get("name").Text, root: root, datadir: cmp.Or(entry.Get("datadir").Text, config.Get("datadir").Text, "data")}
		l.paths = []string{l.name}
		l.readPaths(entry)
		l.paths = withExtension(l.paths, entry.Get("backend").Text)
		levels = append(levels, l)
	}
	return levels
}

func withExtension(paths []string, extension string) (files []string) {
	for _, name := range paths {
		files = append(files, strings.TrimSuffix(name, "."+extension)+"."+extension)
	}
	return files
}

func backendOf(entry *yaml11.Node) string {
	return cmp.Or(entry.Get("lookup_key").Text, entry.Get("data_hash").Text, entry.Get("data_dig").Text, entry.Get("hiera3_backend").Text)
}

func (l *level) readPaths(entry *yaml11.Node) {
	for _, p := range entry.Pairs {
		switch key := p.Key.Text; key {
		case "path", "paths", "glob", "globs":
			_ = p.Value.Decode(&l.paths)
			l.glob = strings.HasPrefix(key, "glob")
		case "mapped_paths":
			if parts := p.Value.Items; len(parts) == 3 {
				l.list, l.item, l.paths = parts[0].Text, parts[1].Text, []string{parts[2].Text}
			}
		}
	}
}

// variables returns the names of the variables that choose the level's files.
func (l *level) variables() []string {
	var names []string
	l.expand(func(name string) (any, bool) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		return nil, false
	})
	return names
}

// A scope returns the value of a variable, such as facts.os.family, and whether
// the bastion knows it. A variable that is known to be unset is nil and true.
type scope func(name string) (value any, known bool)

func knowsNothing(string) (any, bool) { return nil, false }

// knownSegments caches segments, since every host's turn asks about the same few names.
var knownSegments sync.Map

// segments splits the name of a variable as Hiera does. The result is read-only.
func segments(name string) []string {
	if parts, known := knownSegments.Load(name); known {
		return parts.([]string)
	}
	parts := keySegment.FindAllString(strings.TrimPrefix(name, "::"), -1)
	for i, part := range parts {
		parts[i] = strings.Trim(part, `"' `)
	}
	knownSegments.Store(name, parts)
	return parts
}

// expand returns the level's paths in the shipped tree, with a wildcard for each
// variable that is not known.
func (l *level) expand(variable scope) []string {
	items := []any{nil}
	if l.list != "" {
		value, known := variable(l.list)
		items = listOf(value)
		if !known {
			items = []any{wildcard}
		}
	}
	var expanded []string
	for _, item := range items {
		fill := func(text string) string {
			return interpolation.ReplaceAllStringFunc(text, func(match string) string {
				name := interpolation.FindStringSubmatch(match)[1]
				parts := segments(name)
				if len(parts) == 0 {
					return ""
				}
				if parts[0] == l.item && item == wildcard {
					return wildcard
				}
				value, known := dig(item, parts[1:]), true
				if parts[0] != l.item {
					value, known = variable(name)
				}
				if !known {
					return wildcard
				}
				if value == nil {
					return ""
				}
				return fmt.Sprint(value)
			})
		}
		for _, file := range l.paths {
			expanded = append(expanded, within(within(l.root, fill(l.datadir)), fill(file)))
		}
	}
	return expanded
}

func listOf(value any) []any {
	switch v := value.(type) {
	case nil:
		return nil
	case []any:
		return v
	}
	return []any{value}
}

// dig returns what lies under some keys of a value, or nil.
func dig(value any, keys []string) any {
	for _, key := range keys {
		switch v := value.(type) {
		case map[string]any:
			value = v[key]
		case []any:
			var i int
			_, err := fmt.Sscan(key, &i)
			if err != nil || i < 0 || i >= len(v) {
				return nil
			}
			value = v[i]
		default:
			return nil
		}
	}
	return value
}

// within returns a path that starts at a folder, unless it is absolute.
func within(folder, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(folder, name)
}

// fixedStart returns as much of a path as holds no variable and no glob.
func fixedStart(pattern string) string {
	if i := strings.IndexAny(pattern, wildcard+`%*?[{\`); i >= 0 {
		return pattern[:i]
	}
	return pattern
}

// fixedFolder returns the deepest folder that holds all that a path can match.
func fixedFolder(pattern string) string { return path.Dir(fixedStart(pattern)) }

// matcher returns the expression for one of the level's expanded paths, with
// anything in place of each wildcard.
func (l *level) matcher(pattern, anything string) *regexp.Regexp {
	source := regexp.QuoteMeta(pattern)
	if l.glob {
		source = globSource(pattern)
	}
	matcher, err := regexp.Compile("^" + strings.ReplaceAll(source, wildcard, anything) + "$")
	if err != nil {
		return regexp.MustCompile(`^$`) // a malformed glob matches no file
	}
	return matcher
}

// globSource translates one of Ruby's globs.
func globSource(pattern string) string {
	open := 0
	return globPart.ReplaceAllStringFunc(pattern, func(part string) string {
		switch {
		case part == "**/":
			return `(?:[^/]+/)*`
		case part == "*":
			return `[^/]*`
		case part == "?":
			return `[^/]`
		case part == "{":
			open++
			return "(?:"
		case part == "," && open > 0:
			return "|"
		case part == "}" && open > 0:
			open--
			return ")"
		case part[0] == '[' && len(part) > 1:
			return strings.Replace(part, "[!", "[^", 1)
		}
		return regexp.QuoteMeta(strings.TrimPrefix(part, `\`))
	})
}

// reach looks through some sorted files. It returns those that the level certainly
// reads, and those that it may read, depending on a variable that is not known.
func (l *level) reach(files []string, variable scope) (certain, possible []string) {
	for _, pattern := range l.expand(variable) {
		unsure := strings.Contains(pattern, wildcard)
		if !unsure && !l.glob {
			if _, found := slices.BinarySearch(files, pattern); found {
				certain = append(certain, pattern)
			}
			continue
		}
		start, matcher := fixedStart(pattern), l.matcher(pattern, `[^/]*`)
		first, _ := slices.BinarySearch(files, start)
		for _, file := range files[first:] {
			if !strings.HasPrefix(file, start) {
				break
			}
			hidden := l.glob && strings.Contains(file[max(0, len(start)-1):], "/.") // Ruby's globs skip dot files
			switch {
			case hidden, !matcher.MatchString(file):
			case unsure:
				possible = append(possible, file)
			default:
				certain = append(certain, file)
			}
		}
	}
	return certain, possible
}

// files returns, in order, every file of a tree that the level reads for any host.
func (l *level) files(tree fs.FS) []string {
	var found []string
	for _, pattern := range l.expand(knowsNothing) {
		matcher := l.matcher(pattern, `.*`)
		walkFiles(tree, fixedFolder(pattern), 0, func(file string) {
			if matcher.MatchString(file) {
				found = append(found, file)
			}
		})
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// walkFiles visits the files under a folder. It passes through a few symlinks
// at most, since they may form a loop.
func walkFiles(tree fs.FS, dir string, links int, visit func(file string)) {
	const maxLinks = 3
	entries, _ := fs.ReadDir(tree, dir)
	for _, entry := range entries {
		name, passed := path.Join(dir, entry.Name()), links
		if entry.Type() == fs.ModeSymlink {
			passed++
		}
		info, err := fs.Stat(tree, name)
		switch {
		case err != nil:
		case info.Mode().IsRegular():
			visit(name)
		case info.IsDir() && entry.Name() != ".git" && passed <= maxLinks:
			walkFiles(tree, name, passed, visit)
		}
	}
}
