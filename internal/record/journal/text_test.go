package journal

import (
	"strings"
	"testing"

	"bridge/internal/secrets/mask"
	"bridge/internal/site"
	"bridge/runner"
)

func TestAFailureThatIsCutShortKeepsItsEnd(t *testing.T) {
	messages := site.NewMessages(func(warning string) { t.Error(warning) })
	messages.Mask.Add("example-password")
	j := &Journal{opts: Options{Mask: mask.NewMemory(messages.Mask, nil)}}
	long := "apt-get returned 100: " + strings.Repeat("Reading\n", 100) + "E: example-password was refused"
	for _, c := range []struct {
		given  runner.Resource
		output string
	}{
		{runner.Resource{Status: runner.Failed, Message: long}, strings.Repeat("Reading\n", 4) + "E: " + mask.Hidden + " was refused"},
		{runner.Resource{Status: runner.Failed, Message: long, Output: "its own"}, "its own"},
		{runner.Resource{Status: runner.Failed, Message: "short,\nand so whole"}, ""},
		{runner.Resource{Status: runner.Changed, Message: long}, ""},
	} {
		if got := j.resource(c.given); got.Output != c.output || got.Message[:10] != c.given.Message[:10] {
			t.Errorf("%s %.20q has the message %.20q and the output %q, want %q", c.given.Status, c.given.Message, got.Message, got.Output, c.output)
		}
	}
}
