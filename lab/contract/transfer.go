package contract

import (
	"context"

	"bridge/internal/remote"
)

// Transfer implements remote.Session, as a host with no SFTP server would.
func (*Fake) Transfer(context.Context, remote.Transfer) error { return remote.ErrNoSFTP }
