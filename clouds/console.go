package clouds

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"golang.org/x/crypto/ssh"
)

// ConsoleHostKeys returns the SSH host keys that cloud-init last printed in a
// server's console log. A log without them gives no keys and no error. If the
// cloud has no log to give, gophercloud.ResponseCodeIs finds its status in the error.
func (c *Connection) ConsoleHostKeys(ctx context.Context, serverID string) ([]ssh.PublicKey, error) {
	nova, err := c.Compute()
	if err != nil {
		return nil, err
	}
	var reply struct{ Output string }
	action := map[string]any{"os-getConsoleOutput": struct{}{}}
	_, err = nova.Post(ctx, nova.ServiceURL("servers", url.PathEscape(serverID), "action"), action, &reply, &gophercloud.RequestOpts{OkCodes: []int{http.StatusOK}})
	if err != nil {
		return nil, c.failed("cannot read the console log", err)
	}
	return hostKeys(reply.Output), nil
}

// publicKey skips what a console puts before a line, such as a time and "ec2:".
var publicKey = regexp.MustCompile(`(?:ssh|ecdsa)-[\w-]+ AAAA[\w+/]+=*`)

// hostKeys reads the last complete block, since a rebuilt server has new keys.
// Keys outside it belong to users.
func hostKeys(log string) []ssh.PublicKey {
	end := strings.LastIndex(log, "-----END SSH HOST KEY KEYS-----")
	begin := strings.LastIndex(log[:max(end, 0)], "-----BEGIN SSH HOST KEY KEYS-----")
	if begin < 0 {
		return nil
	}
	var keys []ssh.PublicKey
	for _, text := range distinct(publicKey.FindAllString(log[begin:end], -1)) {
		// A kernel message can land in the middle of a key.
		if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text)); err == nil {
			keys = append(keys, key)
		}
	}
	return keys
}
