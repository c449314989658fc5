package puppet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"bridge/internal/action/puppet/compiler"
)

// compileLimit is how long one request may keep a compiler.
const compileLimit = 3 * time.Minute

// request returns what every request about the host has.
func (s *service) request() compiler.Request {
	n, live := s.node, s.gen.Unmoved
	e := compiler.Environment{Name: n.environment, Folder: live(n.env.Dir), Manifest: within(live(n.env.Dir), n.manifest), Modulepath: []string{}, Exits: []string{}}
	for _, dir := range n.env.modulepath {
		e.Modulepath = append(e.Modulepath, live(n.env.onBastion(dir)))
	}
	for _, source := range n.env.Sources() {
		e.Places = append(e.Places, [2]string{live(source.Dir) + "/", source.As + "/"})
		if actual, err := filepath.EvalSymlinks(live(source.Dir)); err == nil {
			e.Places = append(e.Places, [2]string{actual + "/", source.As + "/"})
		}
	}
	for _, name := range n.env.exits() {
		e.Exits = append(e.Exits, live(n.env.onBastion(name))+"/")
	}
	return compiler.Request{
		Certname: n.certname, Extensions: n.extensions, Environment: e, Rules: s.rules(), Debug: n.debug,
		Secrets: map[string][]byte{}, PublicKeys: append([]string{}, s.gen.Secrets.PublicKeys...),
	}
}

// catalogRequest asks for the catalog that goes with some facts.
func (s *service) catalogRequest(q hostQuestion) compiler.Request {
	n, r := s.node, s.request()
	r.Facts, r.Digest, r.Libdir = q.Facts, q.Digest, q.Libdir
	r.Version, r.Given = strings.TrimSpace(string(n.version)), n.facts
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

// ask makes a request, and has its secrets masked.
func (s *service) ask(ctx context.Context, request compiler.Request, helpers compiler.Helpers) (*compiler.Reply, error) {
	env := s.node.env
	unshown, err := env.unshown()
	if err != nil {
		return nil, err
	}
	request.Environment.Unshown = unshown
	for _, source := range env.Sources() {
		if err := s.compilers.Add(env.snapshot, source.As, s.gen.Unmoved(source.Dir)); err != nil {
			return nil, err
		}
	}
	helpers.Show = func(pattern string) error { return s.show(ctx, pattern) }
	limit := min(compileLimit, cmp.Or(s.node.timeout, s.play.Timeout, s.gen.Timeout))
	reply, err := s.compilers.Ask(ctx, limit, request, helpers)
	if err != nil {
		return nil, err
	}
	for _, secret := range reply.Secrets {
		s.store.MaskValue(string(secret))
	}
	return reply, nil
}

// show copies other environments for the compilers, since a mount, a datadir or a function may name one.
func (s *service) show(ctx context.Context, pattern string) error {
	for name := range s.environments {
		if matches, _ := filepath.Match(pattern, name); !matches || name == "" {
			continue
		}
		e, err := snapshotEnvironment(ctx, s.gen, name, s.master)
		if err != nil {
			return err
		}
		if err := s.compilers.Add(e.snapshot, "code", s.gen.Unmoved(e.Dir)); err != nil {
			return err
		}
	}
	return nil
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

// helpers answer a compile. Its collectors go to collect.
func (s *service) helpers(collect func(query string) ([]byte, error)) compiler.Helpers {
	return compiler.Helpers{Decrypt: s.store.DecryptPKCS7, Collect: collect}
}

// preview makes a request whose catalog no host will get.
func (s *service) preview(ctx context.Context, request compiler.Request) (*compiler.Reply, error) {
	return s.ask(ctx, request, s.helpers(func(query string) ([]byte, error) { return s.exchange.preview(s.node.host, query) }))
}

func (s *service) failureOf(reply *compiler.Reply) error {
	var said output
	fmt.Fprintln(&said, "Error:", s.bastionPaths(s.node)(reply.Error))
	return errors.New(said.firstError)
}
