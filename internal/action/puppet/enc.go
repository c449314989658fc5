package puppet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v4"

	"bridge/internal/site"
	"bridge/internal/system/memo"
	"bridge/internal/system/program"
	"bridge/internal/yaml11"
)

// encProcesses is how many copies of the ENC run ahead of the hosts' turns.
const encProcesses = 8

// A classifier asks the site's ENC about each host, once in a generation.
type classifier struct {
	command []string
	set     func(*exec.Cmd) // where and as whom it runs
	asUser  string          // says whom it runs as, if that is not bridge
	timeout time.Duration
	ctx     context.Context // ends with the generation
	cancel  context.CancelFunc
	ahead   sync.WaitGroup
	answers memo.Map[string, *classification] // by certname
}

// A classification is the ENC's answer for one host.
type classification struct {
	text        []byte // as printed, for Puppet to read on the host
	environment string
	parameters  map[string]any
}

// encCommand returns the program that puppet.enc names, with its arguments.
func encCommand(g *site.Generation, setting string) ([]string, error) {
	command := []string{setting}
	if _, err := os.Stat(g.Moved(setting)); err != nil {
		command = strings.Fields(setting) // as a master reads external_nodes
	}
	if _, err := exec.LookPath(g.Moved(command[0])); err != nil {
		return nil, fmt.Errorf("%s is not a program; make it executable, or correct puppet.enc or the master's external_nodes", command[0])
	}
	return command, nil
}

// newClassifier runs puppet.enc as bridge's user. The master's external_nodes runs as the compiler's user, who
// may be able to edit it and must not gain root that way.
func newClassifier(ctx context.Context, g *site.Generation, m *master) (*classifier, error) {
	command, err := encCommand(g, encOf(g, m))
	if err != nil {
		return nil, err
	}
	c := &classifier{command: command, timeout: programTimeout}
	if g.Puppet.ENC == "" {
		c.asUser = " as the user " + m.user.Name
	}
	c.set = func(cmd *exec.Cmd) {
		if cmd.Dir = g.Dir(); c.asUser != "" {
			cmd.Dir = "/"
			m.user.Impersonate(cmd)
		}
		g.ShowRef(cmd)
	}
	c.ctx, c.cancel = context.WithCancel(ctx)
	return c, nil
}

// Close ends the programs that are still running.
func (c *classifier) Close() error {
	c.cancel()
	c.ahead.Wait()
	return nil
}

// askAhead starts asking about some hosts. Nothing waits for it, so an ENC that
// hangs for one host holds up no other.
func (c *classifier) askAhead(certnames []string) {
	queue := make(chan string, len(certnames))
	for _, name := range certnames {
		queue <- name
	}
	close(queue)
	for range encProcesses {
		c.ahead.Go(func() {
			for name := range queue {
				_, _ = c.classify(name) // the host's turn reports an error
			}
		})
	}
}

func (c *classifier) classify(certname string) (*classification, error) {
	return c.answers.Get(certname, func() (*classification, error) {
		found, err := c.ask(certname)
		if err != nil {
			return nil, fmt.Errorf("the ENC failed: %w; try %s %s%s", err, strings.Join(c.command, " "), certname, c.asUser)
		}
		return found, nil
	})
}

func (c *classifier) ask(certname string) (*classification, error) {
	text, err := program.Command{Args: append(slices.Clip(c.command), certname), Timeout: c.timeout, Adjust: c.set}.Output(c.ctx)
	if err != nil {
		return nil, err
	}
	root, err := yaml11.Parse("its answer", text)
	if err != nil {
		return nil, err
	}
	if root.Kind != yaml11.Map {
		return nil, fmt.Errorf("it printed %s, and not a mapping with classes, parameters or environment", root.Kind)
	}
	found := &classification{text: text}
	for _, p := range root.Pairs {
		switch strings.TrimPrefix(p.Key.Text, ":") { // an ENC in Ruby may print its keys as symbols
		case "environment":
			if p.Value.Kind != yaml11.Null {
				err = p.Value.Decode(&found.environment)
			}
		case "parameters":
			found.parameters, _ = p.Value.Value().(map[string]any)
		}
	}
	return found, err
}

// withoutEnvironment returns the answer as it would be if it named none.
func (c *classification) withoutEnvironment() (*classification, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(c.text, &document); err != nil {
		return nil, fmt.Errorf("cannot take the environment out of the ENC's answer: %w", err)
	}
	root := document.Content[0]
	for i := len(root.Content) - 2; i >= 0; i -= 2 {
		if strings.TrimPrefix(root.Content[i].Value, ":") == "environment" {
			root.Content = slices.Delete(root.Content, i, i+2)
		}
	}
	text, err := yaml.Marshal(root)
	return &classification{text: text, parameters: c.parameters}, err
}
