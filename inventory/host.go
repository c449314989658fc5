package inventory

import (
	"fmt"

	"bridge/clouds"
	"bridge/groups"
)

// Localhost is the name of the bastion itself.
const Localhost = groups.Localhost

// A Host is one machine. Treat it as read-only.
type Host struct {
	// ID is unique, and is what bridge prints. It is Name, or the server's UUID
	// where servers share a name.
	ID string
	// Name is what rules, secrets and certificates go by.
	Name string
	// Address is where to connect. It is empty for a server that has none.
	Address string
	// Groups are the host's groups in rising order of precedence, from "all".
	Groups []string
	// CloudGroups are those of Groups that hold the host only because of its
	// server's metadata or tags, or of a name that it shares with another server,
	// whether directly or through a parent group or a rule.
	CloudGroups []string
	// Vars are the host's variables, with those of its groups merged in.
	Vars map[string]any
	// Server is what the cloud says about the host, or nil for a static one.
	Server *clouds.Server
	// Stale is set if the host comes from an old listing of a region or an old
	// output of a script, so Address may have moved.
	Stale bool
	// Local is set for the bastion itself, which is reached without SSH.
	Local bool

	dir      string           // of the first file that lists it
	fleet    map[string]*Host // for hostvars
	marked   map[string]any   // Vars with their marks, if any has one
	listedBy string           // the file for the OpenStack plugin that lists its server
}

// Var returns a variable as text, or "" if it is not set.
func (h *Host) Var(name string) string {
	if v := h.Vars[name]; v != nil {
		return fmt.Sprint(v)
	}
	return ""
}
