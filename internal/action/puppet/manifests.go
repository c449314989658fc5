package puppet

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	serverVariable = `(servername|serverip6?)\b`
	queryFunction  = `(puppetdb_query|query_(?:nodes|facts|resources))`
	reader         = `(?:file|binary_file|find_file|template|find_template|epp|loadyaml|loadjson)`

	nowUndefined = "%s described the master, and is now undefined; set the value in Hiera"
	nowOnHosts   = "%s was read on the master, and is now read on each host; move the file into a module, or its text into Hiera"
)

var (
	readerHints = []string{"file(", "template(", "epp(", "loadyaml", "loadjson", "call", ".file", "_file", "_template", ".template", ".epp"}
	// needsMaster lists what works only under a master. Each message names its pattern's word.
	needsMaster = []struct {
		pattern
		message string
		except  []string
	}{
		{
			pattern: newPattern(`\b`+queryFunction+`[ \t]*[("'$]|\.`+queryFunction+`\b`, "puppetdb_query", "query_"),
			message: "%s needs PuppetDB, and a host that evaluates it fails; export the data and collect it (puppet.exports), " +
				`or pass it from the inventory in the play, as in facts: {backends: "{{ groups.web }}"}`,
		},
		{
			pattern: newPattern(`(?:^|['"])puppet://[\w.:-]*/([\w-]+)/`, "puppet://"),
			message: "the file server mount %s needs a master; move its files into a module, or send them with a files play",
			except:  []string{"modules", "plugins", "pluginfacts", "locales", "scripts", "tasks"},
		},
		{
			pattern: newPattern(`(?:^|['"])(puppet://[^/'"\s]+)/`, "puppet://"),
			message: "%s is a master, from which hosts go on fetching this file until it is off; leave the server out, as in puppet:///modules/NAME/FILE",
		},
		{
			pattern: newPattern(`(?:[${'"]::|server_facts(?:[\]\[.('"]|dig|get|fetch)+)`+serverVariable, "servername", "serverip"),
			message: nowUndefined,
		},
		{
			pattern: newPattern(`[${'"](?:::)?(settings::\w+)`, "settings::"),
			message: "%s was a setting of the master, and is now one of each host, where it may change with every run; set the value in Hiera",
			except:  []string{"settings::storeconfigs", "settings::strict", "settings::strict_variables"},
		},
		{
			pattern: newPattern(anyCallOf(`(generate)`), "generate"),
			message: "%s ran its command on the master, and now runs it on each host; if hosts lack it, run it in a localhost play and pass the result as a fact",
		},
		{
			pattern: newPattern(anyCallOf(`((?:extlib::)?cache_data|(?:simplib::)?passgen|trocla)`), "cache_data", "passgen", "trocla"),
			message: "%s kept what it generated on the master, so each host would now make a new value of its own; move the master's values into Hiera",
		},
		{
			pattern: newPattern(callOf(reader, `['"](/[^'"\n]*)`, `['"](/[^'"\n]*)['"]`), readerHints...),
			message: nowOnHosts,
		},
		{
			pattern: newPattern(`(?:^|[^\w:.$])(filebucket)\s*\{`, "filebucket"),
			message: "a %s with a server, or with path => false, keeps backups on the master, and once that is off no file that uses it can change; give it a local path, or set backup => false",
		},
	}
	usesExtension = newPattern(`trusted(?:\[['"]extensions['"]\]\[['"]|\.dig\(['"]extensions['"], *['"]|\.extensions\.)(\w+)`, "trusted")
	readsVariable = newPattern(callOf(reader, `"?\$\{?(\w+)`, `\$(\w+)`), readerHints...)

	// These three find a name of the master's where it may be the code's own variable.
	usesBareName = newPattern(`(?:\$\{?|%\{\s*|@|(?:scope[\[(]|lookupvar\(|getvar\()['"])`+serverVariable, "servername", "serverip")
	assignsName  = newPattern(`\$`+serverVariable+`\s*=[^=~>]`, "servername", "serverip")
	declaresName = newPattern(`[\w\](,|]\s*\$`+serverVariable, "servername", "serverip")
	// parameters matches those of a class, a defined type, a function, a lambda or a template.
	parameters = newPattern(`(?s)(\b(?:class|define|function)\s+[\w:]+\s*\(.*?\)\s*(?:\{|inherits|>>))|(\|[^|{}]*\|)`, "servername", "serverip")
)

// lintManifests warns of each use of something that only a master or a certificate
// provided, and adds the environment's collectors to found. What only a compilation
// shows is left to bridge_master.rb.
func (s *survey) lintManifests(e *environment, nodes []*node, found collectors) {
	all := append(e.codeSnippets(), e.dataSnippets(nodes)...)
	for _, code := range all {
		found.add(code)
		for _, use := range needsMaster {
			for pos, word := range use.find(code) {
				if !slices.Contains(use.except, word) {
					s.gen.Warn(pos.String() + ": " + fmt.Sprintf(use.message, word))
				}
			}
		}
		for pos, name := range usesExtension.find(code) {
			if filepath.Base(pos.File) != "hiera.yaml" { // lintEnvironment names its levels
				s.warnExtension(pos, name, nodes)
			}
		}
		s.warnPathsInVariables(code)
	}
	s.warnBareNames(all, nodes)
}

// warnPathsInVariables warns of reading a file whose absolute path the same code gave to a variable.
func (s *survey) warnPathsInVariables(code snippet) {
	for pos, name := range readsVariable.find(code) {
		m := regexp.MustCompile(`\$` + name + `\s*=\s*['"](/[^'"\n]*)`).FindStringSubmatch(code.text)
		if m != nil {
			s.gen.Warn(pos.String() + ": " + fmt.Sprintf(nowOnHosts, m[1]))
		}
	}
}

// warnBareNames warns of $servername and the like, unless the site gives the name a value of
// its own. A manifest sees its own variables and the main manifest's. Templates, data
// and a class that inherits may see those of any manifest of their module.
func (s *survey) warnBareNames(all []snippet, nodes []*node) {
	type variable struct{ owner, name string }
	own := map[variable]bool{}
	for _, code := range all {
		for _, name := range assignsName.find(code) {
			own[variable{code.File, name}], own[variable{code.module, name}] = true, true
		}
		for _, list := range parameters.find(code) {
			for _, name := range declaresName.find(snippet{text: list}) {
				own[variable{code.File, name}], own[variable{code.module, name}] = true, true
			}
		}
	}
	for _, code := range all {
		for pos, name := range usesBareName.find(code) {
			seesModule := !code.isManifest || strings.Contains(code.text, "inherits")
			declared := own[variable{code.File, name}] || own[variable{"code", name}] || seesModule && own[variable{code.module, name}]
			if !declared && !allKnow(nodes, name) {
				s.gen.Warn(pos.String() + ": " + fmt.Sprintf(nowUndefined, name))
			}
		}
	}
}

// allKnow reports whether the ENC or the play gives a variable to each of some nodes.
func allKnow(nodes []*node, name string) bool {
	return len(nodes) > 0 && !slices.ContainsFunc(nodes, func(n *node) bool {
		_, known := n.variable(name)
		return !known
	})
}
