package salt

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"bridge/internal/action"
	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/secrets/mask"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// A Call is the engine of bridge call. It runs one function, and keeps each
// host's answer.
type Call struct {
	Engine
	// Batch, unless it is zero, is how many hosts may be at work at once. As with
	// salt --batch, the next starts as soon as one ends, whatever its result.
	Batch playbooks.Batch

	function *host.Function
	mask     *mask.Masker
	answers  sync.Map // by host ID
}

// NewCall reads a function's arguments as salt-call would.
func NewCall(name string, words []string) (*Call, error) {
	f, err := host.NewFunction(name, pydata.Strings(words), nil)
	if err != nil {
		return nil, err
	}
	c := &Call{function: f}
	f.Typed, f.Answered = true, func(id string, answer any) { c.answers.Store(id, answer) }
	return c, nil
}

// Options returns the action of the call's play.
func (c *Call) Options() *playbooks.Salt { return &c.function.Options }

// Load implements action.Engine.
func (c *Call) Load(ctx context.Context, whole *action.BoundPlay) (action.Steps, error) {
	play := *whole
	play.Matched = play.Targets // the mine must not wait for other hosts, which may not have Salt
	a, err := newAction(ctx, &play)
	if err != nil {
		return nil, err
	}
	c.mask, a.options, a.function = play.Generation.Mask, c.Options(), c.function
	a.sharing.NeverRepeat = !c.function.AppliesStates()
	return func(ctx context.Context, take takeStep) error {
		if !c.function.RunsAlone() {
			locked := take
			take = func(step action.Step) []runner.Outcome {
				step.Action = host.BesideApplies(step.Action)
				return locked(step)
			}
		}
		if strings.HasPrefix(c.function.Name, "mine.get") {
			a.sharing.Gather(ctx, take)
		} else if strings.HasPrefix(c.function.Name, "state.") {
			take = a.sharing.Gathering(ctx, take)
		}
		step := play.Step(a)
		step.ChangesUnseen = c.function.WritesGrains()
		if c.Batch.Size > 0 {
			step.Forks = c.Batch.Of(len(slices.DeleteFunc(slices.Clone(step.Hosts), func(h *inventory.Host) bool { return !play.Live(h) })))
		}
		take(step)
		return nil
	}, nil
}

// An Answer is what a function returned, with known secrets masked.
type Answer struct{ value any }

// Answer returns a host's answer, or nil. Call it after the run, when the mask
// knows all of the run's secrets. A state function has no answer, since its result
// is in the record.
func (c *Call) Answer(hostID string) *Answer {
	value, ok := c.answers.Load(hostID)
	if !ok {
		return nil
	}
	return &Answer{maskedValue(c.mask, value)}
}

// maskedValue masks each key and scalar, while they are still plain. Once a secret has
// been quoted for JSON or YAML, the mask might not recognize it.
func maskedValue(known *mask.Masker, value any) any {
	switch v := value.(type) {
	case *pydata.Map:
		m := &pydata.Map{}
		for key, item := range v.All {
			key = known.String(key)
			for m.Has(key) {
				key += "*" // so that two masked keys do not become one
			}
			m.Set(key, maskedValue(known, item))
		}
		return m
	case []any:
		return pydata.ListOf(v, func(item any) any { return maskedValue(known, item) })
	case string, json.Number:
		if masked := known.String(pydata.Text(v)); masked != pydata.Text(v) {
			return masked
		}
	}
	return value
}

// MarshalJSON keeps the order of the answer's keys.
func (a *Answer) MarshalJSON() ([]byte, error) { return json.Marshal(pydata.InOrder(a.value)) }

// String returns a text as it is, and anything else as YAML.
func (a *Answer) String() string {
	words, ok := a.value.(string)
	if ok && words != "" {
		return strings.TrimRight(words, "\n")
	}
	document, _ := pydata.DumpYAML(a.value)
	return strings.TrimRight(string(document), "\n")
}
