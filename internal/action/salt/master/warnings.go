package master

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/site/config"
	"bridge/internal/yaml11"
)

const saltAPI = "salt-api ends with the master, so have its callers run bridge trigger or bridge call over SSH"

// unsupported are the master's settings that change a result and that bridge does
// not honour, each with what to do about it.
var unsupported = map[string]string{
	"reactor":                   "list what each event runs under reactor in bridge.yaml, and fire it with bridge trigger",
	"rest_cherrypy":             saltAPI,
	"rest_tornado":              saltAPI,
	"rest_wsgi":                 saltAPI,
	"external_auth":             "give people and programs a login to the bastion, with sudo for the commands that they may run",
	"publisher_acl":             "give those users sudo for the commands that they may run",
	"engines":                   "run them as services of their own",
	"schedule":                  "make each job a playbook, or give it a timer of its own",
	"file_recv":                 "cp.push has nowhere to send files, so use bridge fetch",
	"ext_job_cache":             "read results with bridge report, or set notify",
	"event_return":              "read results with bridge report, or set notify",
	"syndic_master":             "put every host in the inventory",
	"order_masters":             "put every host in the inventory",
	"test":                      "use --noop, or set test in the pillar of each host that must not change",
	"range_server":              "replace R@ targets with nodegroups",
	"enforce_mine_cache":        "remove it, since the mine is always kept",
	"extmod_whitelist":          "pillar can call every module of the state tree, so remove those that it must not",
	"extmod_blacklist":          "pillar can call every module of the state tree, so remove those that it must not",
	"fileserver_ignoresymlinks": "hosts see what links lead to, so remove those that they must not",
	"roster_defaults":           "give each host those keys in the roster, or set them under ssh in bridge.yaml",
	"ssh_user":                  "set ssh.user in bridge.yaml",
	"ssh_port":                  "set ansible_port for the group all",
	"ssh_priv":                  "set ssh.identity_file in bridge.yaml",
	"ssh_minion_opts":           "set those in each host's minion config",
}

// at starts a message about a setting with its file and line.
func (m Config) at(key, format string, args ...any) string {
	return cmp.Or(m.Places[key], m.File) + ": " + fmt.Sprintf(format, args...)
}

// UnsupportedKeys names the settings that work only under a running master. Only
// bridge check prints these.
func (m Config) UnsupportedKeys() []string {
	var warnings []string
	name := func(key, remedy string) {
		warnings = append(warnings, m.at(key, "bridge does not honour the master's %s; %s", key, remedy))
	}
	for _, key := range slices.Sorted(maps.Keys(unsupported)) {
		if m.On(key) {
			name(key, unsupported[key])
		}
	}
	if m.Get("fileserver_followsymlinks") == false {
		name("fileserver_followsymlinks", unsupported["fileserver_ignoresymlinks"])
	}
	if m.Get("minion_data_cache") == false {
		name("minion_data_cache", "the mine is always kept, so remove mine_functions that must not publish")
	}
	if m.On("master_job_cache") && m.Get("master_job_cache") != "local_cache" {
		name("master_job_cache", unsupported["ext_job_cache"])
	}
	for _, key := range []string{"file_ignore_regex", "file_ignore_glob"} {
		if m.On(key) {
			warnings = append(warnings, m.at(key, "states do not see the files that %s matches, but hosts still receive them; move any secret ones out of salt.file_roots", key))
		}
	}
	return warnings
}

// UnusedPeerRules names the master's rules for peer calls, unless bridge.yaml turns those on.
func (m Config) UnusedPeerRules(s *config.Salt) (warnings []string) {
	for _, key := range []string{"peer", "peer_run"} {
		if m.On(key) && !s.Peer {
			warnings = append(warnings, m.at(key, "bridge does not honour the master's %s by default; if hosts still need it, set salt.peer to true", key))
		}
	}
	return warnings
}

// OtherFolders names each environment for which bridge.yaml lists other folders than the
// master does, or the same ones in another order. It counts only folders that exist.
// A site may have moved its trees on purpose, so only bridge check prints these.
func (m Config) OtherFolders(s *config.Salt) []string {
	var warnings []string
	for key, ours := range rootsByKey(s) {
		for env, listed := range m.Settings.Child(key).All {
			theirs := config.Roots{{Name: env, Dirs: strings.Split(pydata.Text(listed), "\n")}}.Expanded().Of(env)
			theirs = slices.DeleteFunc(theirs, func(dir string) bool { return !exists(dir) })
			used := ours.Expanded().Of(env)
			shared := slices.DeleteFunc(slices.Clone(used), func(dir string) bool {
				return !slices.ContainsFunc(theirs, func(other string) bool { return sameFolder(dir, other) })
			})
			// MissingSources has named an environment with fewer folders already.
			if len(used) >= len(theirs) && !slices.EqualFunc(shared, theirs, sameFolder) {
				warnings = append(warnings, m.at(key, "the master's %s gives %s the folders %s, and salt.%[1]s in bridge.yaml gives it %[4]s, which are the ones that count; make the two the same", key, env, theirs, used))
			}
		}
	}
	slices.Sort(warnings)
	return warnings
}

