// Package notify tells other systems about runs: Prometheus by a textfile, and
// MQTT subscribers by the topics of OpenDev's firehose.
package notify

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// A Broker is an MQTT broker and how to log in to it.
type Broker struct {
	Hostname  string `yaml:"mqtt_hostname"`
	Port      int    `yaml:"mqtt_port"`
	Username  string `yaml:"mqtt_username"`
	Password  string `yaml:"mqtt_password"`
	CACerts   string `yaml:"mqtt_ca_certs"`
	CertFile  string `yaml:"mqtt_certfile"`
	KeyFile   string `yaml:"mqtt_keyfile"`
	ClientID  string `yaml:"mqtt_client_id"`
	BaseTopic string `yaml:"mqtt_base_topic"`

	tls *tls.Config // nil for a plain connection
}

var (
	keyName  = regexp.MustCompile(`^[\w-]+$`)
	hostName = regexp.MustCompile(`^[\w.-]+$`)
)

// LoadBroker reads the file that notify.mqtt names, and the certificates that it names.
func LoadBroker(file string) (*Broker, error) {
	root, err := yaml11.Read(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; write it, or correct notify.mqtt", file)
	} else if err != nil {
		return nil, err
	}
	for _, p := range root.Pairs {
		if !keyName.MatchString(p.Key.Text) { // it may have run into the password, so it is not quoted
			return nil, p.Key.Errorf("this is not a key; write key: value, with a space after the colon")
		}
	}
	if err := root.CheckQuoting(); err != nil {
		return nil, err
	}
	b := &Broker{Port: 1883, BaseTopic: "ansible"}
	if err := root.Decode(b); err != nil {
		return nil, err
	}
	b.BaseTopic = strings.TrimSuffix(b.BaseTopic, "/")
	switch {
	case b.Hostname == "":
		return nil, root.Errorf("no broker is named; add mqtt_hostname")
	case !hostName.MatchString(b.Hostname) && net.ParseIP(b.Hostname) == nil:
		return nil, root.Get("mqtt_hostname").Errorf("mqtt_hostname is not a host; give the broker's name or address alone, and its port in mqtt_port")
	case b.Port < 1 || b.Port > 65535:
		return nil, root.Get("mqtt_port").Errorf("mqtt_port is %d; use 1 to 65535", b.Port)
	case b.BaseTopic == "" || strings.ContainsAny(b.BaseTopic, "+#\x00"):
		return nil, root.Get("mqtt_base_topic").Errorf("mqtt_base_topic is empty or holds a wildcard; give a topic such as ansible")
	case b.Password != "" && b.Username == "":
		return nil, root.Get("mqtt_password").Errorf("MQTT sends no password without a user; add mqtt_username")
	case b.KeyFile != "" && b.CertFile == "":
		return nil, root.Get("mqtt_keyfile").Errorf("the key has no certificate; add mqtt_certfile")
	}
	return b, b.loadTLS(root)
}

func (b *Broker) loadTLS(root *yaml11.Node) error {
	if b.CACerts == "" && b.CertFile == "" {
		return nil
	}
	read := func(key string) ([]byte, error) {
		n := root.Get(key)
		file := n.Text
		if !filepath.IsAbs(file) {
			file = filepath.Join(filepath.Dir(root.File), file)
		}
		text, err := textfile.Read(file)
		if err != nil {
			return nil, n.Errorf("%w; correct %s", err, key)
		}
		return text, nil
	}
	b.tls = &tls.Config{ServerName: b.Hostname}
	if b.CACerts != "" {
		pem, err := read("mqtt_ca_certs")
		if err != nil {
			return err
		}
		b.tls.RootCAs = x509.NewCertPool()
		if !b.tls.RootCAs.AppendCertsFromPEM(pem) {
			return root.Get("mqtt_ca_certs").Errorf("%s holds no certificate; name a PEM file", b.CACerts)
		}
	}
	if b.CertFile == "" {
		return nil
	}
	cert, err := read("mqtt_certfile")
	key := cert // one file may hold both
	if err == nil && b.KeyFile != "" {
		key, err = read("mqtt_keyfile")
	}
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return root.Get("mqtt_certfile").Errorf("%w; name a PEM certificate, and its key in mqtt_keyfile", err)
	}
	b.tls.Certificates = []tls.Certificate{pair}
	return nil
}

func (b *Broker) address() string { return net.JoinHostPort(b.Hostname, strconv.Itoa(b.Port)) }
