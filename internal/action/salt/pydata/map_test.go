package pydata

import (
	"encoding/json"
	"testing"

	"bridge/internal/yaml11"
)

func mapOf(t *testing.T, text string) *Map {
	t.Helper()
	root, err := yaml11.Parse("test", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return FromYAML(root).(*Map)
}

func jsonOf(t *testing.T, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestMapKeepsOrderAndTypes(t *testing.T) {
	const want = `{"z":1.0,"\u000080":[],"80":{},"\u0000true":null,"a":[644,"0644",{"\u0000float":"-Inf"},{"\u0000bytes":"/w=="},"é,"]}`
	m := mapOf(t, `{z: 1.0, 80: [], "80": {}, yes: ~, a: [0644, "0644", -.inf, !!binary /w==, "é,"]}`)
	if got := jsonOf(t, m); got != want {
		t.Errorf("from YAML:\n got %s\nwant %s", got, want)
	}
	var again Map
	if err := json.Unmarshal([]byte(want), &again); err != nil || jsonOf(t, &again) != want {
		t.Errorf("read back as %s, %v", jsonOf(t, &again), err)
	}
	if got := jsonOf(t, mapOf(t, "{80: 1.0}").Plain()); got != `{"80":1.0}` {
		t.Errorf("Plain gives %s", got)
	}
}

func TestMerge(t *testing.T) {
	low := mapOf(t, "{b: {x: 1, list: [1]}, a: {x: 1}, c: 1}")
	before := jsonOf(t, low)
	got := jsonOf(t, Merge(low, nil, mapOf(t, "{d: 2, c: {x: 2}, a: ~, b: {list: [2], w: 2}}")))
	if want := `{"b":{"x":1,"list":[2],"w":2},"a":null,"c":{"x":2},"d":2}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if jsonOf(t, low) != before {
		t.Error("merge changed a layer")
	}
}

func TestPropagationLosesNothing(t *testing.T) {
	given := mapOf(t, "{ports: {80: http, 22: ssh}, raw: !!binary /w==, far: .inf, list: [{z: 1.5, a: 2}]}")
	var back Map
	if err := json.Unmarshal([]byte(jsonOf(t, given.Plain())), &back); err != nil {
		t.Fatal(err)
	}
	back.Child("ports").Set("22", "sftp")
	back.Set("new", nil)
	if got, want := jsonOf(t, Additions(&back, given)), `{"ports":{"\u000022":"sftp"},"new":null}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestThePreviewReadsBackAsTheSamePillar(t *testing.T) {
	m := mapOf(t, `{z: 1.0, 80: [], "80": {}, yes: ~, ~: 1.5e+30, 1.5: x, a: [0640, "0640", "089", "22:22", "on", "", "null", "a: b", "two\nlines", -.inf, !!binary /w==, 123456789012345678901]}`)
	text, err := DumpYAML(m)
	if err != nil {
		t.Fatal(err)
	}
	root, err := yaml11.Parse("preview", text)
	if err != nil || jsonOf(t, FromYAML(root)) != jsonOf(t, m) {
		t.Errorf("%v\n%s", err, text)
	}
	if got := jsonOf(t, InOrder(mapOf(t, "{z: [{b: 1.0, a: 2}], 80: x}"))); got != `{"z":[{"b":1.0,"a":2}],"80":"x"}` {
		t.Error(got)
	}
}
