package salt

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatACallTellsTheHost(t *testing.T) {
	for line, want := range map[string]string{
		"state.apply web,db pillar={a:\t1} saltenv=dev": `[state.apply saltenv="dev" test=false] [web,db] {"a":1} web,db`,
		"state.apply test=True":                         `[state.apply test=true] [] null highstate`,
		"state.sls mods=web test=no":                    `[state.sls test=false] [mods=web] null web`,
		"state.single file.touch name=/a mock=True":     `[state.single test=true] [file.touch name=/a mock=True] null `,
		"cmd.run ls test=True pillar={":                 `[cmd.run] [ls test=True pillar={] null `,
		"state.template /a test=True":                   "would change the host in spite of this test",
		"state.apply test=Ture":                         "test is neither True nor False",
		"state.apply pillar={":                          "pillar= is not valid YAML",
		"state.apply pillar=a":                          "pillar is not a mapping",
		"state.apply pillar_enc=gpg":                    "cannot decrypt pillar_enc",
		"--config-dir=/a":                               "not the name of a Salt function",
		"state.orchestrate deploy":                      "from a play with orchestrate",
	} {
		words := strings.Split(line, " ")
		c, err := NewCall(words[0], words[1:])
		got := fmt.Sprint(err)
		if err == nil {
			a := Action{options: c.Options(), function: c.function}
			got = fmt.Sprintf("%v %v %s %s", a.args(), c.function.Args, jsonOf(t, c.function.Override), a.part())
		}
		if err == nil && got != want || !strings.Contains(got, want) {
			t.Errorf("%s:\ngot  %s\nwant %s", line, got, want)
		}
	}
}
