package journal

import "bridge/internal/record"

// observers is a record.Observer that passes each call on to all of its members.
type observers []record.Observer

func (all observers) PlaybookStarted(playbook string) {
	for _, o := range all {
		o.PlaybookStarted(playbook)
	}
}

func (all observers) PlayStarted(playbook, play string, hosts int) {
	for _, o := range all {
		o.PlayStarted(playbook, play, hosts)
	}
}

func (all observers) HostStarted(host string) {
	for _, o := range all {
		o.HostStarted(host)
	}
}

func (all observers) HostEnded(h record.Host) {
	for _, o := range all {
		o.HostEnded(h)
	}
}

func (all observers) PlaybookEnded(playbook string, ok bool) {
	for _, o := range all {
		o.PlaybookEnded(playbook, ok)
	}
}
