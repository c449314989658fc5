package catalog_test

import (
	"encoding/json"
	"strings"
	"testing"

	"bridge/internal/action/puppet/catalog"
	"bridge/runner"
)

// read makes a catalog of some resources, in which Site::Thing[x] contains File[/a].
func read(t *testing.T, resources string, served ...catalog.Served) *catalog.Whole {
	t.Helper()
	text := `{"edges": [{"source": "Site::Thing[x]", "target": "File[/a]"}], "resources": [` + resources + `]}`
	forHost, _ := json.Marshal(map[string]string{"catalog": text})
	whole, err := catalog.Read(catalog.Source{
		ForHost: forHost, Served: map[string][]catalog.Served{"File[/a]": served},
		Redacted: map[string][]string{"File": {}, "User": {"salt"}, "Concat_file": {}, "Concat_fragment": {}, "Mysql_user": {}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return whole
}

func diff(before, after *catalog.Whole) (lines string) {
	outline := func(w *catalog.Whole) *catalog.Outline {
		hide := strings.NewReplacer("knownOLD", "********", "knownNEW", "********").Replace
		return w.Outline(hide, func(name string) ([]byte, error) { return []byte(name + "\n"), nil })
	}
	var result runner.Result
	outline(after).Since(outline(before), &result)
	for _, r := range result.Resources {
		lines += r.Name + " " + r.Message + "\n" + r.Diff
	}
	return lines + strings.Join(result.Warnings, "\n")
}

func TestWhatCountsAsTheSame(t *testing.T) {
	const file = `{"type": "File", "title": "/a", "line": 1, "tags": ["a", "b"], "parameters": {"mode": "0600", "list": {"x": 1, "y": 2}}}`
	for _, c := range []struct {
		old, new string
		same     bool
	}{
		{`"line": 1`, `"line": 2, "file": "moved.pp"`, true},
		{`"a", "b"`, `"b", "a"`, true},
		{`"mode": "0600", "list": {"x": 1, "y": 2}`, `"list": {"x": 1, "y": 2}, "mode": "0600"`, true},
		{`"x": 1, "y": 2`, `"y": 2, "x": 1`, false},
		{`"x": 1`, `"x": 1.0`, false},
		{`"a", "b"`, `"a"`, false},
		{`"line": 1`, `"sensitive_parameters": ["mode"]`, false},
	} {
		if same := read(t, file).Sum == read(t, strings.Replace(file, c.old, c.new, 1)).Sum; same != c.same {
			t.Errorf("from %s to %s: the same is %t", c.old, c.new, same)
		}
	}
}

func TestWhatADiffShows(t *testing.T) {
	const file = `{"type": "File", "title": "/a", "parameters": `
	for resources, want := range map[string]string{
		file + `{"owner": "%", "mode": "0600"}}`:                                          "File[/a] changed\n-owner: \"OLD\"\n+owner: \"NEW\"\n",
		file + `{"content": "same\n%\n"}}`:                                                "File[/a] changed\n content:\n@@ -1,2 +1,2 @@\n same\n-OLD\n+NEW\n",
		file + `{"content": "known%"}}`:                                                   "File[/a] changed\n content: changed (secret)\n",
		file + `{"content": "%", "show_diff": false}}`:                                    "File[/a] changed\n content: changed (secret)\n",
		file + `{"content": "%"}, "sensitive_parameters": ["content"]}`:                   "File[/a] changed\n content: changed (secret)\n",
		file + `{"content": "BEGIN RSA PRIVATE KEY %"}}`:                                  "File[/a] changed\n content: changed (secret)\n",
		file + `{"list": [{"__ptype":"Sensitive","__pvalue":"%"}]}}`:                      "File[/a] changed\n list: changed (secret)\n",
		file + `{"content": {"__ptype":"Binary","__pvalue":"%"}}}`:                        "File[/a] changed\n content: changed (not text)\n",
		file + `{"value": "%", "show_diff": "md5"}}`:                                      "File[/a] changed\n value: changed (secret)\n",
		file + `{"value": "%", "secret": true}}`:                                          "File[/a] changed\n value: changed (secret)\n",
		file + `{"changes": ["set a %"], "show_diff": false}}`:                            "File[/a] changed\n changes: changed (secret)\n",
		file + `{"list": [` + strings.Repeat(`"same",`, 20) + `"%"]}}`:                    "File[/a] changed\n list:\n@@ -19,5 +19,5 @@\n" + strings.Repeat("   \"same\",\n", 3) + "-  \"OLD\"\n+  \"NEW\"\n ]\n",
		`{"type": "File", "title": "known%"}`:                                             "File[********] added\nFile[********] removed\n",
		`{"type": "User", "title": "u", "parameters": {"salt": "%"}}`:                     "User[u] changed\n salt: changed (secret)\n",
		`{"type": "Mysql_user", "title": "u", "parameters": {"password_hash": "%"}}`:      "Mysql_user[u] changed\n password_hash: changed (secret)\n",
		`{"type": "Class", "title": "A", "parameters": {"port": "%"}}`:                    "",
		`{"type": "Class", "title": "A", "parameters": {"notify": "%"}}`:                  "Class[A] changed\n-notify: \"OLD\"\n+notify: \"NEW\"\n",
		`{"type": "Class", "title": "%"}`:                                                 "its resources would be in another order, or in other classes",
		`{"type": "Site::Thing", "title": "x", "parameters": {"a": "%"}},` + file + `{}}`: "Site::Thing[x] changed\n-a: \"OLD\"\n+a: \"NEW\"\n",

		`{"type": "Site::Thing", "title": "x", "parameters": {"a": "%"}},` + file + `{"content": "", "show_diff": false}}`: "Site::Thing[x] changed\n a: changed (secret)\n",
		`{"type": "Concat_file", "title": "c", "parameters": {"path": "/c", "show_diff": false}},
		 {"type": "Concat_fragment", "title": "f", "parameters": {"target": "/c", "content": "%"}}`: "Concat_fragment[f] changed\n content: changed (secret)\n",
	} {
		got := diff(read(t, strings.ReplaceAll(resources, "%", "OLD")), read(t, strings.ReplaceAll(resources, "%", "NEW")))
		if got != want {
			t.Errorf("%s\ngot  %q\nwant %q", resources, got, want)
		}
	}
}

func TestOnlySmallSourcesOfTheCodeAreShown(t *testing.T) {
	const file = `{"type": "File", "title": "/a"}`
	old := read(t, file, catalog.Served{Name: ".", Type: "file", Digest: "1", InTree: "old"})
	for now, want := range map[catalog.Served]string{
		{Name: ".", Type: "file", Digest: "2", InTree: "new"}:                "\n@@ -1,1 +1,1 @@\n-old\n+new\n",
		{Name: ".", Type: "file", Digest: "2"}:                               " changed (a private file)\n",
		{Name: ".", Type: "file", Digest: "2", InTree: "new", Size: 1 << 20}: " changed (too large to show)\n",
	} {
		if got := diff(old, read(t, file, now)); got != "File[/a] changed\n source's content:"+want {
			t.Errorf("%+v: got %q", now, got)
		}
	}
}

func TestSourcesWhoseNamesAreMaskedAreAllCompared(t *testing.T) {
	folder := func(digest string) *catalog.Whole {
		return read(t, `{"type": "File", "title": "/a"}`, catalog.Served{Name: "knownOLD", Type: "file"}, catalog.Served{Name: "knownNEW", Type: "file", Digest: digest})
	}
	if got := diff(folder("1"), folder("2")); got != "File[/a] changed\n source ********: changed (secret)\n" {
		t.Errorf("got %q", got)
	}
}

func TestASourceOnTheDefaultServerCanBeMissing(t *testing.T) {
	for server, want := range map[string]int{"": 1, "puppet": 1, "other": 0} {
		whole := read(t, `{"type": "File", "title": "/a", "parameters": {"source": "puppet://`+server+`/modules/m/typo"}}`)
		if got := whole.MissingSources(); len(got) != want {
			t.Errorf("%q: got %v", server, got)
		}
	}
}
