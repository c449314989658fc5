package inventory

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/sourcegraph/conc/pool"

	"bridge/internal/system/store"
	"bridge/internal/text/textfile"
	"bridge/internal/text/yaml11"
)

// ScriptCloud is the Cloud of a Region that stands for an inventory script. Its
// Region is the script's path.
const ScriptCloud = "script"

const (
	defaultScriptTimeout = time.Minute
	scriptsAtOnce        = 8 // calls of --host
)

// A savedScript is a script's last good output.
type savedScript struct {
	store.Versioned
	Script string                     `json:"script"`
	Listed time.Time                  `json:"listed"`
	List   string                     `json:"list"`
	Hosts  map[string]json.RawMessage `json:"hosts,omitempty"` // the answers to --host

	stale bool // it stands in for a script that failed or was not run
}

// sameOutput reports whether a script succeeded twice, and said the same.
func sameOutput(a, b *savedScript) bool {
	return !a.stale && !b.stale && !a.Listed.IsZero() && a.List == b.List && reflect.DeepEqual(a.Hosts, b.Hosts)
}

func (saved *savedScript) parse() (*hostList, error) {
	list, err := parseHostList(saved.Script, []byte(saved.List))
	if err != nil {
		return nil, err
	}
	for i := range list.groups {
		list.groups[i].pos.Line = 0 // a line of the output is none of the script
	}
	if list.hostVars == nil && saved.Hosts != nil {
		list.hostVars = map[string]map[string]any{}
		for host, text := range saved.Hosts {
			var vars map[string]any
			if !json.Valid(text) || decodeJSON(text, &vars) != nil {
				return nil, fmt.Errorf("its answer to --host %s is not a JSON object or YAML without tags; print {} for a host without variables", host)
			}
			list.hostVars[host] = vars
		}
	}
	return list, nil
}

// isProgram reports whether a file starts as a script or a binary does.
func isProgram(file string) bool {
	f, err := os.Open(file)
	if err != nil {
		return false
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 8))
	head = bytes.TrimPrefix(head, []byte("\ufeff"))
	return bytes.HasPrefix(head, []byte("#!/")) || bytes.HasPrefix(head, []byte("#! /")) || bytes.HasPrefix(head, []byte("\x7fELF"))
}

// readScript runs an inventory script, once however often it is named.
func (s *sources) readScript(ctx context.Context, path string, info fs.FileInfo) error {
	if info.Mode()&0o111 == 0 {
		text, err := textfile.Read(path)
		if err == nil && firstLine(text) == "" {
			return nil
		}
		return fmt.Errorf("%s is an inventory script that is not executable, so its hosts and disables are unknown; run chmod +x on it, or move it out of the inventory", path)
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if s.outputs[abs] == nil {
		s.outputs[abs], err = s.scriptOutput(ctx, path, abs)
		if err != nil {
			return err
		}
	}
	if s.outputs[abs].Listed.IsZero() {
		return nil
	}
	s.outputs[abs].Script = path
	list, err := s.outputs[abs].parse()
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	s.add(func(b *builder) error {
		b.origins[path] = append([]string{}, b.origins[path]...) // so that a script with no hosts is listed too
		return nil
	})
	if err := s.addHostList(list); err != nil {
		return err
	}
	if s.outputs[abs].stale {
		s.add(func(b *builder) error {
			for _, name := range list.hosts() {
				h := b.hosts[name]
				if h != nil && h.Server == nil && !h.Local {
					h.Stale = true
				}
			}
			return nil
		})
	}
	return nil
}

// scriptOutput runs a script, or lets its last good output stand in. It fails if
// there is neither. When offline it runs nothing, and the output may be empty.
func (s *sources) scriptOutput(ctx context.Context, path, abs string) (*savedScript, error) {
	file := ""
	if s.opts.CacheDir != "" {
		file = filepath.Join(s.opts.CacheDir, fmt.Sprintf("script-%x.json", sha256.Sum256([]byte(abs))))
	}
	state := Region{Cloud: ScriptCloud, Region: path, State: RegionFresh}
	defer func() { s.scripts = append(s.scripts, state) }()
	last := &savedScript{stale: true}
	unusable := store.Read(file, last)

	if s.opts.Offline {
		state.State, state.Reason = RegionMissing, "the script was not run"
		if unusable != nil {
			return &savedScript{}, nil
		}
		state.State, state.Listed = RegionStale, last.Listed
		return last, nil
	}
	fresh, err := s.askScript(ctx, path, abs)
	switch {
	case err == nil:
		state.Listed = fresh.Listed
		_, newer := errors.AsType[*store.NewerError](unusable)
		savedSince := last.Listed.After(fresh.Listed) && last.Listed.Before(time.Now())
		if file == "" || newer || savedSince {
			return fresh, nil
		}
		err := store.Write(file, fresh)
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			s.opts.Warn(fmt.Sprintf("the output of %s is not saved: %v", path, err))
		}
		return fresh, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, errLoop):
		return nil, fmt.Errorf("%s: %w", path, err)
	case errors.Is(unusable, fs.ErrNotExist):
		return nil, fmt.Errorf("the inventory script %s failed, and has no earlier output: %w", path, err)
	case unusable != nil:
		return nil, fmt.Errorf("the inventory script %s failed, and its last output cannot be read (%w): %w", path, unusable, err)
	case time.Since(last.Listed).Abs() > s.opts.ScriptMaxStale:
		return nil, fmt.Errorf("the inventory script %s failed, and its last output, from %s ago, is past max_stale: %w", path, ageOf(last.Listed), err)
	}
	state.State, state.Listed, state.Reason = RegionStale, last.Listed, err.Error()
	s.opts.Warn(fmt.Sprintf("the inventory script %s failed, so its stale output from %s ago stands in: %v", path, ageOf(last.Listed), err))
	return last, nil
}

