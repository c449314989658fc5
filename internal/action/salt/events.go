package salt

import (
	"encoding/json"
	"fmt"

	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/pydata"
	"bridge/runner"
)

// maxEvents is how many of a host's events its entry keeps.
const maxEvents = 100

// keepEvents puts a host's events in its result. It warns of those on which the master would have acted.
func (a *Action) keepEvents(notes []host.Note, result *runner.Result) {
	for _, n := range notes {
		if n.Event == nil {
			continue
		} else if len(result.Events) == maxEvents {
			result.Warn(fmt.Sprintf("it sent over %d events, and only those are kept", maxEvents))
			return
		}
		data, _ := pydata.ParseJSON(n.Event.Data)
		if fields, ok := data.(*pydata.Map); ok {
			a.pillars.MaskByKey(fields)
		}
		text, _ := json.Marshal(pydata.InOrder(maskedValue(a.play.Generation.Mask, data)))
		result.Events = append(result.Events, runner.Event{Tag: n.Event.Tag, Data: string(text)})
		if a.pillars.Code.Master.HasReactor(n.Event.Tag) {
			result.Warn(fmt.Sprintf("the master's reactor for the event %.200s does not run; do its work in a later play, or with bridge trigger", n.Event.Tag))
		}
	}
}
