package salt

import (
	"encoding/json"
	"fmt"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/text/pyregex"
	"bridge/runner"
)

// maxEvents is how many of a host's events its entry keeps.
const maxEvents = 100

// A sentEvent is a host's call of event.send.
type sentEvent struct {
	Tag  string          `json:"tag"`
	Data json.RawMessage `json:"data"` // in the tagged form of package pydata
}

// keepEvents puts a host's events in its result. It warns of those on which the master would have acted.
func (p *Pillars) keepEvents(notes []note, result *runner.Result) {
	for _, n := range notes {
		if n.Event == nil {
			continue
		} else if len(result.Events) == maxEvents {
			result.Warn(fmt.Sprintf("it sent over %d events, and only those are kept", maxEvents))
			return
		}
		data, _ := pydata.ParseJSON(n.Event.Data)
		if fields, ok := data.(*pydata.Map); ok {
			p.maskByKey(fields)
		}
		text, _ := json.Marshal(pydata.InOrder(maskedValue(p.Mask, data)))
		result.Events = append(result.Events, runner.Event{Tag: n.Event.Tag, Data: string(text)})
		if p.hasReactor(n.Event.Tag) {
			result.Warn(fmt.Sprintf("the master's reactor for the event %.200s does not run; do its work in a later play, or with bridge trigger", n.Event.Tag))
		}
	}
}

func (p *Pillars) hasReactor(tag string) bool {
	reactors, _ := p.Code.Master.Settings.Get("reactor").([]any)
	for _, reactor := range reactors {
		tags, _ := reactor.(*pydata.Map)
		for _, glob := range tags.Keys() {
			if startsWith(tag, pyregex.FromGlob(glob)) {
				return true
			}
		}
	}
	return false
}
