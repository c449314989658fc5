// Package route works out where and how to log in to a host. Its variables come
// first, in Ansible's order, then OpenSSH's configuration, then bridge.yaml.
package route

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"bridge/internal/ansible/ansiblecfg"
	"bridge/internal/system/recall"
	"bridge/inventory"
)

// Settings are the ssh section of bridge.yaml.
type Settings struct {
	User         string
	IdentityFile string
	KnownHosts   string
	AcceptNew    bool
	Jump         string
	Config       string // OpenSSH's file, if it is to be read
	Timeout      time.Duration
	Dir          string                   // where relative paths start
	Recall       recall.Getter            // caches the answers of ssh -G; may be nil
	PlaybookDirs []string                 // where an ansible.cfg may lie, besides Dir
	Abs          func(path string) string // resolves the key file that a host variable names
}

// A Route is all that a login needs.
type Route struct {
	Name    string // in the inventory
	Alias   string // the name that it shares with other servers, if it does
	Address string
	Port    string
	User    string
	Timeout time.Duration // for the login

	Jump    *Route // the last jump host on the way, if there is one
	Command string // or else a ProxyCommand, ready for the shell
	Gateway string // the ProxyCommand before its tokens are filled in
	Network string // tcp, tcp4 or tcp6
	Bind    string // the bastion's address to connect from

	Keys  Keys
	Trust Trust
	// KeyExchanges, Ciphers and MACs are nil unless OpenSSH's configuration chooses them.
	KeyExchanges, Ciphers, MACs []string
	// Unused describes settings that bridge ignores. Without them a login may
	// fail, but the host key check keeps it from reaching the wrong machine.
	Unused []string
}

// Keys say what to log in with.
type Keys struct {
	Files        []string // in order
	Named        bool     // the first file is the host's own key, not bridge's usual one
	Certificates []string // beside those that lie next to Files
	Agent        string   // the agent's socket, if there is one
	WholeAgent   bool     // all of the agent's keys are offered, not just those of Files
	Usual        bool     // OpenSSH's default key files are offered too
}

// Trust says which host keys are good.
type Trust struct {
	Files      []string // known_hosts, of which the first gets new keys
	AcceptNew  bool
	KeyAlias   string   // if set, the only name that the host is known by
	Algorithms []string // of host keys; nil for any
	Signatures []string // of host certificates; nil for any
	LeastRSA   int      // bits
}

// Endpoint returns address:port.
func (r *Route) Endpoint() string { return net.JoinHostPort(r.Address, r.Port) }

// Via returns the jump hosts or the ProxyCommand, or "" for a direct connection.
func (r *Route) Via() string {
	if r.Jump == nil {
		return r.Command
	}
	return strings.TrimPrefix(r.Jump.Via()+",", ",") + strings.ToLower(r.Jump.Endpoint())
}

// A Resolver gives hosts their routes. It is safe for concurrent use.
type Resolver struct {
	settings Settings
	openssh  *openSSH
	ansible  func() []*ansiblecfg.Config
}

// New returns a Resolver, which has read nothing yet.
func New(s Settings) *Resolver {
	ansible := sync.OnceValue(func() []*ansiblecfg.Config { return ansiblecfg.Find(append([]string{s.Dir}, s.PlaybookDirs...)...) })
	return &Resolver{settings: s, openssh: newOpenSSH(s), ansible: ansible}
}

// Check returns an error if ssh.config cannot be read.
func (rs *Resolver) Check() error {
	_, err := rs.openssh.configured()
	return err
}

// Of returns a host's route. With an error the route is only the best guess at
// where the host is, and must not be dialled.
func (rs *Resolver) Of(h *inventory.Host) (*Route, error) {
	vars, varsErr := readVariables(h)
	r := &Route{Name: h.ID, Address: h.Address, Port: vars.port, User: vars.user, Unused: vars.unused}
	if h.Name != h.ID {
		r.Alias = h.Name
	}
	var opts options
	var err error
	if h.Address != "" && !h.Local {
		opts, err = rs.openssh.options(h.Address, vars.arguments())
	}
	// Ask again without the host's arguments, so that the route is still a good guess.
	if err != nil {
		opts, _ = rs.openssh.options(h.Address, arguments{})
	}
	if vars.firstLogin {
		opts, vars.key = opts.without("identityfile", "identitiesonly", "user"), ""
	}
	err = cmp.Or(varsErr, err, rs.fill(r, opts, vars.key, rs.settings.User))
	r.Timeout = cmp.Or(vars.timeout, r.Timeout)
	r.Trust.AcceptNew = r.Trust.AcceptNew && !h.Stale

	var proxyErr error
	switch {
	case vars.hasJump:
		r.Jump, proxyErr = rs.jumpChain(vars.jump, rs.settings.User, vars.hopArguments(), 0)
	case opts.has("proxyjump") || opts.has("proxycommand"):
		proxyErr = rs.setProxy(r, h.Address, opts, vars.hopArguments(), 0)
	default:
		r.Jump, proxyErr = rs.jumpChain(rs.settings.Jump, rs.settings.User, vars.hopArguments(), 0)
	}
	for _, config := range rs.ansible() {
		r.Unused = append(r.Unused, unusedAnsibleSettings(config, h, r)...)
	}
	return r, cmp.Or(err, proxyErr, vars.refusal)
}

