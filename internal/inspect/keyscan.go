package inspect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sourcegraph/conc/iter"
	"golang.org/x/crypto/ssh"

	"bridge/clouds"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/internal/system/memo"
	"bridge/inventory"
)

// consoleTimeout bounds the calls to a cloud for one host's console log.
const consoleTimeout = time.Minute

// A ScannedKey is what Keyscan made of one host.
type ScannedKey struct {
	Host string `json:"host"`
	// Status is added, known, disabled or stopped, or else one that needs a
	// person: unverified, refused or unreachable.
	Status      string `json:"status"`
	Fingerprint string `json:"fingerprint"`
	Verified    bool   `json:"verified"` // against the server's console log
	Reason      string `json:"reason"`
}

// OK reports whether the host's key is now trusted, or the host was rightly left alone.
func (k ScannedKey) OK() bool {
	return slices.Contains([]string{"added", "known", "disabled", "stopped"}, k.Status)
}

// Keyscan appends hosts' keys to known_hosts. A cloud server's key is added
// only if its console log shows it, or has no keys and unverified is set.
func Keyscan(ctx context.Context, g *site.Generation, hosts []*inventory.Host, unverified bool) ([]ScannedKey, error) {
	client, err := g.Connect()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	scan := keyscan{Generation: g, client: client, unverified: unverified}
	hosts = slices.DeleteFunc(hosts, func(h *inventory.Host) bool { return h.Local })
	return iter.Mapper[*inventory.Host, ScannedKey]{MaxGoroutines: g.Forks}.MapErr(hosts, func(h **inventory.Host) (ScannedKey, error) {
		reason, err := g.Fleet.Disabled(*h)
		if reason != "" || err != nil {
			return ScannedKey{Host: (*h).ID, Status: "disabled", Reason: reason}, err
		}
		return scan.host(ctx, *h), nil
	})
}

type keyscan struct {
	*site.Generation
	client     *remote.Client
	unverified bool
	logins     memo.Map[*clouds.Region, *clouds.Connection]
}

func (k *keyscan) host(ctx context.Context, h *inventory.Host) ScannedKey {
	result := ScannedKey{Host: h.ID}
	end := func(status string, why any) ScannedKey {
		result.Status, result.Reason = status, k.Mask.String(fmt.Sprint(why))
		return result
	}
	if h.Server != nil && h.Server.Stopped() {
		return end("stopped", "the cloud says "+h.Server.Status)
	}
	key, err := k.client.Scan(ctx, h)
	if err != nil {
		return end("unreachable", err)
	}
	result.Fingerprint = remote.Fingerprint(key)
	known := k.client.Known(h, key)
	switch {
	case known == nil:
		return end("known", "")
	case h.Stale:
		return end("refused", "its region is down or its inventory script failed, so its address may have moved; scan it when that answers again")
	}
	note := "taken on first contact"
	if h.Server != nil {
		printed, err := k.consoleKeys(ctx, h.Server)
		result.Verified = slices.ContainsFunc(printed, func(p ssh.PublicKey) bool { return bytes.Equal(p.Marshal(), key.Marshal()) })
		switch {
		case result.Verified:
			// The console log also decides about a key that an earlier holder of the address left in known_hosts.
			note, known = "verified against the console log", nil
		case len(printed) > 0:
			return end("refused", "the console log shows other keys, so something else may be answering at "+h.Address+"; find out what")
		case errors.Is(known, remote.ErrUnknownKey) && !k.unverified:
			return end("unverified", fmt.Sprintf("%v; check the fingerprint, then add --unverified", err))
		}
	}
	if known != nil && !errors.Is(known, remote.ErrUnknownKey) {
		return end("refused", known)
	}
	if err := k.client.Trust(h, key); err != nil {
		return end("refused", err)
	}
	if err := k.Recognise(k.client, h); err != nil {
		note = fmt.Sprintf("%s; %v", note, err)
	}
	return end("added", note)
}

// consoleKeys returns the keys that a server printed, or why there are none.
func (k *keyscan) consoleKeys(ctx context.Context, server *clouds.Server) ([]ssh.PublicKey, error) {
	ctx, cancel := context.WithTimeout(ctx, consoleTimeout)
	defer cancel()
	region, err := k.Clouds.Region(server.Cloud, server.Region)
	if err != nil {
		return nil, err
	}
	conn, err := k.logins.Get(region, func() (*clouds.Connection, error) { return region.Connect(ctx) })
	if err != nil {
		return nil, err
	}
	keys, err := conn.ConsoleHostKeys(ctx, server.ID)
	if err == nil && len(keys) == 0 {
		err = errors.New("the console log shows no host keys")
	}
	return keys, err
}
