package remote

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// maxRefusals is how many keys may be refused on one connection. sshd hangs up
// after MaxAuthTries, which is 6 by default and often hardened to 3.
const maxRefusals = 3

var errKeysRefused = errors.New("the keys were refused")

// An offer is the state of one login. It offers sshd one key at a time, and
// remembers which are left when it takes several connections to try them all.
type offer struct {
	untried  []ssh.Signer
	accepted []ssh.Signer // keys that sshd accepted before it asked for another
	last     ssh.Signer
}

// begin returns the ssh.ClientAuthCallback for a new connection.
func (o *offer) begin() ssh.ClientAuthCallback {
	again := slices.Clone(o.accepted)
	return func(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
		if countOf(state.PartialSuccessMethods, "publickey") > len(o.accepted) {
			o.accepted = append(o.accepted, o.last)
		}
		wantsKey := slices.Contains(state.AllowedMethods, "publickey")
		switch {
		case wantsKey && len(again) > 0:
			o.last, again = again[0], again[1:]
		case wantsKey && len(o.untried) > 0 && countOf(state.TriedMethods, "publickey") < maxRefusals:
			o.last, o.untried = o.untried[0], o.untried[1:]
		case wantsKey:
			return nil, errKeysRefused
		case slices.Contains(state.AllowedMethods, "keyboard-interactive") && !slices.Contains(state.TriedMethods, "keyboard-interactive"):
			return ssh.KeyboardInteractive(answerNothing), nil
		default:
			return nil, refusedf("its sshd asks for %s, and bridge logs in with keys and never at a prompt; let publickey be enough for this user", strings.Join(state.AllowedMethods, " or "))
		}
		return ssh.PublicKeys(o.last), nil
	}
}

// answerNothing gets through a PAM stack that has no questions.
func answerNothing(_, _ string, questions []string, _ []bool) ([]string, error) {
	if len(questions) > 0 {
		return nil, errors.New("it has a question")
	}
	return nil, nil
}

func countOf(list []string, item string) (n int) {
	for _, other := range list {
		if other == item {
			n++
		}
	}
	return n
}
