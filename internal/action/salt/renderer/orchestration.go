package renderer

import (
	"context"
	"encoding/json"
	"math"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/worker"
)

// Orchestrate is the part of a Request that names an orchestration file.
type Orchestrate struct {
	SLS  string `json:"sls"`
	Test bool   `json:"test"`
	// PlanOnly runs nothing, and gives the Steps in order as the Reply's Data.
	PlanOnly bool `json:"plan_only"`
}

// A Step is one state of an orchestration file, as Salt has compiled it.
type Step struct {
	Name      string   // unique in the play; in a nested file it starts with the outer step's name
	Within    []string // the names of the steps that run its file, the outermost first
	ID, SLS   string
	Function  string // such as salt.state
	Exists    bool   // the bastion's Salt has the Function
	Refusal   string // why its runner cannot be called
	Nests     bool   // it runs another file
	Arguments *pydata.Map
}

// An EventKind says what Salt is waiting for.
type EventKind string

// Each comment lists the fields that the event has. After a semicolon comes the answer that it takes.
const (
	Planned    EventKind = "plan"        // Steps, before a file's first
	Beginning  EventKind = "begin"       // Step; nil, or a result to take in place of running it
	Publishing EventKind = "job"         // Step and Job; the returns by minion
	Ended      EventKind = "end"         // Step and Result
	PassedOver EventKind = "passed over" // Step and Result, for one that never began
	Asking     EventKind = "question"    // Question; as in Request.Answers
	Nesting    EventKind = "pillar"      // Pillar and Pillarenv; the inner file's whole pillar
)

// An Event is a point at which an orchestration waits for bridge.
type Event struct {
	Kind      EventKind
	Steps     []Step
	Step      Step
	Job       *pydata.Map // tgt, tgt_type, fun, arg, kwarg, batch, subset and failhard
	Result    json.RawMessage
	Question  json.RawMessage
	Pillar    *pydata.Map
	Pillarenv string
}

// A Resume answers the last event, or makes it raise an error, and waits for the
// next reply. The first call starts the file. The last reply has no Event.
type Resume func(answer any, failure error) (*Reply, error)

// Converse runs an orchestration file in a process of its own, which ends with ctx.
func (p *Pool) Converse(ctx context.Context, req Request, talk func(Resume) error) error {
	own := NewPool(p.python, p.showRef)
	defer own.Close()
	req.Setup = p.Setup.message()
	return own.Do(ctx, math.MaxInt64, func(process *worker.Process) (float64, error) {
		started := false
		return 0, talk(func(answer any, failure error) (*Reply, error) {
			var message any = map[string]any{"value": answer}
			if !started {
				message, started = req, true
			} else if failure != nil {
				message = map[string]any{"error": failure.Error()}
			}
			var reply Reply
			if err := process.Ask(message, &reply); err != nil {
				return nil, explain(err)
			}
			reply.rewritePaths(p.Setup.OriginalPaths)
			return &reply, nil
		})
	})
}
