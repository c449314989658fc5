// Package action defines what an engine is, and holds what engines share. Each
// package below it holds everything about one kind of action.
package action

import (
	"context"
	"crypto/rand"

	"bridge/internal/secrets"
	"bridge/internal/site"
	"bridge/inventory"
)

// An Engine carries out one kind of action.
type Engine interface {
	// Check finds what would stop a play, without touching a host. Unless
	// codeIsFinal is set, an earlier play may still change the code on the bastion.
	Check(ctx context.Context, play *BoundPlay, codeIsFinal bool) error
	// Load reads all that a play runs from, and changes nothing. It is called as
	// the play's generation begins, which may be long before the play does.
	Load(ctx context.Context, play *BoundPlay) (Steps, error)
}

// Engines are keyed by the Kind of the plays that they carry out.
type Engines map[string]Engine

// A Linter is an Engine that has more to say to bridge check.
type Linter interface {
	// Lint warns of likely mistakes in a play, which may have failed Check. If it
	// has several steps, it returns a line for each.
	Lint(ctx context.Context, play *BoundPlay) (steps []string, err error)
}

// A Sender is an Engine whose plays send files of the secrets folder by name.
type Sender interface {
	// Sends returns the names of those files, by host ID.
	Sends(play *BoundPlay) (map[string][]string, error)
}

// A Decrypter is an Engine whose code can hold encrypted values.
type Decrypter interface {
	// Decrypts returns, by host ID, the files whose values a play sends. Each has
	// its path on the bastion as its Name, and only the encrypted keys in its Root.
	Decrypts(ctx context.Context, play *BoundPlay) (map[string][]secrets.File, error)
	// LearnSecrets has those values masked, for the sake of other engines' plays.
	LearnSecrets(ctx context.Context, g *site.Generation)
}

// A Confider is an Engine whose plays give a host secrets that other hosts must not have.
type Confider interface {
	// Confides adds those secrets to the entry of each host that a play matches.
	Confides(ctx context.Context, play *BoundPlay, to map[*inventory.Host]Confided) error
}

// A Coordinator is an Engine whose work on one host depends on its work on the others.
// Its plays are never taken again for only the hosts whose pin changed during the run.
type Coordinator interface{ TakesHostsTogether() }

// Confided lists a host's secrets. The key is a name that may be shown, and the value is a text that changes
// when the secret does.
type Confided map[string]string

// Doubt notes that some of the secrets could not be worked out. The list then compares as different from any
// other.
func (c Confided) Doubt(why error) {
	c["secrets that cannot be compared ("+why.Error()+")"] = rand.Text()
}

// A Concealer is an Engine whose code or pillar can hold secrets.
type Concealer interface {
	// Conceal masks the secrets that a play would give its targets, without running it.
	Conceal(ctx context.Context, play *BoundPlay)
}