// askScript follows Ansible's protocol: --list, and then --host for each host
// unless the list has their variables. All of that has one deadline.
func (s *sources) askScript(ctx context.Context, path, abs string) (*savedScript, error) {
	if err := checkNoLoop(abs); err != nil {
		return nil, err
	}
	timeout := cmp.Or(s.opts.ScriptTimeout, defaultScriptTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it did not finish in %s; if it is only slow, raise inventory.scripts.timeout", timeout))
	defer cancel()
	output := &savedScript{Script: path, Listed: time.Now().UTC()}
	text, remark, err := runScript(ctx, s.opts.Dir, abs, "--list")
	if err != nil {
		return nil, err
	}
	if len(text) == 0 {
		return nil, errors.New("it printed nothing; print {} if there are no hosts")
	}
	output.List = string(text)
	list, err := output.parse()
	if err != nil {
		return nil, err
	}
	if remark != "" {
		s.opts.Warn(path + " says: " + remark)
	}
	if list.hostVars != nil {
		return output, nil
	}
	hosts := list.hosts()
	answers := make([][]byte, len(hosts))
	calls := pool.New().WithMaxGoroutines(scriptsAtOnce).WithContext(ctx).WithCancelOnError().WithFirstError()
	for i, host := range hosts {
		calls.Go(func(ctx context.Context) (err error) {
			answers[i], _, err = runScript(ctx, s.opts.Dir, abs, "--host", host)
			if err != nil {
				return fmt.Errorf("with --host %s, %w", host, err)
			}
			return nil
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	output.Hosts = map[string]json.RawMessage{}
	for i, answer := range answers {
		output.Hosts[hosts[i]] = hostAnswer(answer)
	}
	_, err = output.parse()
	return output, err
}

// hostAnswer returns an answer to --host as JSON, if it can. Ansible takes YAML
// there too, and nothing stands for no variables.
func hostAnswer(text []byte) json.RawMessage {
	if json.Valid(text) {
		return text
	}
	root, err := yaml11.Parse("", text)
	if err != nil {
		return text
	}
	// A tag such as !vault or !unsafe would be lost.
	tagged := root.Walk(func(n *yaml11.Node) error {
		if n.Tag != "" {
			return errors.ErrUnsupported
		}
		return nil
	})
	converted, err := json.Marshal(root.Value())
	if err != nil || tagged != nil {
		return text
	}
	return converted
}
