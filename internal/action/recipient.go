package action

import "bridge/inventory"

// A Recipient returns a host as a play that hands out secrets may know it, or
// an error if the play must give it none.
type Recipient func(*inventory.Host) (*inventory.Host, error)
