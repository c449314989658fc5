// Package hooks holds the Ruby that runs inside Puppet in both places: on a host, and
// in the bastion's compiler.
package hooks

import "embed"

// Files are the Ruby files. Each starts with a line that says its job.
//
//go:embed *.rb
var Files embed.FS
