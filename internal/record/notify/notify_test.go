package notify

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"bridge/internal/record"
	"bridge/runner"
)

func load(t *testing.T, text string) (*Broker, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "mqtt.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadBroker(file)
}

func TestLoadBroker(t *testing.T) {
	b, err := load(t, "\uFEFFmqtt_hostname: ::1 \r\nmqtt_port: '8883'\r\nmqtt_username: u\r\nmqtt_password: 0123456\r\nmqtt_client_id:\r\n")
	if err != nil || b.address() != "[::1]:8883" || b.Password != "0123456" || b.BaseTopic != "ansible" {
		t.Errorf("%+v, %v", b, err)
	}
}

func TestBadBrokerFilesKeepThePasswordSecret(t *testing.T) {
	const host = "mqtt_hostname: 127.0.0.1\n"
	for text, want := range map[string]string{
		"": "add mqtt_hostname",
		"mqtt_hostname: mqtt://u:s3cret@127.0.0.1": ":1: mqtt_hostname is not a host",
		host + "mqtt_port: 0":                      ":2: mqtt_port is 0",
		host + "mqtt_pasword: s3cret":              `did you mean "mqtt_password"`,
		host + "mqtt_password: s3cret":             ":2: MQTT sends no password without a user",
		host + "mqtt_password: [s3cret]":           ":2: mqtt_password is a list",
		host + "mqtt_password: \"s3cret":           "mqtt.yaml:",
		host + "mqtt_password: *s3cret":            "mqtt.yaml:",
		host + "mqtt_password:s3cret: x":           ":2: this is not a key",
		host + "mqtt_base_topic: a/#":              ":2: mqtt_base_topic is empty or holds a wildcard",
		host + "mqtt_ca_certs: nowhere":            "no such file or directory; correct mqtt_ca_certs",
		host + "mqtt_ca_certs: mqtt.yaml":          ":2: mqtt.yaml holds no certificate",
		host + "mqtt_certfile: mqtt.yaml":          "name a PEM certificate",
		host + "mqtt_keyfile: key":                 "add mqtt_certfile",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestMetricsSayWhenSomethingWasPutBack(t *testing.T) {
	file := filepath.Join(t.TempDir(), "bridge.prom")
	hosts := []record.Standing{{Host: "a", Corrected: &record.Correction{At: time.Unix(600, 0), Count: 2}}, {Host: "b"}}
	if err := WriteMetrics(file, &record.Overview{Hosts: hosts}); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(file)
	for line, want := range map[string]bool{
		`bridge_host_last_corrective_timestamp_seconds{host="a"} 600`: true, `bridge_host_last_corrective_resources{host="a"} 2`: true,
		`bridge_host_last_corrective_resources{host="b"}`: false,
	} {
		if strings.Contains(string(data), line) != want {
			t.Errorf("%s is not as it should be in:\n%s", line, data)
		}
	}
}

func TestASilentBrokerCostsOneWarning(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0") // that never accepts
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	var warnings atomic.Int32
	f := NewFirehose(&Broker{Hostname: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port}, func(string) { warnings.Add(1) })
	f.PlaybookStarted("p")
	for i := range queueSize/2 + 1 { // with their stats, more than the queue holds
		f.HostEnded(record.Host{Host: fmt.Sprint(i), Result: runner.Result{Status: runner.Changed}})
	}
	f.PlaybookEnded("p", true)
	f.Close()
	if n := warnings.Load(); n != 1 {
		t.Errorf("%d warnings", n)
	}
}

func TestASkippedPlayIsCountedAndIsNoTask(t *testing.T) {
	f := &Firehose{outbox: &outbox{queue: make(chan *message, 10)}}
	f.PlaybookStarted("p")
	f.HostEnded(record.Host{Host: "a", Result: runner.Result{Status: runner.Skipped}})
	f.PlaybookEnded("p", true)
	<-f.outbox.queue
	if m := <-f.outbox.queue; !strings.HasSuffix(m.topic, "/stats/a") || !strings.Contains(string(m.payload), `"skipped":1`) {
		t.Errorf("after the start came %s: %s", m.topic, m.payload)
	}
}

func TestAHostIsOneLevelOfATopic(t *testing.T) {
	if got, want := topicLevel("a/b+c#\t\x00"), `a_b_c__\x00`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
