package renderer

import _ "embed"

// HooksModule attaches bridge's hooks to Salt, and notes those that find no target.
// Hosts need it too.
//
//go:embed bridge_hooks.py
var HooksModule []byte

// SpeedModule makes Salt start faster. Hosts need it too.
//
//go:embed bridge_speed.py
var SpeedModule []byte
