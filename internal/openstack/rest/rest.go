// Package rest lists, creates and deletes OpenStack resources. The services
// differ little in how they do that, so one Collection serves for all of them.
package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"bridge/internal/openstack/pages"
)

const requestTimeout = 2 * time.Minute

// A Service returns a client, as the methods of clouds.Connection do.
type Service func() (*gophercloud.ServiceClient, error)

// Fields are the body of a request.
type Fields = map[string]any

// A Collection is the resources under one path of a service. T holds the fields
// of a resource that the caller needs.
type Collection[T any] struct {
	Service Service
	Noun    string // what messages call a resource, such as "security group"
	Path    string // such as "security-groups"
	Key     string // the JSON key around one resource; with an s added, around a list
	Detail  bool   // the full listing is at Path/detail
	Bare    bool   // one resource is not wrapped, as in Glance
}

// Do sends one request to a path under the collection, which it escapes, and
// decodes the reply into out unless that is nil.
func (c Collection[T]) Do(ctx context.Context, method string, under []string, query url.Values, body, out any) error {
	client, err := c.Service()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	address := client.ServiceURL(c.Path)
	for _, part := range under {
		address += "/" + url.PathEscape(part)
	}
	if len(query) > 0 {
		address += "?" + query.Encode()
	}
	_, err = client.Request(ctx, method, address, &gophercloud.RequestOpts{JSONBody: body, JSONResponse: out, OkCodes: []int{200, 201, 202, 204}})
	return Explain(err)
}

// List returns every page of the resources that a query selects.
func (c Collection[T]) List(ctx context.Context, query url.Values) ([]T, error) {
	var under []string
	if c.Detail {
		under = []string{"detail"}
	}
	all, err := pages.All[T](c.Key+"s", query, func(_ int, query url.Values, reply any) error {
		return c.Do(ctx, http.MethodGet, under, query, nil, reply)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot list %ss: %w", c.Noun, err)
	}
	return all, nil
}

// one sends a request whose reply is one resource.
func (c Collection[T]) one(ctx context.Context, method string, under []string, fields Fields) (*T, error) {
	var body any
	if fields != nil && c.Bare {
		body = fields
	} else if fields != nil {
		body = Fields{c.Key: fields}
	}
	var reply json.RawMessage
	if err := c.Do(ctx, method, under, nil, body, &reply); err != nil {
		return nil, err
	}
	if !c.Bare {
		var wrapper map[string]json.RawMessage
		_ = json.Unmarshal(reply, &wrapper)
		reply = wrapper[c.Key]
	}
	var resource T
	if err := json.Unmarshal(reply, &resource); err != nil {
		return nil, fmt.Errorf("the reply holds no %s: %w", c.Noun, err)
	}
	return &resource, nil
}

// Get returns a resource, or nil if there is none with that ID.
func (c Collection[T]) Get(ctx context.Context, id string) (*T, error) {
	resource, err := c.one(ctx, http.MethodGet, []string{id}, nil)
	if Status(err) == http.StatusNotFound {
		return nil, nil
	}
	return resource, err
}

// Create makes a resource. If the error is Uncertain, it may exist all the same.
func (c Collection[T]) Create(ctx context.Context, fields Fields) (*T, error) {
	return c.one(ctx, http.MethodPost, nil, fields)
}

// Update changes some fields, by PUT or PATCH.
func (c Collection[T]) Update(ctx context.Context, method, id string, fields Fields) error {
	_, err := c.one(ctx, method, []string{id}, fields)
	return err
}

// Delete removes a resource. One that is gone already is no error.
func (c Collection[T]) Delete(ctx context.Context, id string) error {
	if err := c.Do(ctx, http.MethodDelete, []string{id}, nil, nil, nil); Status(err) != http.StatusNotFound {
		return err
	}
	return nil
}

// A refusal is a service's answer to a request that it did not carry out.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", r.status, http.StatusText(r.status), r.message), ": ")
}

// Explain reduces a service's refusal to its status and its own message.
func Explain(err error) error {
	reply, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	if !ok {
		return err
	}
	r := &refusal{reply.Actual, strings.Join(strings.Fields(string(reply.Body)), " ")}
	var wrapped map[string]struct{ Message string }
	_ = json.Unmarshal(reply.Body, &wrapped)
	for _, fault := range wrapped {
		r.message = cmp.Or(fault.Message, r.message)
	}
	return r
}

// Status returns the HTTP status behind an error, or 0.
func Status(err error) int {
	if r, ok := errors.AsType[*refusal](Explain(err)); ok {
		return r.status
	}
	return 0
}

// Uncertain reports whether a request that failed may have been carried out all the same. That is
// so unless the service refused it with a 4xx status.
func Uncertain(err error) bool { return err != nil && Status(err)/100 != 4 }
