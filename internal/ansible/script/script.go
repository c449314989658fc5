// Package script runs an inventory script by Ansible's protocol.
package script

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/sourcegraph/conc/pool"

	"bridge/internal/ansible/source"
	"bridge/internal/yaml11"
)

const (
	defaultTimeout = time.Minute
	callsAtOnce    = 8 // of --host
)

// Options say how scripts are run.
type Options struct {
	Dir     string         // their working directory
	Timeout time.Duration  // for all calls of one script; a minute if zero
	Parser  *source.Parser // checks their output, and receives their warnings
}

// An Output is all that a script has printed.
type Output struct {
	List  string                     `json:"list"`
	Hosts map[string]json.RawMessage `json:"hosts,omitempty"` // the answers to --host
}

// IsProgram reports whether a file starts as a script or a binary does.
func IsProgram(file string) bool {
	f, err := os.Open(file)
	if err != nil {
		return false
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 8))
	head = bytes.TrimPrefix(head, []byte("\ufeff"))
	return bytes.HasPrefix(head, []byte("#!/")) || bytes.HasPrefix(head, []byte("#! /")) || bytes.HasPrefix(head, []byte("\x7fELF"))
}

// Ask runs a script with --list, and then with --host for each host unless the list
// has their variables. Messages call the script by path, and abs is what is run.
// Callers can match ErrLoop.
func Ask(ctx context.Context, path, abs string, opts Options) (*Output, error) {
	if err := checkNoLoop(abs); err != nil {
		return nil, err
	}
	timeout := cmp.Or(opts.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it did not finish in %s; if it is only slow, raise inventory.scripts.timeout", timeout))
	defer cancel()
	text, remark, err := run(ctx, opts.Dir, abs, "--list")
	if err != nil {
		return nil, err
	}
	if len(text) == 0 {
		return nil, errors.New("it printed nothing; print {} if there are no hosts")
	}
	output := &Output{List: string(text)}
	list, err := opts.Parser.ParseOutput(path, output.List, output.Hosts)
	if err != nil {
		return nil, err
	}
	if remark != "" {
		opts.Parser.Warn(path + " says: " + remark)
	}
	if list.HostVars != nil {
		return output, nil
	}
	hosts := list.Hosts()
	answers := make([][]byte, len(hosts))
	calls := pool.New().WithMaxGoroutines(callsAtOnce).WithContext(ctx).WithCancelOnError().WithFirstError()
	for i, host := range hosts {
		calls.Go(func(ctx context.Context) (err error) {
			answers[i], _, err = run(ctx, opts.Dir, abs, "--host", host)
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
	_, err = opts.Parser.ParseOutput(path, output.List, output.Hosts)
	return output, err
}

// hostAnswer converts an answer to --host to JSON, since Ansible accepts YAML and an
// empty answer too. An answer that cannot be converted is returned as it is.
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
