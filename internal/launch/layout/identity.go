package layout

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"bridge/internal/openstack/rest"
)

func (s *session) keystone(noun string) rest.Collection[described] {
	return rest.Collection[described]{Service: s.conn.Identity, Noun: noun, Path: noun + "s", Key: noun}
}

// identify finds a resource of Keystone by name, in a domain unless domainID is "". Keystone
// usually ignores case, so Member matches member. With exact, which deletions use, only the same
// spelling matches.
func (s *session) identify(ctx context.Context, noun, name, domainID string, exact bool) (*described, error) {
	query := url.Values{"name": {name}}
	if domainID != "" {
		query.Set("domain_id", domainID)
	}
	all, err := s.keystone(noun).List(ctx, query)
	if err != nil {
		return nil, err
	}
	return only(noun, name, all, func(r rest.Named) bool { return r.Name == name || !exact && strings.EqualFold(r.Name, name) })
}

// keystoneID returns the ID of what a name or an ID refers to, or "".
func (s *session) keystoneID(ctx context.Context, noun, name string) (string, error) {
	if s.pending[noun+" "+name] {
		return pendingID, nil
	}
	found, err := s.identify(ctx, noun, name, "", false)
	if found == nil && err == nil {
		found, err = s.keystone(noun).Get(ctx, name)
	}
	if found == nil {
		return "", err
	}
	return found.ID, nil
}

// defaultDomain is where Keystone puts a project that is created without a domain.
const defaultDomain = "default"

// grantee returns the ID of the user, project or role of a grant that is to be
// revoked. Unlike keystoneID it never guesses the domain: a name must be in the
// domain that the layout gives it, or else in the default one.
func (s *session) grantee(ctx context.Context, noun, name string) (string, error) {
	if written := s.domains[noun+" "+name]; written != "" {
		domain, err := s.keystoneID(ctx, "domain", written)
		if domain == "" {
			return "", err
		}
		found, err := s.identify(ctx, noun, name, domain, false)
		if found == nil {
			return "", err
		}
		return found.ID, nil
	}
	found, err := s.identify(ctx, noun, name, "", false)
	switch {
	case err != nil:
		return "", err
	case found == nil:
		return s.keystoneID(ctx, noun, name)
	case found.DomainID != defaultDomain && noun != "role":
		return "", fmt.Errorf("the only %s %q is in the domain %s, so nothing is revoked; if it is the one, write its ID, %s", noun, name, found.DomainID, found.ID)
	}
	return found.ID, nil
}

type project struct {
	named
	Description *string `yaml:"description"`
	Domain      string  `yaml:"domain"`
}

func (p *project) label() string {
	if p.Domain == "" || strings.EqualFold(p.Domain, "default") {
		return p.Name
	}
	return p.Name + " in " + p.Domain
}

func (p *project) plan(ctx context.Context, s *session) (_ *change, err error) {
	fields, domain := rest.Fields{"name": p.Name, "description": *cmp.Or(p.Description, new(""))}, ""
	if p.Domain != "" {
		domain, err = s.keystoneID(ctx, "domain", p.Domain)
		if err != nil || domain == "" && p.absent() {
			return nil, err
		} else if domain == "" {
			return nil, missing("domain", p.Domain, "create it, or correct the name")
		}
		fields["domain_id"] = domain
	}
	found, err := s.identify(ctx, "project", p.Name, domain, p.absent())
	if err != nil {
		return nil, err
	}
	if found != nil && p.absent() && domain == "" && found.DomainID != defaultDomain {
		return nil, fmt.Errorf("the only project %q is in the domain %s, and is not deleted; add that domain to delete it, or domain: default", p.Name, found.DomainID)
	}
	if found != nil && !p.absent() {
		return descriptionChange(s.keystone("project"), http.MethodPatch, found, p.Description), nil
	}
	if s.Noop && !p.absent() {
		s.pending["project "+p.Name] = true // user_roles name it without its domain
	}
	return existence(p, s.keystone("project"), found, fields), nil
}

type role struct{ named }

func (r *role) plan(ctx context.Context, s *session) (*change, error) {
	found, err := s.identify(ctx, "role", r.Name, "", r.absent())
	return existence(r, s.keystone("role"), found, rest.Fields{"name": r.Name}), err
}

type userRole struct {
	withState
	Role    string `yaml:"role"`
	User    string `yaml:"user"`
	Project string `yaml:"project"`
}

func (u *userRole) label() string   { return fmt.Sprintf("%s for %s in %s", u.Role, u.User, u.Project) }
func (u *userRole) needs() []string { return []string{"role " + u.Role, "project " + u.Project} }

func (u *userRole) check(e entry) error {
	return cmp.Or(e.require("role", u.Role != ""), e.require("user", u.User != ""), e.require("project", u.Project != ""))
}

func (u *userRole) plan(ctx context.Context, s *session) (*change, error) {
	var path []string // projects/ID/users/ID/roles/ID
	find := s.keystoneID
	if u.absent() {
		find = s.grantee
	}
	for _, part := range [][2]string{{"project", u.Project}, {"user", u.User}, {"role", u.Role}} {
		id, err := find(ctx, part[0], part[1])
		if err != nil || id == "" && u.absent() {
			return nil, err
		} else if id == "" {
			return nil, missing(part[0], part[1], "create it, or correct the name")
		}
		path = append(path, part[0]+"s", id)
	}
	projects := s.keystone("project")
	var granted struct{ Roles []rest.Named }
	if !slices.Contains(path, pendingID) {
		if err := projects.Do(ctx, http.MethodGet, path[1:5], nil, nil, &granted); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(granted.Roles, func(r rest.Named) bool { return r.ID == path[5] }) != u.absent() {
		return nil, nil
	}
	verb, method := "create", http.MethodPut
	if u.absent() {
		verb, method = "delete", http.MethodDelete
	}
	return &change{verb: verb, apply: func(ctx context.Context) error { return projects.Do(ctx, method, path[1:], nil, nil, nil) }}, nil
}
