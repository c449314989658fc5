package deploy

import "fmt"

// maxReadings is how often a generation is read before the run gives up on a
// checkout that will not hold still.
const maxReadings = 5

// watch is called before a generation is read. It waits for git to finish.
func (r *run) watch() (err error) {
	r.watched, err = r.site.Watch(r.untilStop, r.Playbooks, r.Kind.Converges())
	return err
}

// readUntilSteady calls read, and calls it again for a new generation if a checkout has
// changed since watch. A generation that was read across a checkout may mix two
// commits, so neither it nor its error is used. If git is the cause of the
// error, watched is nil.
func (r *run) readUntilSteady(read func() error) error {
	for reading := 1; ; reading++ {
		readErr := read()
		if r.watched == nil || r.phase == halted {
			return readErr
		}
		moved, err := r.watched.Moved(r.untilStop)
		if moved != "" && reading == maxReadings {
			err = fmt.Errorf("%s keeps changing while bridge reads it, so the run might mix two commits; run again when the update is over", moved)
		}
		if err != nil {
			r.watched = nil
			return err
		}
		if moved == "" {
			return readErr
		}
	}
}
