package deploy

import "bridge/internal/record/inputs"

// isTrial reports whether the run gives its hosts other code than they usually get.
func (r Request) isTrial() bool { return r.Ref != "" || r.Environment != "" }

// markTrial makes the inputs that a trial records differ from those of any other apply. A trial does not store
// what a host shares, so the host must be applied again even if the ref is merged unchanged.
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
