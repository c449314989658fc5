package puppet

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
)

func TestWhatALevelReaches(t *testing.T) {
	tree := fstest.MapFS{"code/data/loop": {Mode: fs.ModeSymlink, Data: []byte(".")}}
	for _, name := range strings.Fields("common.yaml web.yaml nodes/a.yaml nodes/b.yaml nodes/a/x.yaml nodes/a/.old.yaml nodes/a/deep/y.eyaml g/web.yaml g/db.yaml g/web/front.yaml") {
		tree["code/data/"+name] = &fstest.MapFile{}
	}
	n := &node{options: options{certname: "a", environment: "production", extensions: map[string]any{"1.3.6": "web"}}}
	n.trusted = map[string]any{"bridge": map[string]any{"groups": []any{"all", "db", "web"}}, "role": "web/front", "tier": "db", "none": nil, "clientcert": "a"}
	n.enc = &classification{parameters: map[string]any{"tier": "web"}}
	n.trustedFacts.Names, n.trustedValues = []string{"os.family"}, map[string]any{"os.family": "b"}
	for entry, want := range map[string]string{
		`path: "nodes/%{ ::trusted.certname }.yaml"`:                    "nodes/a.yaml /",
		`paths: ["nodes/%{clientcert}.yaml", "%{}common.yaml", gone]`:   "nodes/a.yaml common.yaml /",
		`path: "g/%{trusted.extensions.'1.3.6'}.yaml"`:                  "g/web.yaml /",
		`path: "g/%{role}.yaml"`:                                        "g/web/front.yaml /",
		`paths: ["g/%{tier}.yaml", "g/%{facts.tier}.yaml"]`:             "g/web.yaml g/db.yaml /",
		`path: "g/%{facts.bridge.groups.1}.yaml"`:                       "g/db.yaml /",
		`mapped_paths: [facts.bridge.groups, group, "g/%{group}.yaml"]`: "g/db.yaml g/web.yaml /",
		`mapped_paths: [none, group, "g/%{group}.yaml"]`:                "/",
		`mapped_paths: [facts.claimed, group, "g/%{group}.yaml"]`:       "/ g/db.yaml g/web.yaml",
		`glob: "nodes/%{trusted.hostname}/**/*.{yaml,eyaml}"`:           "nodes/a/deep/y.eyaml nodes/a/x.yaml /",
		`globs: ["nodes/[!a].yaml", "g/d?.yaml", "g/{"]`:                "nodes/b.yaml g/db.yaml /",
		`datadir: "data/nodes/%{trusted.certname}", path: ./x.yaml`:     "nodes/a/x.yaml /",
		`path: "nodes/%{facts.os.family}.yaml"`:                         "nodes/b.yaml /",
		`path: "nodes/%{facts.os.name}.yaml"`:                           "/ nodes/a.yaml nodes/b.yaml",
		`path: "nodes/%{::fqdn}.yaml"`:                                  "nodes/a.yaml /",
		`path: "g/%{trusted.external.x}.yaml"`:                          "/ g/db.yaml g/web.yaml",
		`path: "%{site}.yaml"`:                                          "/ common.yaml web.yaml",
	} {
		l := readHierarchy("hiera.yaml", []byte("\ufeff---\r\nversion: 5\r\nhierarchy: [{name: n, "+entry+"}]\r\n"), "code")[0]
		certain, possible := l.reach(l.files(tree), n.variable)
		got := strings.ReplaceAll(strings.Join(append(append(certain, "/"), possible...), " "), "code/data/", "")
		if got != want {
			t.Errorf("%s: got %q, want %q", entry, got, want)
		}
	}
}
