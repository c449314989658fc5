package launch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"bridge/internal/openstack/rest"
)

// lookupTime is how long a resource may take to appear after the reply to its creation was lost.
const lookupTime = time.Minute

// A server is the part of Nova's answer that a launch follows.
type server struct {
	rest.Named
	Status  string
	KeyName string `json:"key_name"`
	Task    string `json:"OS-EXT-STS:task_state"`
	Fault   struct{ Message string }
}

func (n *node) servers() rest.Collection[server] {
	return rest.Collection[server]{Service: n.conn.Compute, Noun: "server", Path: "servers", Key: "server", Detail: true}
}

// namesakes returns the region's servers that have the new one's name.
func (n *node) namesakes(ctx context.Context) ([]server, error) {
	all, err := n.servers().List(ctx, url.Values{"name": {regexp.QuoteMeta(n.Name)}}) // Nova takes a regular expression
	return slices.DeleteFunc(all, func(s server) bool { return !strings.EqualFold(s.Name, n.Name) }), err
}

// A creation says how to make one thing, find it again and remove it.
type creation struct {
	Resource // without its ID
	create   func() (id string, err error)
	find     func(context.Context) (id string, err error) // "" if it does not exist
	remove   func(ctx context.Context, id string) error
}

// create sends the request only once. If the reply is lost, it looks for the resource by the
// launch's tag, which nothing else has.
func (n *node) create(ctx context.Context, c creation) (id string, err error) {
	id, err = c.create()
	if rest.Uncertain(err) {
		n.say("no answer to the request for the %s (%v); looking for it", c.Kind, err)
		lookupErr := n.await(ctx, "it to appear", min(n.Timeout, lookupTime), func(ctx context.Context) (err error) {
			id, err = c.find(ctx)
			if err != nil {
				return notYet{err}
			} else if id == "" {
				return notYet{errors.New("the cloud does not list it")}
			}
			return nil
		})
		if lookupErr != nil {
			c.Reason = "its request got no answer, so it may yet appear, marked " + n.tag
			n.result.Left = append(n.result.Left, c.Resource)
			return "", fmt.Errorf("cannot create the %s: %w; %w", c.Kind, err, lookupErr)
		}
	} else if err != nil {
		return "", fmt.Errorf("cannot create the %s: %w", c.Kind, err)
	}
	c.ID = id
	n.made = append(n.made, made{c.Resource, c.remove})
	n.say("created %s", c.Resource)
	return id, nil
}

func (n *node) createKeypair(ctx context.Context) error {
	keypairs := rest.Keypairs(n.conn)
	_, err := n.create(ctx, creation{
		Resource: Resource{Kind: "keypair"},
		create: func() (string, error) {
			_, err := keypairs.Create(ctx, rest.Fields{"name": n.tag, "public_key": authorized(n.key)})
			return n.tag, err
		},
		find: func(ctx context.Context) (string, error) {
			if found, err := keypairs.Get(ctx, n.tag); found == nil {
				return "", err
			}
			return n.tag, nil
		},
		remove: keypairs.Delete,
	})
	return err
}

func authorized(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func (n *node) createServer(ctx context.Context) (err error) {
	n.result.ID, err = n.create(ctx, creation{
		Resource: Resource{Kind: "server", Name: n.Name},
		create:   func() (string, error) { return idOf(n.servers().Create(ctx, n.request)) },
		find: func(ctx context.Context) (string, error) {
			all, err := n.namesakes(ctx)
			return first(all, func(s server) bool { return s.KeyName == n.tag }), err
		},
		remove: n.deleteServer,
	})
	return err
}

func idOf[T rest.Resource](resource *T, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return (*resource).Identity().ID, nil
}

// first returns the ID of the first resource that matches, or "".
func first[T rest.Resource](all []T, match func(T) bool) string {
	if i := slices.IndexFunc(all, match); i >= 0 {
		return all[i].Identity().ID
	}
	return ""
}

func (n *node) awaitActive(ctx context.Context) error {
	last := ""
	return n.await(ctx, "the server to be ACTIVE", n.Timeout, func(ctx context.Context) error {
		s, err := n.servers().Get(ctx, n.result.ID)
		switch {
		case err != nil:
			return notYet{err}
		case s == nil || s.Status == "DELETED":
			return errors.New("someone else deleted the server; find out who, and launch it again")
		case s.Status == "ERROR":
			return fmt.Errorf("the cloud could not build the server: %s; try another --flavor or --az, or ask its operators", s.Fault.Message)
		}
		if state := strings.TrimSpace(s.Status + " " + s.Task); state != last {
			last = state
			n.say("the server is %s", state)
		}
		if s.Status != "ACTIVE" {
			return notYet{errors.New("it is " + last)}
		}
		return nil
	})
}

// deleteServer returns once the server, and with it its ports, has gone.
func (n *node) deleteServer(ctx context.Context, id string) error {
	asked := false
	return n.await(ctx, "the server to go", max(n.Timeout, lookupTime), func(ctx context.Context) error {
		if !asked {
			err := n.servers().Delete(ctx, id)
			if rest.Uncertain(err) || rest.Status(err) == http.StatusConflict {
				return notYet{err}
			} else if err != nil {
				return err
			}
			asked = true
		}
		s, err := n.servers().Get(ctx, id)
		if err != nil {
			return notYet{err}
		} else if s != nil && !strings.HasSuffix(s.Status, "DELETED") {
			return notYet{errors.New("it is still " + s.Status)}
		}
		return nil
	})
}

func (n *node) createFloatingIP(ctx context.Context) error {
	if n.floating == "" {
		return nil
	}
	query := url.Values{"device_id": {n.result.ID}}
	if networks, ok := n.request["networks"].([]rest.Fields); ok {
		query.Set("network_id", fmt.Sprint(networks[0]["uuid"]))
	}
	ports, err := rest.Ports(n.conn).List(ctx, query)
	if err != nil {
		return err
	} else if len(ports) == 0 {
		return errors.New("the server has no port for a floating IP; give it a --network")
	}
	floating := rest.FloatingIPs(n.conn)
	_, err = n.create(ctx, creation{
		Resource: Resource{Kind: "floating IP"},
		create: func() (string, error) {
			return idOf(floating.Create(ctx, rest.Fields{"floating_network_id": n.floating, "port_id": ports[0].ID, "description": n.tag}))
		},
		find: func(ctx context.Context) (string, error) {
			all, err := floating.List(ctx, url.Values{"port_id": {ports[0].ID}})
			return first(all, func(ip rest.FloatingIP) bool { return ip.Description == n.tag }), err
		},
		remove: floating.Delete,
	})
	return err
}
