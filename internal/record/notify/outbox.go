package notify

import (
	"errors"
	"fmt"
	"sync"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
)

const (
	queueSize = 1 << 16
	window    = 256 // messages sent and not yet acknowledged
	// stepTimeout limits each wait for the broker while the run goes on.
	stepTimeout = 10 * time.Second
	// closeTimeout limits the wait for the remaining messages when the run ends.
	closeTimeout = 2 * time.Second
)

var errSlow = errors.New("it did not answer in time")

type message struct {
	topic   string
	payload []byte
}

// An outbox delivers messages in order over one connection, and never makes a
// sender wait. After its first fault it warns once and drops the rest.
type outbox struct {
	queue chan *message
	done  chan struct{}
	fail  func(error)
}

func openOutbox(b *Broker, warn func(string)) *outbox {
	var once sync.Once
	o := &outbox{queue: make(chan *message, queueSize), done: make(chan struct{}), fail: func(err error) {
		once.Do(func() {
			warn(fmt.Sprintf("the MQTT broker %s misses messages of this run: %v; check the broker, and the file in notify.mqtt", b.address(), err))
		})
	}}
	scheme := "tcp://"
	if b.tls != nil {
		scheme = "tls://"
	}
	// Naming the protocol, 3.1.1, keeps paho from trying a second connection with 3.1.
	client := mqtt.NewClient(mqtt.NewClientOptions().AddBroker(scheme + b.address()).SetTLSConfig(b.tls).
		SetUsername(b.Username).SetPassword(b.Password).SetClientID(b.ClientID).SetProtocolVersion(4).
		SetAutoReconnect(false).SetConnectTimeout(stepTimeout).SetWriteTimeout(stepTimeout))
	go func() {
		defer close(o.done)
		if err := o.deliver(client); err != nil {
			o.fail(err)
		}
	}()
	return o
}

func (o *outbox) deliver(client mqtt.Client) error {
	if err := await(client.Connect()); err != nil {
		return err
	}
	defer client.Disconnect(100)
	var unacknowledged []mqtt.Token
	for m := range o.queue {
		unacknowledged = append(unacknowledged, client.Publish(m.topic, 1, false, m.payload))
		for len(unacknowledged) > window || len(unacknowledged) > 0 && len(o.queue) == 0 {
			if err := await(unacknowledged[0]); err != nil {
				return err
			}
			unacknowledged = unacknowledged[1:]
		}
	}
	return nil
}

func await(token mqtt.Token) error {
	if !token.WaitTimeout(stepTimeout) {
		return errSlow
	}
	return token.Error()
}

func (o *outbox) send(m *message) {
	select {
	case o.queue <- m:
	default:
		o.fail(errSlow)
	}
}

func (o *outbox) close() {
	close(o.queue)
	select {
	case <-o.done:
	case <-time.After(closeTimeout):
		o.fail(errSlow)
	}
}
