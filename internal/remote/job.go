package remote

import (
	"io"
	"path"

	"bridge/internal/code/bundle"
)

// Places on a host.
const (
	// SecretsDir holds a job's Secrets, in memory, until the job ends.
	SecretsDir = "/run/bridge/secrets"
	// CodeRoot holds the code that hosts have been sent.
	CodeRoot = "/var/cache/bridge"
)

// folders are where host.sh keeps its files. Tests use temporary ones.
type folders struct{ run, cache string }

var hostFolders = folders{run: path.Dir(SecretsDir), cache: CodeRoot}

// CodeDir returns where a snapshot's tree is on a host.
func CodeDir(code *bundle.Snapshot) string { return Lane(0).CodeDir(code) }

// A Job is one command on a host, with everything that it needs.
type Job struct {
	// Command is run by sh as root, with no input. $BRIDGE_JOB is a private
	// folder in memory, and whatever it writes to $BRIDGE_JOB/report comes back.
	// The text of Command is in no argv.
	Command string
	Files   []File           // put under $BRIDGE_JOB
	Secrets []File           // put under SecretsDir
	Code    *bundle.Snapshot // put at CodeDir; may be nil
	// Unlocked lets the job run beside an apply. It can have no Secrets or Code.
	Unlocked bool
	// Lane is the lock that the job takes. It is the same for all jobs of a turn.
	Lane Lane
	// Last says that no job follows in this turn, so that the host is free as soon
	// as it ends. Without it, the host is kept until the turn is closed.
	Last bool
	// AsOperator makes a job on localhost run as the user that runs bridge, in
	// the site's folder, under a lock of the site's own. It can have no Secrets or
	// Code. Other hosts ignore it.
	AsOperator bool
	// Output receives what the command prints, beside the session's Log, many
	// lines at a time. It is not masked.
	Output io.Writer
	// Rewrite, if set, changes the output before Log and Output get it. It too is
	// given many whole lines at a time, and must not change them in place.
	Rewrite func(lines []byte) []byte
	// Answer, if set, lets the command ask the bastion for something, with
	// sh "$BRIDGE_JOB/ask" QUESTION. A question is one line of untrusted text.
	// Questions come one at a time, and one may come twice if the connection drops.
	// The text of an error goes to the host.
	Answer func(question string) ([]byte, error)
}

// A File is part of a Job.
type File struct {
	Name string // a relative path
	Data []byte
	Link string // if set, the file is a symlink to this
	// Fixed marks one of bridge's own scripts. The host keeps those, so that they travel
	// once, and the job must not write to them.
	Fixed bool
}

// An Exit is how a Job ended.
type Exit struct {
	Code   int
	Report []byte // empty if the command wrote none
	Inputs []byte // what the command wrote to $BRIDGE_JOB/inputs
	// Unanswered is the error of the first question that had no answer. The
	// command may have gone on without the answer, so the job must not count as a success.
	Unanswered error
}