// Endpoint returns where a host is, as far as that can be told. Two hosts with
// the same answer are one machine.
func (rs *Resolver) Endpoint(h *inventory.Host) (address, port, via string) {
	r, _ := rs.Of(h)
	return r.Address, r.Port, r.Via()
}

// fill completes a route from OpenSSH's options and the settings, except for its
// jump hosts and ProxyCommand.
func (rs *Resolver) fill(r *Route, opts options, key, user string) error {
	original := r.Address
	name := opts.get("hostname")
	if name != "" && !strings.EqualFold(name, original) {
		r.Address = name
	}
	r.Port, r.User = cmp.Or(opts.get("port"), r.Port, "22"), cmp.Or(opts.get("user"), r.User, user)
	r.Timeout = cmp.Or(time.Duration(opts.number("connecttimeout"))*time.Second, rs.settings.Timeout)
	r.Network = cmp.Or(map[string]string{"inet": "tcp4", "inet6": "tcp6"}[opts.get("addressfamily")], "tcp")
	r.Bind = opts.get("bindaddress")
	r.KeyExchanges, r.Ciphers, r.MACs = opts.list("kexalgorithms"), opts.list("ciphers"), opts.list("macs")
	rs.fillTrust(r, opts)
	for _, o := range unusedOptions {
		if opts.has(strings.ToLower(o)) {
			r.Unused = append(r.Unused, o+" is ignored, since bridge logs in only with key files and the agent")
		}
	}
	return cmp.Or(rs.fillKeys(r, original, opts, key), opts.refusal())
}

var unusedOptions = []string{"PKCS11Provider", "HostbasedAuthentication"}

func (rs *Resolver) fillKeys(r *Route, original string, opts options, key string) error {
	var problems []error
	paths := func(option string) (files []string) {
		for _, file := range opts[option] {
			if file == "none" {
				continue
			}
			file, err := expandPath(file, r, original, rs.settings.Dir)
			files, problems = append(files, file), append(problems, err)
		}
		return files
	}
	k := Keys{Certificates: paths("certificatefile"), Agent: os.Getenv("SSH_AUTH_SOCK")}
	if key != "" {
		k.Files = []string{rs.settings.Abs(key)}
	}
	k.Files = append(k.Files, paths("identityfile")...)
	k.Named = len(k.Files) > 0
	if key == "" && rs.settings.IdentityFile != "" {
		k.Files = append(k.Files, rs.settings.IdentityFile)
	}
	k.Usual = len(k.Files) == 0
	k.WholeAgent = (k.Named || k.Usual || opts.has("identityagent")) && !opts.has("identitiesonly")
	switch agent := opts.get("identityagent"); {
	case agent == "none":
		k.Agent = ""
	case strings.HasPrefix(agent, "$"):
		k.Agent = os.ExpandEnv(agent)
	case agent != "" && agent != "SSH_AUTH_SOCK":
		k.Agent = agent
	}
	r.Keys = k
	return errors.Join(problems...)
}

func (rs *Resolver) fillTrust(r *Route, opts options) {
	t := Trust{
		AcceptNew: rs.settings.AcceptNew, KeyAlias: opts.get("hostkeyalias"), LeastRSA: opts.number("requiredrsasize"),
		Algorithms: opts.list("hostkeyalgorithms"), Signatures: opts.list("casignaturealgorithms"),
	}
	switch opts.get("stricthostkeychecking") {
	case "true":
		t.AcceptNew = false
	case "accept-new":
		t.AcceptNew = true
	case "false":
		r.Unused = append(r.Unused, "StrictHostKeyChecking no is ignored, since nothing turns host key checks off")
	}
	own, shared := opts.files("userknownhostsfile", rs.settings.Dir), opts.files("globalknownhostsfile", rs.settings.Dir)
	if opts.has("userknownhostsfile") && len(own) == 0 {
		r.Unused = append(r.Unused, fmt.Sprintf("UserKnownHostsFile %s is ignored, since bridge always remembers host keys", opts.get("userknownhostsfile")))
	}
	// ssh.known_hosts is always read, so that no revocation in it is lost.
	if rs.settings.KnownHosts != "" {
		own = append(own, rs.settings.KnownHosts)
	} else if len(own) == 0 {
		own = []string{UserFile("known_hosts"), UserFile("known_hosts2")}
	}
	if rs.settings.KnownHosts == "" && !opts.has("globalknownhostsfile") {
		shared = []string{"/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"}
	}
	t.Files = slices.Concat(own, shared)
	r.Trust = t
}

// Default returns the route that bridge.yaml alone gives, with no address.
func (rs *Resolver) Default() *Route {
	r := &Route{}
	_ = rs.fill(r, nil, "", rs.settings.User) // only OpenSSH's options can be at fault
	return r
}
