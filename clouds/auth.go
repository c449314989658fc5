package clouds

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"bridge/internal/text/suggest"
)

var authTypes = []string{"password", "v2password", "v3password", "token", "v2token", "v3token", "v3applicationcredential"}

// credentials say how to log in. Each value is taken as text, so 0123 keeps its zero.
type credentials struct {
	AuthType          string `yaml:"auth_type"`
	AuthURL           string `yaml:"auth_url"`
	IdentityVersion   string `yaml:"identity_api_version"`
	Username          string `yaml:"username"`
	UserID            string `yaml:"user_id"`
	Password          string `yaml:"password"`
	Token             string `yaml:"token"`
	CredentialID      string `yaml:"application_credential_id"`
	CredentialName    string `yaml:"application_credential_name"`
	CredentialSecret  string `yaml:"application_credential_secret"`
	ProjectID         string `yaml:"project_id"`
	ProjectName       string `yaml:"project_name"`
	UserDomainID      string `yaml:"user_domain_id"`
	UserDomainName    string `yaml:"user_domain_name"`
	ProjectDomainID   string `yaml:"project_domain_id"`
	ProjectDomainName string `yaml:"project_domain_name"`
	DomainID          string `yaml:"domain_id"`
	DomainName        string `yaml:"domain_name"`
	DefaultDomainID   string `yaml:"default_domain"`
	DefaultDomainName string `yaml:"default_domain_name"`
	SystemScope       string `yaml:"system_scope"`
	TrustID           string `yaml:"trust_id"`
}

// complete decides the auth type, and reports any setting that it lacks. The error continues
// a sentence that starts with the cloud's name.
func (c *credentials) complete() error {
	switch {
	case c.AuthType != "":
	case c.Password == "" && c.CredentialSecret != "":
		c.AuthType = "v3applicationcredential"
	case c.Password == "" && c.Token != "":
		c.AuthType = "token"
	default:
		c.AuthType = "password"
	}
	if c.AuthURL == "" {
		return errors.New("has no auth_url; add one under auth:, or name a profile")
	}
	var lacks string
	switch user := cmp.Or(c.Username, c.UserID); c.AuthType {
	case "password", "v2password", "v3password":
		lacks = cmp.Or(unless(user, "username"), unless(c.Password, "password"))
	case "token", "v2token", "v3token":
		lacks = unless(c.Token, "token")
	case "v3applicationcredential":
		lacks = cmp.Or(
			unless(c.CredentialID+c.CredentialName, "application_credential_id"),
			unless(c.CredentialID+user, "username to go with application_credential_name"),
			unless(c.CredentialSecret, "application_credential_secret"))
	default:
		return fmt.Errorf("has auth_type %q, which bridge does not support; %s", c.AuthType, suggest.OneOf(c.AuthType, authTypes))
	}
	if lacks != "" {
		return fmt.Errorf("has no %s; add it under auth:, here or in secure.yaml", lacks)
	}
	return nil
}

func unless(value, name string) string {
	if value == "" {
		return name
	}
	return ""
}

// identityURL returns auth_url, with a version if the settings decide it.
// Without one, Keystone is asked which it has.
func (c *credentials) identityURL() string {
	base, version, _ := splitVersion(c.AuthURL)
	switch {
	case strings.HasPrefix(c.AuthType, "v3"):
		version = "v3/"
	case strings.HasPrefix(c.AuthType, "v2"), version == "" && strings.HasPrefix(c.IdentityVersion, "2"):
		version = "v2.0/"
	}
	return base + version
}

// A domain is given by ID or by name. gophercloud refuses both at once.
type domain struct{ id, name string }

// firstDomain returns the first that is set, or else Keystone's default.
func firstDomain(domains ...domain) domain {
	d := cmp.Or(cmp.Or(domains...), domain{id: "default"})
	if d.id != "" {
		d.name = ""
	}
	return d
}

func (c *credentials) authOptions() gophercloud.AuthOptions {
	user, both := domain{c.UserDomainID, c.UserDomainName}, domain{c.DomainID, c.DomainName}
	fallback := domain{c.DefaultDomainID, c.DefaultDomainName}
	opts := gophercloud.AuthOptions{AllowReauth: true, TenantID: c.ProjectID, Scope: &gophercloud.AuthScope{}}
	switch {
	case c.TrustID != "":
		opts.Scope.TrustID = c.TrustID
	case c.ProjectID != "":
		opts.Scope.ProjectID = c.ProjectID
	case c.ProjectName != "":
		d := firstDomain(domain{c.ProjectDomainID, c.ProjectDomainName}, both, fallback, user)
		opts.TenantName, opts.Scope = c.ProjectName, &gophercloud.AuthScope{ProjectName: c.ProjectName, DomainID: d.id, DomainName: d.name}
	case both != domain{}:
		d := firstDomain(both)
		opts.Scope = &gophercloud.AuthScope{DomainID: d.id, DomainName: d.name}
	case c.SystemScope != "":
		opts.Scope.System = true
	}

	switch {
	case strings.HasSuffix(c.AuthType, "token"):
		// Without a scope the token is used as it is, and cannot be renewed.
		opts.TokenID, opts.AllowReauth = c.Token, *opts.Scope != gophercloud.AuthScope{}
		return opts
	case strings.HasSuffix(c.AuthType, "password"):
		opts.Password = c.Password
	default:
		opts.ApplicationCredentialID, opts.ApplicationCredentialName = c.CredentialID, c.CredentialName
		opts.ApplicationCredentialSecret = c.CredentialSecret
	}
	if c.UserID != "" && (c.Username == "" || !strings.HasSuffix(c.identityURL(), "/v2.0/")) {
		opts.UserID = c.UserID
	} else {
		d := firstDomain(user, both, fallback)
		opts.Username, opts.DomainID, opts.DomainName = c.Username, d.id, d.name
	}
	return opts
}
