package action

import _ "embed"

// PlaceScript defines the shell functions with which an action writes files in
// folders that a local user may own.
//
//go:embed place.sh
var PlaceScript string
