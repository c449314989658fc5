package puppet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"bridge/internal/action/puppet/catalog"
	"bridge/internal/action/puppet/compiler"
	"bridge/internal/record/facts"
	"bridge/internal/record/inputs"
	"bridge/internal/secrets"
	"bridge/runner"
)

// errNoCatalog is all that a host learns of a failure, whose text may hold data that it must not have.
var errNoCatalog = errors.New("the bastion has no catalog for this host")

// A service answers one host's Puppet, as its master did.
type service struct {
	*turn
	work      inputs.Work
	asked     [sha256.Size]byte // the question that brought its facts
	catalog   []byte            // the answer to that
	failure   error
	mounts    []string // those of the file server that its catalog names
	decrypted []string // the files from which values were decrypted
	findCycle bool
	made      *made // the last compile that went well
}

// hostQuestion is what host/lib asks.
type hostQuestion struct {
	Facts  json.RawMessage `json:"facts"`
	Noop   bool            `json:"noop"`
	Digest string          `json:"digest"`
	Libdir string          `json:"libdir"`

	Metadata json.RawMessage `json:"metadata"`
	Content  json.RawMessage `json:"content"`
}

func (t *turn) newService() *service {
	return &service{turn: t, work: inputs.Work{Answers: map[string][]byte{}}}
}

// compileOnBastion sends a host the plugins. Its Puppet then asks for its catalog, and for files.
func (t *turn) compileOnBastion(ctx context.Context) (runner.Result, error) {
	n, s := t.node, t.newService()
	s.work.Same, s.work.Redo = "its catalog, files and plugins are the same", func() error { return s.redo(ctx) }
	if err := t.session.Declare(func() (inputs.Declaration, error) { return t.declare(n, &s.work) }); err != nil {
		return runner.Result{}, err
	}
	if t.question != nil && !t.refreshFacts {
		if stored, err := t.gen.Reports.Facts(facts.Puppet, n.host.ID); err == nil && stored != nil {
			text, _ := json.Marshal(stored)
			return runner.Result{Status: runner.Unchanged, Revision: n.env.snapshot.Revision}, s.lookUp(ctx, text)
		}
	}
	plugins, err := n.env.plugins()
	if err != nil {
		return runner.Result{}, err
	}
	t.compilers.Prepare()
	job := t.job(n)
	job.Code, job.Answer = plugins, func(question string) ([]byte, error) { return s.serve(ctx, question) }
	exit, hooks, err := t.send(ctx, job, run{})
	result := runner.Result{Status: runner.Unchanged, Revision: n.env.snapshot.Revision}
	switch {
	case s.failure != nil:
		result.Status, result.Agent, result.Warnings = runner.Failed, hooks.Agent, t.said.warnings
		return result, s.failure
	case err == nil && (s.catalog == nil || !t.compileOnly && t.question == nil):
		result = t.result(exit, hooks)
		s.afterApply(ctx, exit.Report, hooks, &result)
		s.keepApplied(result)
	}
	if s.catalog != nil && !t.compileOnly && t.question == nil {
		result.Secrets = append(secrets.Names(n.secrets), unique(s.decrypted)...)
	}
	return result, err
}

// serve is the job's Answer.
func (s *service) serve(ctx context.Context, question string) ([]byte, error) {
	var q hostQuestion
	if json.Unmarshal([]byte(question), &q) != nil {
		return nil, errors.New("it asked the bastion something that is not JSON")
	}
	if q.Facts == nil {
		return s.serveFile(ctx, q)
	}
	// If the connection drops, the same request comes again and gets the same answer. A host may not try again
	// with other facts.
	sum := sha256.Sum256([]byte(question))
	if s.catalog == nil && s.failure == nil {
		s.asked = sum
		s.catalog, s.failure = s.takeFacts(ctx, q)
	}
	if s.failure != nil || s.asked != sum {
		return nil, errNoCatalog
	}
	return s.catalog, nil
}

func (s *service) serveFile(ctx context.Context, q hostQuestion) ([]byte, error) {
	if s.catalog == nil || q.Metadata == nil && q.Content == nil {
		return nil, errNoCatalog
	}
	request := s.request()
	request.Metadata, request.Content, request.Mounts = q.Metadata, q.Content, s.mounts
	reply, err := s.ask(ctx, request, compiler.Helpers{})
	if err == nil && q.Metadata != nil { // content is checked against metadata that the host has had
		s.work.Late = append(s.work.Late, reply.Trace...)
	}
	if err == nil && reply.Error != "" {
		err = errors.New(s.gen.Mask.String(reply.Error))
	}
	if err != nil {
		return nil, fmt.Errorf("the bastion cannot serve a file: %w", err)
	}
	return reply.ForHost, nil
}

