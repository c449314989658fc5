package journal

import "bridge/internal/record"

// PauseStarted tells those observers that care.
func (j *Journal) PauseStarted(pause record.Pause) {
	j.tellOfPause(record.PauseObserver.PauseStarted, pause)
}

// PauseEnded records a pause.
func (j *Journal) PauseEnded(pause record.Pause) {
	j.record.Pauses = append(j.record.Pauses, pause)
	j.tellOfPause(record.PauseObserver.PauseEnded, pause)
}

func (j *Journal) tellOfPause(tell func(record.PauseObserver, record.Pause), pause record.Pause) {
	for _, o := range j.observers {
		if observer, cares := o.(record.PauseObserver); cares {
			tell(observer, pause)
		}
	}
}

// RolledBack records a rollback. Its resources come from entries, so they are masked already.
func (j *Journal) RolledBack(rollback record.Rollback) {
	for i, note := range rollback.Notes {
		rollback.Notes[i].Reason = j.text(note.Reason, maxMessage)
	}
	j.record.Rollbacks = append(j.record.Rollbacks, rollback)
	j.store()
}
