package journal

import (
	"strings"

	"bridge/internal/text/plain"
	"bridge/runner"
)

// Limits on the free text of a record. The log has all of it.
const (
	maxReason  = 2000
	maxMessage = 500
	maxDiff    = 8000

	maxOutputLines = 5
	maxOutputLine  = 200
)

// text masks and then shortens free text.
func (j *Journal) text(s string, limit int) string {
	return plain.Clip(j.opts.Mask.String(s), limit)
}

func (j *Journal) texts(all []string) []string {
	var texts []string
	for _, s := range all {
		texts = append(texts, j.text(s, maxMessage))
	}
	return texts
}

// lastLines masks a command's output, and then keeps its last lines that are not blank.
func (j *Journal) lastLines(output string) string {
	if output == "" {
		return ""
	}
	var kept []string
	for line := range strings.Lines(j.opts.Mask.String(output)) {
		if strings.TrimSpace(line) != "" {
			kept = append(kept, plain.Clip(strings.TrimRight(line, "\r\n"), maxOutputLine))
			kept = kept[max(0, len(kept)-maxOutputLines):]
		}
	}
	return strings.Join(kept, "\n")
}

// resource masks and shortens a resource's texts. A package's message holds all that its installer printed, and
// the cause comes last. So a failure's message that is cut short keeps its last lines as the output.
func (j *Journal) resource(r runner.Resource) runner.Resource {
	if r.Status == runner.Failed && r.Output == "" && len(r.Message) > maxMessage && strings.Contains(r.Message, "\n") {
		r.Output = r.Message
	}
	r.Name, r.Message, r.Target = j.text(r.Name, maxMessage), j.text(r.Message, maxMessage), j.text(r.Target, maxMessage)
	r.Output, r.Diff = j.lastLines(r.Output), j.text(r.Diff, maxDiff)
	return r
}
