package puppet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"time"

	"bridge/internal/action/puppet/compiler"
	"bridge/internal/facts"
	"bridge/internal/inputs"
	"bridge/internal/secrets"
	"bridge/runner"
)

// compileLimit is how long one request may keep a compiler. A host waits five minutes for its answer.
const compileLimit = 3 * time.Minute

// errNoCatalog is all that a host learns of a failure, whose text may hold data that it must not have.
var errNoCatalog = errors.New("the bastion has no catalog for this host")

// A service answers one host's Puppet, as its master did.
type service struct {
	*turn
	work      inputs.Work
	asked     [sha256.Size]byte // the question that brought its facts
	catalog   []byte            // the answer to that
	failure   error
	decrypted []string // the files from which values were decrypted
}

// hostQuestion is what host/lib asks.
type hostQuestion struct {
	Facts  json.RawMessage `json:"facts"`
	Noop   bool            `json:"noop"`
	Digest string          `json:"digest"`

	Metadata json.RawMessage `json:"metadata"`
	Content  json.RawMessage `json:"content"`
}

// compileOnBastion sends a host the plugins. Its Puppet then asks for its catalog, and for files.
func (t *turn) compileOnBastion(ctx context.Context) (runner.Result, error) {
	n, s := t.node, &service{turn: t, work: inputs.Work{Answers: map[string][]byte{}}}
	if err := inputs.Declare(t.session, func() (inputs.Declaration, error) { return t.declare(n, &s.work) }); err != nil {
		return runner.Result{}, err
	}
	if t.question != nil && !t.refreshFacts && n.accepted != nil {
		if stored, err := t.gen.Reports.Facts(facts.Puppet, n.host.ID); err == nil && stored != nil {
			text, _ := json.Marshal(stored)
			_, err := s.compile(ctx, hostQuestion{Facts: text})
			return runner.Result{Status: runner.Unchanged, Revision: n.env.snapshot.Revision}, err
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
	// The question comes twice if the connection drops. A host gets no second try with other facts.
	sum := sha256.Sum256([]byte(question))
	if s.catalog == nil && s.failure == nil {
		s.asked = sum
		s.catalog, s.failure = s.compile(ctx, q)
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
	request.Metadata, request.Content = q.Metadata, q.Content
	reply, err := s.ask(ctx, request, compiler.Helpers{})
	if err == nil && reply.Error != "" {
		err = errors.New(s.gen.Mask.String(reply.Error))
	}
	if err != nil {
		return nil, fmt.Errorf("the bastion cannot serve a file: %w", err)
	}
	return reply.ForHost, nil
}

// request returns what every request about the host has.
func (s *service) request() compiler.Request {
	n, live := s.node, s.gen.Unmoved
	e := compiler.Environment{Name: n.environment, Folder: live(n.env.Dir), Manifest: within(live(n.env.Dir), n.manifest), Modulepath: []string{}}
	for _, dir := range n.env.modulepath {
		e.Modulepath = append(e.Modulepath, live(n.env.onBastion(dir)))
	}
	for _, source := range n.env.Sources() {
		e.Places = append(e.Places, [2]string{live(source.Dir) + "/", source.As + "/"})
		if actual, err := filepath.EvalSymlinks(live(source.Dir)); err == nil {
			e.Places = append(e.Places, [2]string{actual + "/", source.As + "/"})
		}
	}
	return compiler.Request{
		Certname: n.certname, Extensions: n.extensions, Environment: e, Rules: s.rules(), Debug: n.debug,
		Secrets: map[string][]byte{}, PublicKeys: append([]string{}, s.gen.Secrets.PublicKeys...),
	}
}

// catalogRequest asks for the catalog that goes with some facts.
func (s *service) catalogRequest(q hostQuestion) compiler.Request {
	n, r := s.node, s.request()
	r.Facts, r.Digest, r.Version, r.Given = q.Facts, q.Digest, strings.TrimSpace(string(n.version)), maps.Clone(n.facts)
	r.HieraConfig, r.EyamlKey = s.gen.Unmoved(n.env.HieraConfig), s.gen.Secrets.EyamlKey != ""
	if n.enc != nil {
		r.ENC = string(n.enc.text)
	}
	for _, f := range n.secretFiles() {
		r.Secrets[f.Name] = f.Data
	}
	if r.HieraConfig == "" && len(r.Secrets) > 0 {
		r.Secrets[compiler.SecretsLayer] = n.globalHiera()
	}
	return r
}

// ask makes a request, and has its secrets masked and its reads recorded.
func (s *service) ask(ctx context.Context, request compiler.Request, helpers compiler.Helpers) (*compiler.Reply, error) {
	env := s.node.env
	for _, source := range env.Sources() {
		if err := s.compilers.Add(env.snapshot, source.As, s.gen.Unmoved(source.Dir)); err != nil {
			return nil, err
		}
	}
	limit := min(compileLimit, cmp.Or(s.node.timeout, s.play.Timeout, s.gen.Timeout))
	reply, err := s.compilers.Ask(ctx, limit, request, helpers)
	if err == nil {
		s.gen.Mask.Add(reply.Secrets...)
		s.work.Trace = append(s.work.Trace, reply.Trace...)
	}
	return reply, err
}

// log writes what the compiler said to the host's log, and keeps its warnings and its error.
func (s *service) log(reply *compiler.Reply, said *output) {
	text := strings.Join(reply.Log, "\n")
	if reply.Error != "" {
		text += "\nError: " + reply.Error
	}
	if text = strings.TrimSpace(text); text != "" {
		text = s.bastionPaths(s.node)(text) + "\n"
		fmt.Fprint(s.session.Log(), text)
		fmt.Fprint(said, text)
	}
}

// compile returns what the host gets for its facts. That is null unless it is to apply a catalog.
func (s *service) compile(ctx context.Context, q hostQuestion) ([]byte, error) {
	n := s.node
	reported, err := readReport(q.Facts)
	if err == nil {
		err = s.acceptFirst(n, reported)
	}
	if err != nil {
		return nil, err
	}
	var collected []string
	var refused error
	collect := s.exchange.answerer(n.host, &collected)
	helpers := compiler.Helpers{Decrypt: s.store.DecryptPKCS7, Collect: func(query string) ([]byte, error) {
		found, err := collect(query)
		s.work.Answers[query], refused = found, cmp.Or(refused, err)
		return found, err
	}}
	request := s.catalogRequest(q)
	if s.question != nil {
		request.Question = s.question
	}
	reply, err := s.ask(ctx, request, helpers)
	if err != nil {
		return nil, err
	}
	s.log(reply, &s.said)
	switch {
	case s.question != nil && reply.Error == "":
	case refused != nil:
		return nil, refused
	case reply.Error != "":
		var said output
		fmt.Fprintln(&said, "Error:", s.bastionPaths(n)(reply.Error))
		return nil, errors.New(said.firstError)
	}
	err = s.checkChoices(n, reported, reply.Choices, func(accepted json.RawMessage) ([]compiler.Choice, error) {
		if request.Facts = accepted; accepted == nil {
			return nil, nil
		}
		helpers.Collect = func(query string) ([]byte, error) { return s.exchange.preview(n.host, query) }
		earlier, err := s.ask(ctx, request, helpers)
		if err != nil {
			return nil, err
		}
		return earlier.Choices, nil
	})
	if err != nil {
		return nil, err
	}
	return s.keep(q, reply, collected)
}

// keep takes what a good compile gave.
func (s *service) keep(q hostQuestion, reply *compiler.Reply, collected []string) ([]byte, error) {
	nothing := []byte("null")
	if s.question != nil {
		_, err := s.answered(reply.Answer, reply.Secrets)
		return nothing, err
	}
	for _, c := range reply.Choices {
		if c.Encrypted {
			s.decrypted = append(s.decrypted, c.File)
		}
	}
	err := s.exchange.store(s.node, compiled{q.Noop, q.Facts, reply.Classes, reply.Exports, collected})
	shares := len(reply.Exports) > 0 || len(s.gen.Reports.Get(facts.Puppet, s.node.host.ID).Shared) > 0
	switch {
	case err != nil && (s.compileOnly || shares):
		return nil, fmt.Errorf("what it reports is not stored, so other hosts collect its old exports: %w", err)
	case err != nil:
		s.gen.Warn(fmt.Sprintf("what %s reports is not stored: %v", s.node.host.ID, err))
	}
	if s.compileOnly {
		return nothing, nil
	}
	return reply.ForHost, nil
}

// afterApply gives a host's report to the master's processors. If there is none, it names the versions that may be the cause.
func (s *service) afterApply(ctx context.Context, report []byte, hooks hookResult, result *runner.Result) {
	if len(report) == 0 && hooks.Version != "" && hooks.Version != s.master.Version {
		result.Reason += fmt.Sprintf(" (the host has Puppet %s, and the bastion compiles with %s)", hooks.Version, s.master.Version)
	}
	request := s.request()
	request.Report, request.Processors = string(report), s.master.Processors()
	if len(report) == 0 || len(request.Processors) == 0 || s.node.env.snapshot.Preview {
		return
	}
	trace := s.work.Trace // what a processor reads is no input of the catalog
	reply, err := s.ask(ctx, request, compiler.Helpers{})
	s.work.Trace = trace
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
