package remote

import (
	"fmt"
	"path"

	"bridge/internal/code/bundle"
)

// A Lane is a host's lock, with the secrets, the code and the copy of the way in that it
// guards. Applies use lane 0. Work that must neither wait for an apply nor
// hold one up uses another, and so has all of those to itself.
type Lane int

// LastLane is the highest Lane. host.sh knows that it has one digit.
const LastLane Lane = 8

// Suffix ends the names of the lane's files on a host.
func (l Lane) Suffix() string {
	if l == 0 {
		return ""
	}
	return fmt.Sprintf(".lane%d", l)
}

// SecretsDir returns where the Secrets of a job in the lane are.
func (l Lane) SecretsDir() string { return SecretsDir + l.Suffix() }

// CodeDir returns where the Code of a job in the lane is.
func (l Lane) CodeDir(code *bundle.Snapshot) string {
	return path.Join(CodeRoot, l.codeFolder(code), "tree")
}

func (l Lane) codeFolder(code *bundle.Snapshot) string {
	if code.Preview {
		return code.Name + l.Suffix() + ".preview" // host.sh knows this ending
	}
	return code.Name + l.Suffix()
}
