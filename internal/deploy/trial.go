package deploy

import "bridge/internal/record/inputs"

// isTrial reports whether the run gives its hosts other code than they usually get.
func (r Request) isTrial() bool { return r.Ref != "" || r.Environment != "" }

// markTrial makes the records of a trial differ from those of any other apply. What a host
// shares is not stored in a trial, so it must be applied again even if the ref is merged as it is.
func (p *playbookRun) markTrial(play *loadedPlay, records *inputs.Step) {
	if !p.isTrial() || p.Noop || !play.Applies() {
		return
	}
	usual := records.Given
	records.Given = func(id string) inputs.Given {
		given := usual(id)
		given.Add("the kind of run (its last was a trial)", []byte(p.Ref+p.Environment))
		return given
	}
}
