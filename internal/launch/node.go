package launch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"bridge/clouds"
	"bridge/internal/action"
	"bridge/internal/deploy"
	"bridge/internal/openstack/rest"
	"bridge/internal/record"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

// NodeOptions describe a new server. Flavors, images, networks and volumes go by
// name or by ID.
type NodeOptions struct {
	Name           string
	CloudsFile     string // by default the inventory's
	Cloud, Region  string
	Flavor, Image  string
	Networks       []string
	SecurityGroups []string
	Zone           string
	Metadata       map[string]string
	ConfigDrive    bool

	FloatingIP      bool
	FloatingNetwork string   // by default the only external one
	Volumes         []string // existing ones to attach; they are never deleted
	BootFromVolume  bool
	VolumeSize      int // of the boot volume, in GiB

	LoginUser      string   // the image's user, if it is not one of the usual ones
	Bootstrap      string   // a script to run before the playbooks
	Playbooks      []string // by default the configured ones
	Timeout        time.Duration
	AllowDuplicate bool
	Keep           bool // delete nothing after a failure

	Engines   action.Engines
	Stop      <-chan struct{}   // once closed, the launch fails
	Progress  func(line string) // with secrets masked and control characters escaped
	Observers []record.Observer // of the playbooks
	Warn      func(string)
}

// Launched says how a launch ended. Its free text is masked.
type Launched struct {
	Status  record.Status `json:"status"`
	Reason  string        `json:"reason"` // why it is not ok
	Name    string        `json:"name"`
	ID      string        `json:"id"`
	Host    string        `json:"host"` // in the inventory: Name, or ID if servers share the name
	Cloud   string        `json:"cloud"`
	Region  string        `json:"region"`
	Address string        `json:"address"`
	Records []Record      `json:"records"`
	Run     *record.Run   `json:"run,omitempty"` // of the playbooks
	Deleted []Resource    `json:"deleted"`
	Left    []Resource    `json:"left"` // what was kept after a failure, or could not be deleted
	// Converged is set if the run failed but the server itself converged, so that it is kept.
	Converged bool `json:"converged,omitempty"`
}

// A node is a launch under way.
type node struct {
	NodeOptions
	result Launched
	tag    string // names the keypair, and marks whatever else this launch creates

	gen    *site.Generation
	client *remote.Client
	chosen []site.Playbook // the playbooks that converge the server
	script []byte
	key    ssh.PublicKey // bridge's own

	region   *clouds.Region
	conn     *clouds.Connection
	request  rest.Fields // the server, for Nova
	floating string      // the ID of the network for its floating IP, if any

	made     []made
	server   clouds.Server
	host     *inventory.Host
	listed   bool // the inventory has listed the server
	hostKeys []ssh.PublicKey
}

var errInterrupted = errors.New("interrupted")

// A keptError is a failure elsewhere in a run that converged the server, which is
// no reason to delete it.
type keptError struct{ error }

// Node creates a server and converges it. An error means that nothing was
// created; whatever goes wrong later is in the result, after a rollback. When ctx
// ends, even the rollback is given up.
func Node(ctx context.Context, cfg *config.Config, opts NodeOptions) (*Launched, error) {
	n := &node{NodeOptions: opts, tag: "bridge-launch-" + strings.ToLower(rand.Text()[:12])}
	defer n.close()
	work, cancel := deploy.UntilClosed(ctx, opts.Stop)
	defer cancel()
	if err := n.prepare(work, cfg); deploy.Closed(n.Stop) {
		return nil, deploy.ErrInterrupted
	} else if err != nil {
		return nil, errors.New(n.masked(err.Error()))
	}
	n.result = Launched{
		Status: record.OK, Name: n.Name, Cloud: n.region.Cloud, Region: n.region.Name,
		Records: []Record{}, Deleted: []Resource{}, Left: []Resource{},
	}
	n.gen.Audit() // audit now, since the server is created before any run begins
	n.say("launching %s in %s", n.Name, place(n.region))
	err := n.launch(ctx, work)
	if _, kept := errors.AsType[keptError](err); kept {
		n.result.Status, n.result.Reason, n.result.Converged = record.Failed, n.masked(err.Error()), true
		n.result.Records = records(n.Name, n.server, n.hostKeys)
		n.undo(ctx, n.made[0])
		n.keep(n.made[1:], "kept, since it converged")
	} else if err != nil {
		n.result.Status = record.Failed
		if deploy.Closed(n.Stop) {
			n.result.Status, err = record.Interrupted, errInterrupted
		}
		n.result.Reason = n.masked(err.Error())
		n.rollBack(ctx)
	} else {
		n.result.Records = records(n.Name, n.server, n.hostKeys)
		n.undo(ctx, n.made[0]) // the keypair is needed only for the first login
	}
	return &n.result, nil
}

// launch takes the steps in order. Those that create something get the lasting context, which an
// interruption does not cancel, so that the rollback knows what they made.
func (n *node) launch(lasting, work context.Context) error {
	for _, step := range []struct {
		do  func(context.Context) error
		ctx context.Context
	}{
		{n.createKeypair, lasting},
		{n.createServer, lasting},
		{n.awaitActive, work},
		{n.createFloatingIP, lasting},
		{n.locate, work},
		{n.trust, work},
		{n.logIn, work},
		{n.bootstrap, work},
		{n.converge, work},
	} {
		if deploy.Closed(n.Stop) {
			return errInterrupted
		}
		if err := step.do(step.ctx); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) close() {
	if n.client != nil {
		n.client.Close()
	}
	if n.gen != nil {
		n.gen.Close()
	}
}

func (n *node) masked(text string) string {
	if n.gen == nil {
		return text
	}
	return n.gen.Mask.String(text)
}

func (n *node) say(format string, args ...any) {
	n.Progress(plain.Line(n.masked(fmt.Sprintf(format, args...))))
}

// A notYet error tells await to try again, and says why.
type notYet struct{ error }

// await calls try until it returns anything but notYet, for no longer than a
// limit. Now and then it says why it is still waiting.
func (n *node) await(ctx context.Context, what string, limit time.Duration, try func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	start, told := time.Now(), time.Now()
	var cause error
	for pause := 200 * time.Millisecond; limited.Err() == nil; pause = min(2*pause, 3*time.Second) {
		err := try(limited)
		waiting, again := errors.AsType[notYet](err)
		if !again {
			return err
		}
		if cause == nil || limited.Err() == nil { // an attempt that the limit cut short has no useful error
			cause = waiting.error
		}
		if time.Since(told) >= 15*time.Second {
			told = time.Now()
			n.say("still waiting for %s after %s: %v", what, time.Since(start).Round(time.Second), cause)
		}
		select {
		case <-limited.Done():
		case <-time.After(pause):
		}
	}
	if ctx.Err() != nil {
		return errInterrupted
	}
	return fmt.Errorf("gave up waiting for %s after %s: %w", what, limit, cause)
}
