package puppet

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/smallstep/pkcs7"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/lab/contract"
	"bridge/runner"
)

var eyamlKey = sync.OnceValues(func() (*rsa.PrivateKey, *x509.Certificate) {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	certificate, _ := x509.ParseCertificate(der)
	return key, certificate
})

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("no %q in: %v", part, got)
		}
	}
}

// TestMain puts a stand-in for the bastion's Puppet first in the PATH, since the real one runs only in the lab.
func TestMain(m *testing.M) {
	dir, _ := filepath.Abs("testdata")
	os.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	os.Exit(m.Run())
}

// A bench is a site whose hosts are fake sessions.
type bench struct {
	t    *testing.T
	dir  string
	play *action.BoundPlay
	// ownEnvironment and ownFacts are what every host says about itself.
	ownEnvironment, ownFacts string
	looksFor                 string // a file of the code
}

// newBench writes a site, with each ENCRYPT[text] as an eyaml value, and plans its first Puppet play.
func newBench(t *testing.T, puppet string, files map[string]string) *bench {
	b := &bench{t: t, dir: t.TempDir()}
	key, certificate := eyamlKey()
	all := map[string]string{
		"bridge.yaml":                       "{inventory: {sources: [hosts]}, secrets: {dir: secrets, eyaml_key: key}, state_dir: state, playbooks: [site.yaml], puppet: " + puppet + "}",
		"key":                               string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		"hosts":                             "a",
		"site.yaml":                         "- {hosts: all, puppet: {}}",
		"secrets/README":                    "",
		"envs/production/manifests/site.pp": "",
	}
	for name, text := range files {
		all[name] = regexp.MustCompile(`ENCRYPT\[.*?\]`).ReplaceAllStringFunc(text, func(match string) string {
			der, err := pkcs7.Encrypt([]byte(match[len("ENCRYPT["):len(match)-1]), []*x509.Certificate{certificate})
			must(t, err)
			return "ENC[PKCS7," + base64.StdEncoding.EncodeToString(der) + "]"
		})
	}
	for name, text := range all {
		b.write(name, text)
	}
	cfg, err := config.Load(filepath.Join(b.dir, "bridge.yaml"))
	must(t, err)
	gen, err := site.Open(t.Context(), cfg, site.Options{Warn: func(string) {}})
	must(t, err)
	t.Cleanup(gen.Close)
	plays := gen.ConfiguredPlays()
	play := plays[slices.IndexFunc(plays, func(p site.MatchedPlay) bool { return p.Kind == "puppet" })]
	b.play = &action.BoundPlay{MatchedPlay: play, Generation: gen, Targets: play.Matched}
	return b
}

func (b *bench) write(name, text string) {
	file := filepath.Join(b.dir, name)
	must(b.t, os.MkdirAll(filepath.Dir(file), 0o755))
	must(b.t, os.WriteFile(file, []byte(strings.ReplaceAll(text, "$SITE", b.dir)+"\n"), 0o755))
}

func (b *bench) load() *Action {
	b.t.Helper()
	a, err := Engine{}.newAction(b.t.Context(), b.play)
	must(b.t, err)
	return a
}

// apply gives a host its turn, and returns the jobs that it was sent.
func (b *bench) apply(a *Action, host string) ([]remote.Job, runner.Result, error) {
	s := &contract.Fake{Target: b.play.Generation.Fleet.Host(host), Reply: func(job remote.Job, _ io.Writer) (remote.Exit, error) {
		switch {
		case job.Code == nil:
			return remote.Exit{Report: []byte(b.ownEnvironment)}, nil
		case b.ownFacts != "":
			return b.compile(job), nil
		}
		return remote.Exit{Report: fmt.Appendf(nil, "{status: unchanged, noop: %t}", strings.HasPrefix(job.Command, "noop=true"))}, nil
	}}
	result, err := a.Apply(b.t.Context(), s)
	return s.Jobs, result, err
}

// compile plays the hooks of a host that has the bench's facts, and that looks for one file.
func (b *bench) compile(job remote.Job) remote.Exit {
	var r run
	must(b.t, json.Unmarshal(job.Files[len(job.Files)-1].Data, &r))
	facts, err := readReport([]byte(b.ownFacts))
	must(b.t, err)
	result := hookResult{Facts: facts.text}
	for name, assumed := range r.Assumed {
		result.Stopped = result.Stopped || dig(facts.values, segments(name)) != assumed
	}
	if b.looksFor != "" && !slices.Contains(strings.Fields(readable(b.t, job)), b.looksFor) && !result.Stopped {
		result.Withheld = "code/" + b.looksFor
	}
	text, _ := json.Marshal(result)
	return remote.Exit{Report: append([]byte("status: unchanged\x00"), text...)}
}

// readable returns the files of the code that a job lets its host read, apart from its manifest and hierarchy.
func readable(t *testing.T, job remote.Job) string {
	t.Helper()
	names, err := job.Code.Paths()
	must(t, err)
	var found []string
	for _, name := range names {
		info, err := job.Code.Stat(name)
		sent := slices.ContainsFunc(job.Secrets, func(f remote.File) bool { return f.Name == ".code/"+name })
		if (sent || err == nil && !info.IsDir()) && !strings.HasSuffix(name, ".pp") && name != "code/hiera.yaml" {
			found = append(found, strings.TrimPrefix(name, "code/"))
		}
	}
	slices.Sort(found)
	return strings.Join(found, " ")
}

// lint returns the errors and the warnings of bridge check, with paths within the site.
func (b *bench) lint() (errs, warnings string) {
	err := Engine{}.Check(b.t.Context(), b.play, false)
	if err == nil {
		_, err = Engine{}.Lint(b.t.Context(), b.play)
	}
	if err != nil {
		errs = err.Error()
	}
	relative := strings.NewReplacer(b.dir+"/", "")
	return relative.Replace(errs), relative.Replace(strings.Join(b.play.Generation.Warnings(), "\n"))
}

func plainHierarchy(paths ...string) string {
	return strings.Replace(hierarchy(paths...), "lookup_key: eyaml_lookup_key", "data_hash: yaml_data", 1)
}

func hierarchy(paths ...string) string {
	text := "version: 5\ndefaults: {lookup_key: eyaml_lookup_key}\nhierarchy:"
	for _, path := range paths {
		text += fmt.Sprintf("\n- {name: %q, path: %[1]q}", path)
	}
	return text
}
