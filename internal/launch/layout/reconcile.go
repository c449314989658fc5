package layout

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"bridge/clouds"
	"bridge/internal/openstack/rest"
	"bridge/internal/text/suggest"
	"bridge/runner"
)

// Options say how a cloud is reconciled.
type Options struct {
	Noop      bool
	Stop      <-chan struct{}       // once closed, no more changes start
	Downloads *Downloads            // shared by the clouds of a run
	Each      func(runner.Resource) // receives every outcome, unchanged ones included
}

// A change is what one item asks of a cloud.
type change struct {
	verb   string // create, update or delete
	detail string
	apply  func(context.Context) error
}

// A session is one cloud being reconciled.
type session struct {
	Options
	conn    *clouds.Connection
	pending map[string]bool   // what a dry run would have created so far
	domains map[string]string // of the layout's projects, by "project NAME"
}

// Reconcile creates and updates resources in dependency order, and then deletes
// the absent ones in reverse. A failure does not stop the other items, but
// nothing is deleted from a list in which a replacement could not be made.
func (c *Cloud) Reconcile(ctx context.Context, conn *clouds.Connection, opts Options) {
	s := &session{Options: opts, conn: conn, pending: map[string]bool{}, domains: map[string]string{}}
	for _, e := range c.entries {
		if p, ok := e.item.(*project); ok {
			s.domains["project "+p.Name] = p.Domain
		}
	}
	incomplete := map[*list]bool{}
	for _, e := range c.entries {
		if !e.absent() {
			err := s.settle(ctx, e, nil)
			incomplete[e.list] = incomplete[e.list] || err != nil && !errors.Is(err, errFixed)
		}
	}
	for _, e := range slices.Backward(c.entries) {
		var hold error
		if incomplete[e.list] {
			hold = runner.Blocked.Errorf("not deleted, since another entry of %s failed", e.list.key)
		}
		if e.absent() {
			_ = s.settle(ctx, e, hold)
		}
	}
}

// settle plans one entry, makes its change, and reports the outcome. If hold is not nil, a change
// is not made, and hold is the reason.
func (s *session) settle(ctx context.Context, e entry, hold error) (err error) {
	outcome := runner.Resource{Name: e.String(), Status: runner.Unchanged}
	defer func() {
		if err != nil {
			outcome.Status, outcome.Message = runner.StatusOf(err), err.Error()
		}
		s.Each(outcome)
	}()
	select {
	case <-s.Stop:
		return runner.Blocked.Errorf("the run was interrupted")
	default:
	}
	c, err := e.plan(ctx, s)
	switch {
	case err != nil || c == nil:
		return err
	case hold != nil:
		return hold
	case s.Noop:
		s.pending[e.String()] = c.verb == "create"
		outcome.Status, outcome.Message = runner.WouldChange, strings.TrimSpace(c.verb+" "+c.detail)
		return nil
	}
	if err := c.apply(ctx); err != nil {
		// The reply may have been lost, or another region may have made the same change in a
		// shared Keystone. So check whether the change is there, and do not send it again.
		conflict := rest.Status(err) == http.StatusConflict
		if !conflict && !rest.Uncertain(err) || !s.isUpToDate(ctx, e) {
			return fmt.Errorf("cannot %s it: %w", c.verb, err)
		} else if conflict {
			return nil
		}
	}
	outcome.Status, outcome.Message = runner.Changed, strings.TrimSpace(c.verb+"d "+c.detail)
	return nil
}

func (s *session) isUpToDate(ctx context.Context, e entry) bool {
	c, err := e.plan(ctx, s)
	return c == nil && err == nil
}

// errFixed marks a difference that only deleting the resource would remove.
var errFixed = errors.New("that cannot be changed in place, so correct the layout, or mark it absent for one run")

func fixed(format string, args ...any) error {
	return fmt.Errorf("%s; %w", fmt.Sprintf(format, args...), errFixed)
}

func creation[T any](c rest.Collection[T], fields rest.Fields) *change {
	return &change{verb: "create", apply: func(ctx context.Context) error {
		_, err := c.Create(ctx, fields)
		return err
	}}
}

func deletion[T any](c rest.Collection[T], id string) *change {
	return &change{verb: "delete", apply: func(ctx context.Context) error { return c.Delete(ctx, id) }}
}

// existence plans the creation or deletion of a resource that was or was not found.
func existence[T rest.Resource](it item, c rest.Collection[T], found *T, fields rest.Fields) *change {
	switch {
	case it.absent() && found != nil:
		return deletion(c, (*found).Identity().ID)
	case !it.absent() && found == nil:
		return creation(c, fields)
	}
	return nil
}

// descriptionChange plans a change of description, if one is given and differs.
func descriptionChange(c rest.Collection[described], method string, found *described, want *string) *change {
	if want == nil || *want == found.Description {
		return nil
	}
	return &change{"update", "description", func(ctx context.Context) error {
		return c.Update(ctx, method, found.ID, rest.Fields{"description": *want})
	}}
}

type described struct {
	rest.Named
	Description string
	DomainID    string `json:"domain_id"` // in Keystone
}

// only returns the one resource of a list that matches, or nil if none does.
func only[T rest.Resource](noun, name string, all []T, match func(rest.Named) bool) (*T, error) {
	found := slices.DeleteFunc(slices.Clone(all), func(r T) bool { return !match(r.Identity()) })
	switch len(found) {
	case 0:
		return nil, nil
	case 1:
		return &found[0], nil
	}
	return nil, fmt.Errorf("%d %ss are called %q: %s; rename or delete all but one", len(found), noun, name, strings.Join(rest.Describe(found), ", "))
}

// owned finds a resource of the login's own project. An administrator sees those
// of every project, each with a security group called default.
func owned[T rest.Resource](ctx context.Context, c rest.Collection[T], name string) (*T, error) {
	project, err := rest.Project(c.Service)
	if err != nil {
		return nil, err
	}
	all, err := c.List(ctx, url.Values{"name": {name}})
	if err != nil {
		return nil, err
	}
	return only(c.Noun, name, all, func(r rest.Named) bool { return r.Name == name && r.Project() == project })
}

// pendingID stands for the ID of a resource that a dry run has not created.
const pendingID = "pending"

// refer returns the ID of a Neutron resource that an item names: the project's
// own, or else any that it can see by that name or ID.
func (s *session) refer(ctx context.Context, noun, name string) (string, error) {
	if s.pending[noun+" "+name] {
		return pendingID, nil
	}
	c := rest.Neutron[rest.Named](s.conn, noun)
	found, err := owned(ctx, c, name)
	var all []rest.Named
	if found == nil && err == nil {
		all, err = c.List(ctx, nil)
		if err == nil {
			found, err = only(noun, name, all, func(r rest.Named) bool { return r.Name == name || r.ID == name })
		}
	}
	if err != nil {
		return "", err
	} else if found != nil {
		return found.ID, nil
	}
	var names []string
	for _, r := range all {
		names = append(names, r.Name)
	}
	return "", missing(noun, name, suggest.Or(name, names, "add it to the layout, or correct the name"))
}

func missing(noun, name, remedy string) error { return fmt.Errorf("no %s %q; %s", noun, name, remedy) }
