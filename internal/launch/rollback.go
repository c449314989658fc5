package launch

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// A Resource is something in the cloud that a launch created.
type Resource struct {
	Kind   string `json:"kind"` // keypair, server or floating IP
	ID     string `json:"id"`   // empty if the cloud never gave one
	Name   string `json:"name,omitempty"`
	Reason string `json:"reason,omitempty"` // why it was not deleted
}

func (r Resource) String() string {
	return strings.Join(strings.Fields(r.Kind+" "+r.ID+" "+r.Name), " ")
}

// made is a Resource and the way to remove it.
type made struct {
	Resource
	remove func(ctx context.Context, id string) error
}

// rollBack deletes what the launch created, newest first, and then takes the
// server out of the bastion's files.
func (n *node) rollBack(ctx context.Context) {
	n.say("the launch failed: %s", n.result.Reason)
	for _, m := range slices.Backward(n.made) {
		if n.Keep {
			n.keep([]made{m}, "kept, as --keep asks")
		} else {
			n.undo(ctx, m)
		}
	}
	if slices.ContainsFunc(n.result.Left, func(r Resource) bool { return r.Kind == "server" }) {
		return // the server still exists, and whoever investigates needs its host key
	}
	var err error
	if n.host != nil {
		err = n.client.Forget(n.host)
	}
	if n.listed && ctx.Err() == nil {
		err = errors.Join(err, n.refresh(ctx), n.writeGroups())
	}
	if err != nil {
		n.gen.Warn("the bastion's files may still name the server: " + err.Error())
	}
}

func (n *node) keep(things []made, why string) {
	for _, m := range things {
		m.Reason = why
		n.result.Left = append(n.result.Left, m.Resource)
	}
}

// undo deletes one thing, and notes how that went.
func (n *node) undo(ctx context.Context, m made) {
	if err := m.remove(ctx, m.ID); err != nil {
		m.Reason = n.masked("cannot delete it: " + err.Error())
		n.result.Left = append(n.result.Left, m.Resource)
		return
	}
	n.result.Deleted = append(n.result.Deleted, m.Resource)
	n.say("deleted %s", m.Resource)
}
