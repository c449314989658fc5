package route

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxHops is the longest chain of jump hosts.
const maxHops = 10

// A hop is one jump host, as it is written. Its user and port may be empty.
type hop struct{ user, host, port string }

var bracketed = regexp.MustCompile(`\[([^:\]]*)\]`)

// CheckJump returns an error unless a text is jump hosts as ssh -J takes them.
func CheckJump(spec string) error {
	_, err := parseJump(spec)
	return err
}

func parseJump(spec string) (hops []hop, _ error) {
	if spec == "" || spec == "none" {
		return nil, nil
	}
	for part := range strings.SplitSeq(spec, ",") {
		// ssh allows any name in brackets, but a URL allows only an IPv6 address there.
		u, err := url.Parse("ssh://" + bracketed.ReplaceAllString(strings.TrimPrefix(strings.TrimSpace(part), "ssh://"), "$1"))
		if err == nil && u.Port() != "" {
			_, err = strconv.ParseUint(u.Port(), 10, 16)
		}
		if err != nil || u.Hostname() == "" || u.Path != "" || u.RawQuery+u.Fragment != "" {
			return nil, fmt.Errorf("%q is not a jump host; write [user@]host[:port], with commas between several", part)
		}
		hops = append(hops, hop{u.User.Username(), u.Hostname(), u.Port()})
	}
	return hops, nil
}

// jumpChain returns the route to the last of some jump hosts, or nil for none. As
// in ssh, only the first may have a ProxyJump or a ProxyCommand of its own. depth is
// how many jump hosts come after these.
func (rs *Resolver) jumpChain(spec, user string, args arguments, depth int) (*Route, error) {
	hops, err := parseJump(spec)
	if err != nil {
		return nil, err
	} else if depth+len(hops) > maxHops {
		return nil, fmt.Errorf("the way to it has more than the limit of %d jump hosts; if a ProxyJump applies to its own jump host, give that host ProxyJump none", maxHops)
	}
	var last *Route
	for _, h := range hops {
		r := &Route{Name: h.host, Address: h.host, Port: h.port, User: h.user, Jump: last}
		own := variables{port: h.port, user: h.user}.arguments()
		opts, err := rs.openssh.options(h.host, arguments{words: slices.Concat(args.words, own.words), given: args.given})
		err = cmp.Or(err, rs.fill(r, opts, "", user))
		if err == nil && last == nil {
			err = rs.setProxy(r, h.host, opts, args, depth+len(hops))
		}
		if err != nil && depth == 0 {
			err = fmt.Errorf("jump host %s: %w", h.host, err)
		}
		last = r
		if err != nil {
			return last, err
		}
	}
	return last, nil
}

// setProxy gives a route the ProxyCommand or ProxyJump of OpenSSH's options, if any.
func (rs *Resolver) setProxy(r *Route, original string, opts options, args arguments, depth int) (err error) {
	r.Gateway = opts.get("proxycommand")
	if r.Gateway != "" {
		r.Command, err = expandCommand(r.Gateway, r, original)
		if opts.has("proxyusefdpass") {
			return errors.New("bridge cannot honour ProxyUseFdpass; use a ProxyCommand that relays its input and output")
		}
		return err
	}
	spec, err := expand(opts.get("proxyjump"), tokens(r, original))
	if err == nil {
		// Where OpenSSH's files name a jump host and no user, they mean the local one.
		r.Jump, err = rs.jumpChain(spec, localUser().Username, args, depth)
	}
	return err
}
