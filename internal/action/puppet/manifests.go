package puppet

import (
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/config"
	"bridge/internal/plain"
	"bridge/internal/site"
	"bridge/internal/textfile"
)

var (
	usesExtension = regexp.MustCompile(`^[^#]*trusted(?:\[['"]extensions['"]\]\[['"]|\.dig\(['"]extensions['"], *['"]|\.extensions\.)(\w+)`)
	collector     = regexp.MustCompile(`([A-Z]\w*(?:::[A-Z]\w*)*)\s*<<\|`)
	// needsMaster lists what works in a manifest only under a master. Each pattern
	// captures the word that its message names.
	needsMaster = []struct {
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
			regexp.MustCompile(`^[^#]*['"](puppet://[^/'"\s]+)/`),
			"%s is a master, from which hosts go on fetching this file until it is off; leave the server out, as in puppet:///modules/NAME/FILE",
		},
		{
			regexp.MustCompile(`^[^#]*\$\{?(?:::|server_facts\[['"])(servername|serverip6?)\b`),
			"%s described the master, and is now undefined; set the value in Hiera",
		},
		{
			regexp.MustCompile(`^[^#]*?(?:^|[^\w:.$])(generate)\(`),
			"%s ran its command on the master, and now runs it on each host; if hosts lack it, run it in a localhost play and pass the result as a fact",
		},
		{
			regexp.MustCompile(`^[^#]*?(?:^|[^\w:.$])((?:extlib::)?cache_data|(?:simplib::)?passgen|trocla)\(`),
			"%s kept what it generated on the master, so each host would now make a new value of its own; move the master's values into Hiera",
		},
		{
			regexp.MustCompile(`^[^#]*?(?:^|[^\w:.$])(?:file|binary_file|find_file|template|epp|loadyaml|loadjson)\(\s*['"](/[^'"]*)`),
			"%s was read on the master, and is now read on each host; move the file into a module, or its text into Hiera",
		},
		{
			regexp.MustCompile(`^[^#]*?(?:^|[^\w:.$])(filebucket)\s*\{`),
			"a %s with a server, or with path => false, keeps backups on the master, and once that is off no file that uses it can change; give it a local path, or set backup => false",
		},
	}
	// keywords are tried first, since most lines have none and the patterns are slow.
	keywords      = []string{"trusted", "query", "puppet:", "server", "generate", "filebucket", "cache_data", "passgen", "trocla", "'/", `"/`}
	builtInMounts = []string{"modules", "plugins", "pluginfacts", "locales", "scripts", "tasks"}
	// testFolder matches a path through a folder that holds a module's tests.
	testFolder = regexp.MustCompile(`/(spec|examples|tests)/`)
)

// collectors holds where the code collects each type, by the type in lower case.
type collectors map[string][]string

// lintManifests warns of each use of something that only a master or a certificate
// provided, and adds the environment's collectors to found.
func (s *survey) lintManifests(e *environment, nodes []*node, found collectors) {
	for _, source := range e.Sources() {
		walkFiles(e.tree, source.As, 0, func(name string) {
			module, _, _ := strings.Cut(name, "manifests/")
			isCode := strings.HasSuffix(name, ".pp") || strings.HasSuffix(name, ".epp")
			if !isCode || testFolder.MatchString(module) {
				return
			}
			text, _ := fs.ReadFile(e.tree, name)
			for pos, line := range textfile.Lines(e.onBastion(name), text) {
				found.add(pos, line)
				if slices.ContainsFunc(keywords, func(word string) bool { return strings.Contains(line, word) }) {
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
	for _, use := range needsMaster {
		m := use.FindStringSubmatch(line)
		if m != nil && !slices.Contains(builtInMounts, m[1]) {
			s.gen.Warn(pos.String() + ": " + fmt.Sprintf(use.message, m[1]))
		}
	}
}

// add notes the collectors in a line of a manifest.
func (c collectors) add(pos textfile.Pos, line string) {
	code, _, _ := strings.Cut(line, "#")
	if !strings.Contains(code, "<<|") {
		return
	}
	for _, m := range collector.FindAllStringSubmatch(code, -1) {
		name := strings.ToLower(m[1])
		if !slices.Contains(c[name], pos.String()) {
			c[name] = append(c[name], pos.String())
		}
	}
}

// describe returns a line for each type, and warns of the types that puppet.exports
// does not mention. It leaves out the lines that an earlier play has returned.
func (c collectors) describe(g *site.Generation) []string {
	returned, _ := site.Part(g, "puppet collectors", func() (map[string]bool, error) { return map[string]bool{}, nil })
	_, allIgnored := g.Puppet.Exports[config.AnyType]
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(c)) {
		grant, listed := g.Puppet.Exports[name]
		state := fmt.Sprintf("from %s to %s", grant.From, grant.To)
		if grant.Ignore || allIgnored {
			state = "ignored"
		} else if !listed {
			state = "not granted"
			g.Warn(fmt.Sprintf("%s collects exported %s resources, and a host that evaluates it fails; add %[2]s: {from: all, to: all} under puppet.exports, or %[2]s: ignore",
				c[name][0], typeName(name)))
		}
		line := fmt.Sprintf("collects %s (%s): %s", typeName(name), state, plain.Some(c[name]))
		if !returned[line] {
			returned[line] = true
			lines = append(lines, line)
		}
	}
	return lines
}