// lookUp answers the turn's question.
func (s *service) lookUp(ctx context.Context, facts json.RawMessage) error {
	request := s.catalogRequest(hostQuestion{Facts: facts})
	request.Question = s.question
	reply, err := s.preview(ctx, request)
	if err != nil {
		return err
	}
	if s.log(reply, &s.said); reply.Error != "" {
		return s.failureOf(reply)
	}
	_, err = s.answered(reply.Answer, reply.Secrets)
	return err
}

// lookUpAndKeep answers the question, and stores the facts for the next one.
func (s *service) lookUpAndKeep(ctx context.Context, fresh json.RawMessage) error {
	n := s.node
	err := s.lookUp(ctx, fresh)
	if n.unstored {
		err = errors.Join(err, s.settle(n, n.accepted.Files))
	}
	if s.gen.Reports.Get(facts.Puppet, n.host.ID).Reported() {
		err = errors.Join(err, s.gen.Reports.Put(facts.Puppet, n.host, fresh, func(*facts.Report) {}))
	}
	return err
}

// takeFacts returns what the host gets for its facts. That is null unless it is to apply a catalog.
func (s *service) takeFacts(ctx context.Context, q hostQuestion) ([]byte, error) {
	n, nothing := s.node, []byte("null")
	reported, err := readReport(q.Facts)
	if err == nil {
		err = s.acceptFirst(n, reported)
	}
	if err != nil {
		return nil, err
	}
	if s.question != nil {
		return nothing, s.lookUpAndKeep(ctx, q.Facts)
	}
	if err := s.compile(ctx, q, reported); err != nil {
		return nil, err
	}
	if err := s.keep(s.made.compiled); err != nil || s.compileOnly {
		return nothing, err
	}
	return s.made.reply.ForHost, nil
}

// compile makes the host's catalog, if the host may have it.
func (s *service) compile(ctx context.Context, q hostQuestion, reported report) error {
	var collected []string
	var refused error
	request, collect := s.catalogRequest(q), s.exchange.answerer(s.node.host, &collected)
	request.FindCycle = s.findCycle
	reply, err := s.ask(ctx, request, s.helpers(func(query string) ([]byte, error) {
		found, err := collect(query)
		s.work.Answers[query], refused = found, cmp.Or(refused, err)
		return found, err
	}))
	if err != nil {
		return err
	}
	s.work.Trace = reply.Trace
	if s.log(reply, &s.said); refused != nil || reply.Error != "" {
		return cmp.Or(refused, s.failureOf(reply))
	}
	err = s.checkChoices(s.node, reported, reply.Choices, func(accepted json.RawMessage) ([]compiler.Choice, error) {
		request.Facts = accepted
		earlier, err := s.preview(ctx, request)
		if err != nil {
			return nil, err
		}
		return earlier.Choices, nil
	})
	if err != nil {
		return err
	}
	for _, c := range reply.Choices {
		if c.Encrypted {
			s.decrypted = append(s.decrypted, c.File)
		}
	}
	s.mounts = reply.Mounts
	whole, err := catalog.Read(catalog.Source{ForHost: reply.ForHost, Served: reply.Served, Exports: reply.Exports, Redacted: reply.Redacted})
	if err != nil {
		return err
	}
	s.made, s.work.Result = &made{compiled{noop: q.Noop, facts: q.Facts, classes: reply.Classes, exports: reply.Exports, collected: collected, reply: reply}, q, whole}, []byte(whole.Sum)
	return nil
}

// afterApply gives a host's report to the master's processors. If there is none, it names the versions that may be the cause.
func (s *service) afterApply(ctx context.Context, report []byte, hooks hookResult, result *runner.Result) {
	if len(report) == 0 && hooks.Version != "" && hooks.Version != s.master.Version {
		result.Reason += fmt.Sprintf(" (the host has Puppet %s, and the bastion compiles with %s)", hooks.Version, s.master.Version)
	}
	request := s.request()
	request.Report, request.Processors = string(report), s.master.Processors()
	unchosen := s.place.guarded && s.gen.Puppet.MasterConfig == ""
	if len(report) == 0 || len(request.Processors) == 0 || unchosen || s.node.env.snapshot.Preview {
		return
	}
	reply, err := s.ask(ctx, request, compiler.Helpers{})
	var said output
	if err == nil {
		s.log(reply, &said)
	} else {
		said.firstError = err.Error()
	}
	if said.firstError != "" {
		result.Warn("its report was not processed: " + said.firstError)
	}
	for _, warning := range said.warnings {
		result.Warn(warning)
	}
}
