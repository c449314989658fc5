package notify

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/google/uuid"

	"bridge/internal/record"
	"bridge/internal/text/plain"
	"bridge/runner"
)

// A Firehose is a record.Observer that publishes a run to an MQTT broker.
type Firehose struct {
	outbox *outbox
	base   string
	common event // what every message of the present playbook has
	stats  map[string]*stats
}

type event struct {
	Status       string `json:"status"`
	Host         string `json:"host"` // the bastion
	Session      string `json:"session"`
	PlaybookName string `json:"playbook_name"`
	PlaybookID   string `json:"playbook_id"`
	Type         string `json:"ansible_type,omitempty"`
	AnsibleHost  string `json:"ansible_host,omitempty"`
	Task         string `json:"ansible_task,omitempty"`
	Stats        *stats `json:"stats,omitempty"`
}

// stats counts a host's plays as Ansible counts its tasks.
type stats struct {
	OK          int `json:"ok"`
	Changed     int `json:"changed"`
	Failures    int `json:"failures"`
	Unreachable int `json:"unreachable"`
	Skipped     int `json:"skipped"`
}

// NewFirehose starts to connect, and returns at once. Whatever goes wrong with
// the broker reaches warn, once, and perhaps from another goroutine.
func NewFirehose(b *Broker, warn func(string)) *Firehose {
	bastion, _ := os.Hostname()
	return &Firehose{outbox: openOutbox(b, warn), base: b.BaseTopic, common: event{Host: bastion, Session: uuid.NewString()}}
}

// Close gives the broker a moment to take what is left.
func (f *Firehose) Close() { f.outbox.close() }

// PlaybookStarted publishes action/start under a new ID.
func (f *Firehose) PlaybookStarted(playbook string) {
	f.common.PlaybookName, f.common.PlaybookID, f.stats = playbook, uuid.NewString(), map[string]*stats{}
	e := f.common
	e.Status, e.Type = "OK", "start"
	f.publish("action/start", e)
}

// PlayStarted publishes nothing.
func (*Firehose) PlayStarted(string, string, int) {}

// HostStarted publishes nothing.
func (*Firehose) HostStarted(string) {}

// HostEnded publishes a task's result, unless the host was left alone.
func (f *Firehose) HostEnded(h record.Host) {
	if h.Status == runner.Blocked || h.Status == runner.Disabled || h.Status == runner.Stopped {
		return
	}
	if f.stats[h.Host] == nil {
		f.stats[h.Host] = &stats{}
	}
	s, e := f.stats[h.Host], f.common
	e.Type, e.AnsibleHost, e.Task = "task", h.Host, h.Play
	switch {
	case h.Status == runner.Skipped:
		s.Skipped++
		return
	case h.Status.Converged():
		e.Status = "OK"
		s.OK++
		if h.Status == runner.Changed {
			s.Changed++
		}
	case h.Status == runner.Unreachable:
		e.Status = "UNREACHABLE"
		s.Unreachable++
	default:
		e.Status = "FAILED"
		s.Failures++
	}
	f.publish("task/"+topicLevel(h.Host)+"/"+e.Status, e)
}

// PlaybookEnded publishes each host's stats, and then action/finish.
func (f *Firehose) PlaybookEnded(_ string, ok bool) {
	for _, host := range slices.Sorted(maps.Keys(f.stats)) {
		s, e := f.stats[host], f.common
		e.Status, e.AnsibleHost, e.Stats = verdict(s.Failures+s.Unreachable == 0), host, s
		f.publish("stats/"+topicLevel(host), e)
	}
	e := f.common
	e.Status = verdict(ok)
	f.publish("action/finish/"+e.Status, e)
}

func (f *Firehose) publish(topic string, e event) {
	payload, _ := json.Marshal(e) // strings and numbers always encode
	f.outbox.send(&message{f.base + "/playbook/" + e.PlaybookID + "/" + topic, payload})
}

func verdict(ok bool) string {
	if ok {
		return "OK"
	}
	return "FAILED"
}

var topicSyntax = strings.NewReplacer("/", "_", "+", "_", "#", "_")

// topicLevel makes a name one level of a topic. Brokers hang up on a wildcard or a
// control character.
func topicLevel(name string) string {
	return topicSyntax.Replace(strings.ReplaceAll(plain.Line(name), "\t", "_"))
}
