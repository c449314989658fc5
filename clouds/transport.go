package clouds

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"bridge/internal/secrets/mask"
	"bridge/internal/text/plain"
)

const (
	maxReplySize = 64 << 20
	maxRetries   = 10
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second
)

func (s *spec) timeout() time.Duration { return time.Duration(s.Timeout * float64(time.Second)) }

func (s *spec) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: s.Insecure || !s.Verify}
	file := pathOf(s.settings["cacert"])
	if file != "" && !config.InsecureSkipVerify {
		pem, err := os.ReadFile(file)
		if err != nil {
			return nil, s.settings["cacert"].Errorf("%w; correct cacert", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, s.settings["cacert"].Errorf("%s holds no certificate; cacert must name a PEM file", file)
		}
	}
	if file := pathOf(s.settings["cert"]); file != "" {
		pair, err := tls.LoadX509KeyPair(file, cmp.Or(pathOf(s.settings["key"]), file))
		if err != nil {
			return nil, s.settings["cert"].Errorf("%w; cert and key must name PEM files, or cert one that holds both", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// A limitedTransport refuses a reply past maxReplySize.
type limitedTransport struct{ *http.Transport }

func (t limitedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplySize)
	}
	return response, err
}

// checkRedirect keeps a password from following a redirect to another server,
// and a token from following one out of https.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	downgraded := first.URL.Scheme == "https" && next.URL.Scheme != "https"
	hasToken := next.Header.Get("X-Auth-Token") != ""
	hasPassword := next.Method == http.MethodPost && strings.HasSuffix(first.URL.Path, "/tokens")
	switch {
	case len(via) >= 10:
		return errors.New("redirected 10 times")
	case downgraded && (hasToken || hasPassword), hasPassword && next.URL.Hostname() != first.URL.Hostname():
		return fmt.Errorf("%s redirects there, and credentials do not follow; if that address is right, put it in clouds.yaml", first.URL.Host)
	}
	return nil
}

// retry waits and returns nil if a request should be sent again. A 429 means
// that nothing was done. A 503 can come from a proxy that lost the real reply,
// so after a 503 the only POST that is repeated is a login. Nothing else is retried.
func (s *spec) retry(ctx context.Context, method, url string, opts *gophercloud.RequestOpts, err error, failures uint) error {
	reply, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	repeatable := method != http.MethodPost && method != http.MethodPatch || strings.HasSuffix(url, "/tokens")
	busy := reply.Actual == http.StatusTooManyRequests || reply.Actual == http.StatusServiceUnavailable && repeatable
	if !busy || opts.RawBody != nil || int(failures) > min(s.Retries, maxRetries) {
		return err
	}
	wait := min(firstBackoff<<(failures-1), maxBackoff)
	if seconds, err := strconv.ParseUint(reply.ResponseHeader.Get("Retry-After"), 10, 31); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if when, err := http.ParseTime(reply.ResponseHeader.Get("Retry-After")); err == nil {
		wait = time.Until(when)
	}
	if wait > maxBackoff {
		return err
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return err
	}
}

// cause unwraps the errors that gophercloud adds when it logs in again.
func cause(err error) error {
	if e, ok := errors.AsType[*gophercloud.ErrErrorAfterReauthentication](err); ok {
		return cause(e.ErrOriginal)
	}
	if e, ok := errors.AsType[*gophercloud.ErrUnableToReauthenticate](err); ok {
		return cause(e.ErrReauth)
	}
	return err
}

// status returns the HTTP status behind an error, or 0.
func status(err error) int {
	reply, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](cause(err))
	return reply.Actual
}

// A cloudError is one short line with no secret in it.
type cloudError struct {
	text string
	err  error
}

func (e *cloudError) Error() string { return e.text }
func (e *cloudError) Unwrap() error { return e.err }

// failed says what went wrong with some step, and what may help.
func (c *Connection) failed(step string, err error) error {
	err = cause(err)
	text, remedy := err.Error(), ""
	request, _ := errors.AsType[*url.Error](err)
	if reply, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		address, _, _ := strings.Cut(reply.URL, "?")
		text = fmt.Sprintf("%s answered %d %s%s", address, reply.Actual, http.StatusText(reply.Actual), faultMessage(reply.Body))
		if reply.Actual == http.StatusUnauthorized {
			remedy = "; check the credentials at " + c.region.pos.String()
		}
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		remedy = "; name the cloud's CA in cacert"
	} else if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		text = fmt.Sprintf("the reply is larger than the limit of %d MiB", maxReplySize>>20)
	} else if request != nil && request.Timeout() {
		text, remedy = "timed out waiting for "+request.URL, "; if the cloud is only slow, raise api_timeout"
	}
	if token := c.provider.Token(); token != "" {
		text = strings.ReplaceAll(text, token, mask.Hidden)
	}
	return &cloudError{step + ": " + plain.Line(plain.Clip(c.region.mask.String(text), 400)) + remedy, err}
}

// faultMessage finds the message in {"anyName": {"message": "..."}}, which is
// how Keystone, Nova and Neutron explain a refusal.
func faultMessage(body []byte) string {
	var fault map[string]struct{ Message string }
	_ = json.Unmarshal(body, &fault) // a proxy's HTML page adds nothing to the status
	for _, f := range fault {
		if f.Message != "" {
			return ": " + strings.TrimSuffix(f.Message, ".")
		}
	}
	return ""
}
