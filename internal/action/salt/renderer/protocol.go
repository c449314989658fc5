package renderer

import (
	"encoding/json"

	"bridge/internal/action/salt/pydata"
)

// A Request asks for a host's pillar. If Template is set, it asks for that file
// of the state tree instead.
type Request struct {
	Setup map[string]any `json:"setup,omitempty"` // the pool adds it to a process's first request

	ID        string         `json:"id"`
	Grains    map[string]any `json:"grains"`
	Saltenv   string         `json:"saltenv"`
	Pillarenv string         `json:"pillarenv"`

	Template string `json:"template"`
	// Orchestrate, if set, asks for an orchestration file in place of a Template.
	Orchestrate *Orchestrate `json:"orchestrate"`
	// Runner, if set, asks for what a runner returns.
	Runner *Runner `json:"runner"`
	// Pillar is the data that the Template reads. Without a Template, it is the
	// data that the master's first ext_pillar starts from, under ext_pillar_first.
	Pillar *pydata.Map `json:"pillar"`
	// Override is Salt's pillar=. Each ext_pillar sees it, and under ext_pillar_first
	// so does the pillar tree.
	Override *pydata.Map `json:"override"`

	// Top, if set, asks which states the state tree's top file gives a host with these Grains and this Pillar.
	Top *Top `json:"top"`

	// Show lists files. The first of them that is rendered is sent back as text.
	Show []string `json:"show"`
	// Answers are those to the Questions of earlier replies.
	Answers map[string]json.RawMessage `json:"answers"`
}

// A Runner is a call of one of the master's runners.
type Runner struct {
	Name string `json:"name"`
	Arg  []any  `json:"arg"`
}

// A Top is what a host would be told about the top file.
type Top struct {
	Settings map[string]any `json:"settings"`
	Tops     any            `json:"tops"` // the states that master_tops gives
}

// A Reply is the result of a Request.
type Reply struct {
	Data  json.RawMessage `json:"data"`
	Tops  *pydata.Map     `json:"tops"`  // the states that master_tops gives, by environment
	Shown *string         `json:"shown"` // the text that Request.Show asked for
	// Matched is the answer to a Top, in the same form as a host reports it.
	Matched string `json:"matched"`

	Event *Event `json:"event"` // set only during Converse

	Error     string   `json:"error"`
	Quoted    string   `json:"quoted"`    // the error in Salt's words, which may hold secrets
	Undefined bool     `json:"undefined"` // the error is a missing variable
	Certain   bool     `json:"certain"`   // no grain's value would mend the error
	Warnings  []string `json:"warnings"`

	Decrypted []string    `json:"decrypted"` // what gpg decrypted, and what sdb gave
	Reads     []GrainRead `json:"reads"`
	Used      []GrainRead `json:"used"` // like Reads, for the grains that the request did have
	TopFiles  []string    `json:"top_files"`
	Questions []string    `json:"questions"` // what runners have asked, and had no answer to
	Cost      float64     `json:"cost"`      // in CPU seconds
}

// A GrainRead is a place where a file asked for a grain that the request did not have.
type GrainRead struct {
	Name  string `json:"name"` // "*" for a loop over all of the grains
	Place string `json:"place"`
}

// rewritePaths applies a function to each text of the reply that can name a file.
func (r *Reply) rewritePaths(rewrite func(string) string) {
	r.Error, r.Quoted = rewrite(r.Error), rewrite(r.Quoted)
	for _, reads := range [][]GrainRead{r.Reads, r.Used} {
		for i := range reads {
			reads[i].Place = rewrite(reads[i].Place)
		}
	}
	for _, texts := range [][]string{r.TopFiles, r.Warnings} {
		for i := range texts {
			texts[i] = rewrite(texts[i])
		}
	}
}
