package journal

import (
	"slices"

	"bridge/internal/record"
	"bridge/internal/site"
)

// PlayStarted tells the observers, after Audit.
func (j *Journal) PlayStarted(playbook, play string, hosts int) {
	j.Audit()
	j.mu.Lock()
	j.record.Hosts = slices.Grow(j.record.Hosts, hosts) // growing it during a large play would hold two copies at the peak
	j.mu.Unlock()
	j.observers.PlayStarted(playbook, play, hosts)
}

// Audit writes the run into the audit trail, once. It is put off until the first play,
// since the mask learns the engines' secrets as they load.
func (j *Journal) Audit() {
	if j.record.Args == nil {
		j.addAct("")
	}
}

func (j *Journal) addAct(status record.Status) {
	act := j.opts.Act.Masked(j.opts.Mask.String)
	act.Time, act.Run, act.Status = j.record.Started, j.record.ID, status
	j.record.Args = append([]string{}, act.Args...)
	if err := site.Trail(j.cfg).Add(act); err != nil {
		j.Fail(err)
	}
}
