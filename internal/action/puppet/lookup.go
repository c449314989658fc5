package puppet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"bridge/internal/action"
	"bridge/internal/mask"
	"bridge/internal/remote"
	"bridge/internal/yaml11"
	"bridge/inventory"
	"bridge/runner"
)

// A Question is a key to look up in Hiera. Without a key, it asks for the host's facts.
type Question struct {
	Key    string `json:"key,omitempty"`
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

// Lookup is the engine that asks one host's Hiera a question, as the first of
// the host's plays would. It applies nothing.
type Lookup struct {
	Engine
	Question
	HostID       string
	RefreshFacts bool

	Answer *Answer // nil until the host has answered
	asked  bool
}

// Load implements action.Engine.
func (l *Lookup) Load(ctx context.Context, play *action.Play) (action.Steps, error) {
	hosts := slices.DeleteFunc(slices.Clone(play.Targets), func(h *inventory.Host) bool { return h.ID != l.HostID })
	if l.asked || len(hosts) == 0 {
		return action.NoSteps, nil
	}
	l.asked = true
	a, err := l.newAction(ctx, play)
	if err != nil {
		return nil, err
	}
	a.refreshFacts = l.RefreshFacts
	ask := func(ctx context.Context, s remote.Session) (runner.Result, error) { return l.ask(ctx, s, a) }
	return action.Step{Name: play.Name, Hosts: hosts, Action: action.Func(ask), Gathers: true}.Only(), nil
}

func (l *Lookup) ask(ctx context.Context, s remote.Session, a *Action) (runner.Result, error) {
	n, err := a.prepare(ctx, s)
	if err != nil {
		return runner.Result{}, err
	}
	var answer Answer
	result := runner.Result{Status: runner.Unchanged, Revision: n.env.snapshot.Revision}
	err = a.ask(ctx, s, n, l.Question, &answer)
	if s.Sent() {
		result.Secrets = n.secretNames()
	}
	if err != nil {
		return result, err
	}
	rewrite := a.bastionPaths(n)
	answer.Explain, answer.CompileError = rewrite(answer.Explain), rewrite(onNode.ReplaceAllString(answer.CompileError, ""))
	if !l.Reveal {
		answer.hide(n, a.gen.Mask, a.gen.Secrets.PublicKeys)
	}
	l.Answer = &answer
	return result, nil
}

// explainsPlace matches the lines of an explanation that hold no value.
var explainsPlace = regexp.MustCompile(`^\s*(Path|Original path:|Using configuration|Hierarchy entry|Searching for|No such key:) `)

// hide takes the secrets out of an answer. The mask does not hide short values, but
// the explanation tells which secret keys were read, so their short values are hidden too.
func (answer *Answer) hide(n *node, masker *mask.Masker, public []string) {
	var short []string
	for _, f := range slices.Concat(n.secrets, n.eyaml.secretFiles()) {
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

// ask has Puppet answer a question in place of compiling and applying a catalog.
func (a *Action) ask(ctx context.Context, s remote.Session, n *node, q Question, answer any) error {
	job := a.job(n, "--catalog_terminus=bridge_question", "--no-storeconfigs", "--catalog_cache_terminus=")
	question, _ := json.Marshal(q)
	job.Files = append(job.Files, questionTerminus, remote.File{Name: "question.json", Data: question})
	job.Last = q.Key != ""
	var said output
	exit, err := s.Run(ctx, said.watch(job))
	decoder := json.NewDecoder(bytes.NewReader(exit.Report))
	if q.Key != "" {
		decoder.UseNumber() // so that a large number keeps its digits
	}
	switch {
	case err != nil:
		return err
	case exit.Code != 0 || decoder.Decode(answer) != nil:
		return errors.New(said.failure(exit))
	}
	return nil
}