func rootsByKey(s *config.Salt) map[string]config.Roots {
	return map[string]config.Roots{"file_roots": s.FileRoots, "pillar_roots": s.PillarRoots}
}

func sameFolder(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// MissingSources names the sources of states and pillar that the master had
// and bridge.yaml does not. Every run prints these.
func (m Config) MissingSources(s *config.Salt) []string {
	var warnings []string
	warn := func(key, format string, args ...any) { warnings = append(warnings, m.at(key, format, args...)) }
	for key, ours := range rootsByKey(s) {
		for env, dirs := range m.Settings.Child(key).All {
			// The folders may have moved with the master, so only their number is compared.
			listed, _ := dirs.([]any)
			if len(ours.Expanded().Of(env)) < len(listed) && (key != "file_roots" || slices.Contains(m.Backends(), "roots")) {
				warn(key, "the master's %s gives %s the folders %s, and salt.%[1]s in bridge.yaml has fewer; list them there, or remove them here", key, env, listed)
			}
		}
	}
	if m.Found && !m.Settings.Has("pillar_roots") && s.PillarRoots == nil && exists(filepath.Join("/srv/pillar", m.StateTop())) {
		warnings = append(warnings, "a master reads /srv/pillar by default, and bridge does not; set salt.pillar_roots, to [] if that is right")
	}
	for _, backend := range m.Backends() {
		if backend != "roots" && backend != "gitfs" {
			warn("fileserver_backend", "bridge does not serve files from %s; check them out with a localhost play, list the folders in salt.file_roots, and remove it here", backend)
		}
	}
	for _, key := range []string{"ext_pillar", "master_tops"} {
		for name := range m.entries(key).All {
			switch {
			case name == "reclass" && s.Reclass == nil:
				warn(key, "the master's %s has reclass, and bridge.yaml does not; copy its options to salt.reclass", key)
			case name != "reclass" && slices.Contains(NotRendered, name):
				warn(key, "bridge does not run the %s %s; check it out with a localhost play, list the folder in salt.pillar_roots, and remove it here", key, name)
			}
		}
	}
	if s.Reclass != nil {
		warnings = append(warnings, m.reclassDifferences(s.Reclass)...)
	}
	slices.Sort(warnings)
	return warnings
}

// reclassDifferences names what a master did with reclass that bridge will not.
func (m Config) reclassDifferences(ours *config.Reclass) (warnings []string) {
	warn := func(key, message string) { warnings = append(warnings, m.at(key, "%s", message)) }
	givesPillar, givesStates := m.entries("ext_pillar").Has("reclass"), m.entries("master_tops").Has("reclass")
	if givesStates && !givesPillar {
		warn("master_tops", "the master takes only applications from reclass, and bridge takes its parameters as pillar too; if that is right, add reclass to ext_pillar")
	}
	if !givesPillar {
		return warnings
	}
	if !givesStates {
		warn("ext_pillar", "the master takes only pillar from reclass, and bridge applies nodes' applications too; if that is right, add reclass to master_tops")
	}
	strategy := pydata.Text(m.Get("pillar_source_merging_strategy"))
	if strategy == "overwrite" || strategy == "aggregate" {
		warn("pillar_source_merging_strategy", "reclass's values are merged into pillar key by key, and not by "+strategy+"; set each key in only one of the two")
	}
	after := false
	for name := range m.entries("ext_pillar").All {
		switch {
		case name == "reclass":
			after = true
		case name == "gpg":
		case after && !m.RunsReclassFirst():
			warn("ext_pillar", fmt.Sprintf("bridge runs the ext_pillar %s before reclass, whose values win; set each key in only one of the two, and list reclass last", name))
		case !after && m.RunsReclassFirst():
			warn("ext_pillar", fmt.Sprintf("bridge runs reclass before the ext_pillar %s, whose values win; set each key in only one of the two, and list reclass first", name))
		}
	}
	if options := m.entries("ext_pillar").Child("reclass"); len(options.Keys()) > 0 {
		var theirs config.Reclass
		text, _ := json.Marshal(options)
		node, err := yaml11.Parse("reclass", text)
		if err == nil {
			err = node.Decode(&theirs)
		}
		a, b := theirs.Options(), ours.Options()
		a.NodesDir, a.ClassesDir = b.NodesDir, b.ClassesDir // they may have moved
		if err != nil {
			warn("ext_pillar", strings.Replace(err.Error(), "reclass:1:", "reclass:", 1))
		} else if !reflect.DeepEqual(a, b) {
			warn("ext_pillar", "the master gives reclass other options than salt.reclass in bridge.yaml does; make the two the same")
		}
	}
	return warnings
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
