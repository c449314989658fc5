package puppet

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"bridge/internal/action"
	"bridge/internal/secrets/mask"
	"bridge/internal/yaml11"
	"bridge/runner"
)

// A Question is a key to look up in Hiera.
type Question struct {
	Key    string `json:"key"`
	Merge  string `json:"merge,omitempty"` // replaces the key's lookup_options
	Reveal bool   `json:"reveal"`          // leave secrets in the answer
}

// An Answer is what Hiera said, with the bastion's paths.
type Answer struct {
	Found   bool   `json:"found"`
	Value   any    `json:"value"`
	Explain string `json:"explain,omitempty"`
	// CompileError is set if the manifest did not compile, so that some of its
	// variables may not have been set.
	CompileError string `json:"compile_error,omitempty"`
}

// Lookup is the engine that asks Hiera a question for a play's one target. It applies nothing.
type Lookup struct {
	Engine
	Question
	RefreshFacts bool

	Answer *Answer // nil until the host has answered
}

// Load implements action.Engine.
func (l *Lookup) Load(ctx context.Context, play *action.BoundPlay) (action.Steps, error) {
	a, err := l.newAction(ctx, play)
	if err != nil {
		return nil, err
	}
	a.question, a.refreshFacts = &l.Question, l.RefreshFacts
	ask := func(ctx context.Context, s action.Session) (runner.Result, error) {
		t := &turn{Action: a, session: s}
		result, err := t.take(ctx)
		if err == nil {
			l.Answer = t.answer
		}
		return result, err
	}
	return play.Step(action.Func(ask)).Only(), nil
}

// answered takes Hiera's answer to the question. secrets are those that the compile met.
func (t *turn) answered(text json.RawMessage, secrets [][]byte) (runner.Result, error) {
	answer, decoder := &Answer{}, json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // so that a large number keeps its digits
	if err := decoder.Decode(answer); err != nil {
		return runner.Result{}, fmt.Errorf("Hiera's answer cannot be read: %w", err) //nolint:staticcheck // a name
	}
	rewrite := t.bastionPaths(t.node)
	answer.Explain, answer.CompileError = rewrite(answer.Explain), rewrite(onNode.ReplaceAllString(answer.CompileError, ""))
	if !t.question.Reveal {
		answer.hide(t.node, t.gen.Mask, t.gen.Secrets.PublicKeys, secrets)
	}
	t.answer = answer
	return runner.Result{Status: runner.Unchanged, Revision: t.node.env.snapshot.Revision}, nil
}

// explainsPlace matches the lines of an explanation that hold no value.
var explainsPlace = regexp.MustCompile(`^\s*(Path|Original path:|Using configuration|Hierarchy entry|Searching for|No such key:) `)

// hide takes the secrets out of an answer. The mask does not hide short values, but
// the explanation tells which secret keys were read, so their short values are hidden too.
func (answer *Answer) hide(n *node, masker *mask.Masker, public []string, met [][]byte) {
	var short []string
	for _, text := range met {
		short = append(short, shortTexts(&yaml11.Node{Kind: yaml11.Scalar, Text: string(text)})...)
	}
	for _, f := range n.secrets {
		for _, p := range f.Root.Pairs {
			key := p.Key.Text
			if strings.Contains(answer.Explain, "Found key: "+strconv.Quote(key)) && key != "lookup_options" && !slices.Contains(public, key) {
				short = append(short, shortTexts(p.Value)...)
			}
		}
	}
	slices.SortFunc(short, func(a, b string) int { return len(b) - len(a) })
	hideText := func(text string) string {
		text = masker.String(text)
		for _, secret := range short {
			text = strings.ReplaceAll(text, secret, "\x00")
		}
		return strings.ReplaceAll(text, "\x00", mask.Hidden)
	}
	answer.Value, answer.CompileError = hideValue(answer.Value, hideText), hideText(answer.CompileError)
	var explained strings.Builder
	for line := range strings.Lines(masker.String(answer.Explain)) {
		before, value, found := strings.Cut(line, " value: ")
		switch {
		case explainsPlace.MatchString(line):
			explained.WriteString(line)
		case found:
			explained.WriteString(before + " value: " + hideText(value))
		default:
			explained.WriteString(hideText(line))
		}
	}
	answer.Explain = explained.String()
}

// shortTexts returns the values under n that are too short for the mask, as
// they are written and as Puppet prints them.
func shortTexts(n *yaml11.Node) (texts []string) {
	if n.Kind == yaml11.Scalar {
		for _, text := range []string{n.Text, fmt.Sprint(n.Value())} {
			text = strings.TrimSpace(text)
			if text != "" && len(text) < mask.MinLength {
				texts = append(texts, text, strings.Trim(strconv.Quote(text), `"`))
			}
		}
	}
	for _, item := range n.Items {
		texts = append(texts, shortTexts(item)...)
	}
	for _, p := range n.Pairs {
		texts = append(texts, shortTexts(p.Value)...)
	}
	return texts
}

func hideValue(value any, hideText func(string) string) any {
	switch v := value.(type) {
	case nil:
	case map[string]any:
		hidden := map[string]any{}
		for key, item := range v {
			hidden[key] = hideValue(item, hideText)
		}
		return hidden
	case []any:
		for i, item := range v {
			v[i] = hideValue(item, hideText)
		}
	default:
		if text := fmt.Sprint(v); hideText(text) != text {
			return hideText(text)
		}
	}
	return value
}
