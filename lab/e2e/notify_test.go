//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// tool runs a program in the site's folder, on the bastion.
func (s *site) tool(script string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), "sh", "-ec", script)
	cmd.Dir = s.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// daemon runs a program in the site's folder until the test ends, with its output in a file.
func (s *site) daemon(log, command string) *os.Process {
	s.t.Helper()
	s.write(log, "")
	cmd := exec.CommandContext(s.t.Context(), "sh", "-c", "PATH=$PATH:/usr/sbin; exec "+command+" >>"+log+" 2>&1")
	cmd.Dir = s.dir
	must(s.t, cmd.Start())
	s.t.Cleanup(func() { _ = cmd.Wait() })
	return cmd.Process
}

func TestNotifyMQTT(t *testing.T) {
	const password = "marked-broker-password"
	s := newSite(t, "good", "bad", "dead")
	s.Host("dead").Stop()
	s.on("bad", "touch /tmp/broken")
	s.inventory("off ansible_host=127.0.0.1\n[disabled]\noff")
	s.write("first.yaml", "- {hosts: localhost, run: cat mqtt.yaml, read_only: true}\n")
	s.write("second.yaml", "- {hosts: all, run: test ! -e /tmp/broken}\n")
	s.configure("playbooks: [first.yaml, second.yaml]\nforks: 1\nnotify: {mqtt: mqtt.yaml}")
	s.tool(`for name in broker client; do
			openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$name -addext subjectAltName=IP:127.0.0.1 -keyout $name.key -out $name.crt
		done
		mosquitto_passwd -c -b passwords infra ` + password)
	s.write("mosquitto.conf", "user root\nlistener 18883 127.0.0.1\ncertfile broker.crt\nkeyfile broker.key\ncafile client.crt\nrequire_certificate true\npassword_file passwords\nlog_type all\n")
	settings := "mqtt_hostname: 127.0.0.1\nmqtt_port: 18883\nmqtt_username: infra\nmqtt_password: " + password +
		"\nmqtt_ca_certs: broker.crt\nmqtt_certfile: client.crt\nmqtt_keyfile: client.key\nmqtt_client_id: bastion\n"
	s.write("mqtt.yaml", settings)
	warnsOnce := func(cause string) {
		t.Helper()
		warnings := s.bridge(0, "run", "first.yaml").stderr.String()
		if strings.Count(warnings, "\n") != 1 {
			t.Errorf("want one warning, got:\n%s", warnings)
		}
		contains(t, warnings, "MQTT broker 127.0.0.1:18883", cause)
	}
	warnsOnce("connection refused")

	broker := s.daemon("broker.log", "mosquitto -c mosquitto.conf")
	s.await("the broker", func() bool { return strings.Contains(s.read("broker.log"), " running") })
	s.daemon("messages", "mosquitto_sub -h 127.0.0.1 -p 18883 --cafile broker.crt --cert client.crt --key client.key -u infra -P "+password+" -v -t '#'")
	s.await("the subscriber", func() bool { return strings.Contains(s.read("broker.log"), "Sending SUBACK") })

	s.bridge(0, "run", "first.yaml", "--noop")
	s.bridge(0, "exec", "localhost", "--", "cat mqtt.yaml")
	equal(t, strings.Contains(s.bridge(2, "run-all").output(), "MQTT"), false)
	s.await("the last message", func() bool { return strings.Contains(s.read("messages"), "finish/FAILED") })
	equal(t, strings.Count(s.read("broker.log"), " as bastion "), 1)
	contains(t, s.read("logs/latest/hosts/localhost.log"), "mqtt_password: ********")
	equal(t, holding(password, s.path("logs"), s.path("state")), nil)

	bastion, _ := os.Hostname()
	var got, ids []string
	for line := range strings.Lines(s.read("messages")) {
		topic, payload, _ := strings.Cut(line, " ")
		var m map[string]any
		must(t, json.Unmarshal([]byte(payload), &m))
		equal(t, m["host"], any(bastion))
		ids = append(ids, fmt.Sprint(m["playbook_id"]))
		topic = strings.TrimPrefix(topic, fmt.Sprint("ansible/playbook/", m["playbook_id"], "/"))
		got = append(got, strings.ReplaceAll(fmt.Sprintf("%v %s %v %v %v", m["playbook_name"], topic, m["status"], m["ansible_host"], m["stats"]), " <nil>", ""))
	}
	equal(t, len(slices.Compact(ids)), 2)
	equal(t, got, []string{
		"first.yaml action/start OK",
		"first.yaml task/localhost/OK OK localhost",
		"first.yaml stats/localhost OK localhost map[changed:0 failures:0 ok:1 skipped:0 unreachable:0]",
		"first.yaml action/finish/OK OK",
		"second.yaml action/start OK",
		"second.yaml task/good/OK OK good",
		"second.yaml task/bad/FAILED FAILED bad",
		"second.yaml task/dead/UNREACHABLE UNREACHABLE dead",
		"second.yaml stats/bad FAILED bad map[changed:0 failures:1 ok:0 skipped:0 unreachable:0]",
		"second.yaml stats/dead FAILED dead map[changed:0 failures:0 ok:0 skipped:0 unreachable:1]",
		"second.yaml stats/good OK good map[changed:1 failures:0 ok:1 skipped:0 unreachable:0]",
		"second.yaml action/finish/FAILED FAILED",
	})

	s.write("mqtt.yaml", strings.Replace(settings, password, "a-wrong-password", 1))
	warnsOnce("not Authorized")
	s.write("mqtt.yaml", strings.Replace(settings, "broker.crt", "client.crt", 1))
	warnsOnce("unknown authority")
	s.write("mqtt.yaml", settings)
	must(t, broker.Signal(syscall.SIGSTOP))
	warnsOnce("did not answer in time")
}
