package launch

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/crypto/ssh"

	"bridge/internal/openstack/rest"
	"bridge/internal/remote"
	"bridge/internal/remote/route"
	"bridge/internal/text/lines"
	"bridge/inventory"
	"bridge/runner"
)

// trust waits for sshd, and records the keys that the server printed on its
// console, which reaches bridge by the cloud's API and not by the network.
func (n *node) trust(ctx context.Context) error {
	n.say("waiting for SSH on %s", n.host.Address)
	if _, err := n.scan(ctx); err != nil {
		return err
	}
	source, patience, acceptNew := "from the console log", n.Timeout, n.gen.SSH.HostKeys == "accept-new"
	if acceptNew {
		patience = min(patience, n.gen.SSH.ConnectTimeout)
	}
	err := n.await(ctx, "host keys in the console log", patience, func(ctx context.Context) (err error) {
		n.hostKeys, err = n.conn.ConsoleHostKeys(ctx, n.server.ID)
		switch status := rest.Status(err); {
		case len(n.hostKeys) > 0:
			return nil
		case status == http.StatusForbidden || status == http.StatusNotImplemented:
			return err
		}
		return notYet{cmp.Or(err, errors.New("it has none"))}
	})
	if err != nil && !acceptNew {
		return fmt.Errorf("%w; use an image whose cloud-init prints them, or set ssh.host_keys: accept-new", err)
	}
	// cloud-init may have replaced the image's keys since sshd first answered.
	shown, scanErr := n.scan(ctx)
	if scanErr != nil {
		return scanErr
	}
	if cert, ok := shown.(*ssh.Certificate); ok {
		shown = cert.Key
	}
	if err != nil {
		source, n.hostKeys = "on first contact", []ssh.PublicKey{shown}
	}
	if !slices.ContainsFunc(n.hostKeys, func(key ssh.PublicKey) bool { return bytes.Equal(key.Marshal(), shown.Marshal()) }) {
		return fmt.Errorf("%s shows the host key %s, which is not in the server's console log; find out what answers at that address", n.host.Address, remote.Fingerprint(shown))
	}
	if err := n.client.Trust(n.host, n.hostKeys...); err != nil {
		return err
	}
	n.say("trusted the host key %s, %s", remote.Fingerprint(shown), source)
	return nil
}

func (n *node) scan(ctx context.Context) (key ssh.PublicKey, err error) {
	err = n.await(ctx, "SSH", n.Timeout, func(ctx context.Context) (err error) {
		if key, err = n.client.Scan(ctx, n.host); err != nil {
			return notYet{err}
		}
		return nil
	})
	return key, err
}

// imageUsers are those of the common cloud images.
var imageUsers = []string{"ubuntu", "debian", "cloud-user", "centos", "rocky", "almalinux", "fedora", "admin"}

// userHint matches the message that cloud-init prints in place of letting root log in.
var userHint = regexp.MustCompile(`login as the user \\?"([\w.-]+)`)

//go:embed admit.sh
var admitScript string

// logIn makes sure that later runs can log in. If the image does not let their user in, it logs in
// as the image's own user and adds the key and the sudo rule.
func (n *node) logIn(ctx context.Context) error {
	usual, err := n.gen.Routes.Of(n.host)
	if err != nil {
		return err
	}
	user, through := usual.User, ""
	try := func(ctx context.Context, h *inventory.Host) error {
		return n.run(ctx, h, remote.Job{Command: "true"}, io.Discard)
	}
	var other *inventory.Host
	err = n.await(ctx, "a login", n.Timeout, func(ctx context.Context) error {
		first := try(ctx, n.host)
		if first == nil {
			other = nil
			return nil
		}
		users := append([]string{"root"}, imageUsers...)
		if hint := userHint.FindStringSubmatch(first.Error()); n.LoginUser != "" {
			users = []string{n.LoginUser}
		} else if hint != nil {
			users = hint[1:]
		}
		for _, name := range users {
			other, through = route.FirstLogin(n.host, name), name
			if (name != user || usual.Keys.Named) && try(ctx, other) == nil {
				return nil
			}
		}
		return notYet{fmt.Errorf("%w; nor could bridge become root as %s; name the image's user with --login-user", first, strings.Join(users, ", "))}
	})
	if err == nil && other != nil {
		n.say("logged in as %s, to let %s in", through, user)
		if err := n.admit(ctx, other, usual); err != nil {
			return fmt.Errorf("cannot let %s in: %w", user, err)
		}
		err = n.await(ctx, "a login as "+user, min(n.Timeout, lookupTime), func(ctx context.Context) error {
			if err := try(ctx, n.host); err != nil {
				return notYet{err}
			}
			return nil
		})
	}
	if err == nil {
		n.say("logged in as %s", user)
	}
	return err
}

// admit authorizes the key of later runs for their user.
func (n *node) admit(ctx context.Context, through *inventory.Host, usual *route.Route) error {
	key, err := n.client.PublicKeyOf(usual)
	if err != nil {
		return err
	}
	command := fmt.Sprintf("user=%s key=%s\n%s", shellescape.Quote(usual.User), shellescape.Quote(authorized(key)), admitScript)
	return n.run(ctx, through, remote.Job{Command: command}, io.Discard)
}

func (n *node) bootstrap(ctx context.Context) error {
	if n.Bootstrap == "" {
		return nil
	}
	n.say("running %s", n.Bootstrap)
	said := lines.NewWriter(func(line []byte) { n.say("  %s", bytes.TrimRight(line, "\r\n")) })
	defer said.Flush()
	output := n.gen.Mask.Writer(said) // a secret may span lines
	defer output.Close()
	// /run is often noexec, so the script cannot start itself by its #! line.
	interpreter := []string{"sh"}
	if line, _, _ := bytes.Cut(n.script, []byte("\n")); bytes.HasPrefix(line, []byte("#!")) {
		interpreter = strings.Fields(string(line[2:]))
	}
	job := remote.Job{Command: shellescape.QuoteCommand(interpreter) + ` "$BRIDGE_JOB/bootstrap"`, Files: []remote.File{{Name: "bootstrap", Data: n.script}}}
	if err := n.run(ctx, n.host, job, output); err != nil {
		return fmt.Errorf("%s failed: %w", n.Bootstrap, err)
	}
	return nil
}

// run runs a job as root, unless the host has been disabled meanwhile.
func (n *node) run(ctx context.Context, h *inventory.Host, job remote.Job, log io.Writer) error {
	if err := n.enabled(n.host); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, n.gen.Timeout+n.client.Grace())
	defer cancel()
	session := n.client.Begin(runner.Task{Host: h, Timeout: n.gen.Timeout, Proceed: func() error { return n.enabled(n.host) }}, log)
	defer session.Close()
	var tail lines.Tail
	job.Unlocked, job.Output = true, &tail
	exit, err := session.Run(ctx, job)
	if err == nil && exit.Code != 0 {
		return errors.New(strings.TrimSuffix(fmt.Sprintf("exit status %d: %s", exit.Code, tail.Last()), ": "))
	}
	return err
}
