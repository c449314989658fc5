package deploy

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"bridge/internal/record"
	"bridge/internal/site"
)

// A playKey is a play's name, and how many earlier plays of its playbook have that.
type playKey struct {
	name      string
	namesakes int
}

func definitionOf(play site.MatchedPlay) string {
	text, _ := json.Marshal([]any{play.Hosts, play.Kind, play.Action}) // it is plain data
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:8])
}

// ownerOf returns the play that a lock-out belongs to in the playbook as it is now, or the zero key. It
// prefers a play with the same definition, wherever that has moved, to the play that has the old name and
// position.
func ownerOf(l record.Lockout, plays []site.MatchedPlay) playKey {
	var moved, edited playKey
	for _, play := range plays {
		key := playKey{play.Name, play.Namesakes}
		switch inPlace, same := key == (playKey{l.Play, l.Namesakes}), definitionOf(play) == l.Definition; {
		case inPlace && same:
			return key
		case same:
			moved = cmp.Or(moved, key)
		case inPlace:
			edited = key
		}
	}
	return cmp.Or(moved, edited)
}

// forgetOrphanedLockouts removes, after a whole run, the lock-outs of plays that are gone.
func (r *run) forgetOrphanedLockouts() {
	all, _ := record.Lockouts(r.site.StateDir)
	r.end(slices.DeleteFunc(all, func(l record.Lockout) bool {
		at := slices.IndexFunc(r.Playbooks, func(book site.Playbook) bool { return book.File == l.File })
		if at < 0 {
			_, err := os.Stat(l.File)
			return !errors.Is(err, fs.ErrNotExist)
		}
		plays, err := r.gen.Plan(r.Playbooks[at])
		return err != nil || ownerOf(l, plays) != playKey{}
	}))
}
