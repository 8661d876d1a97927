package control

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/warrenmq/warren/broker/admin"
)

const (
	// maxAnswerBytes has room for a list of a million queues.
	maxAnswerBytes = 1 << 30
	dialTimeout    = 5 * time.Second
)

// Refusal is the body of every answer that reports a failure, and the error that a
// Client returns for it.
type Refusal struct {
	// Kind is a word for programs, such as "not_found".
	Kind   string `json:"error,omitempty"`
	Reason string `json:"reason"`
	// Report is that of an import which was refused.
	Report *admin.ImportReport `json:"report,omitempty"`
}

func (r *Refusal) Error() string { return r.Reason }

// Client talks to one daemon.
type Client struct {
	http http.Client
	// base starts each URL, and login is nil where none is needed.
	base  string
	login *url.Userinfo
}

// NewClient returns a client that reaches its daemon through dial.
func NewClient(dial func(context.Context) (net.Conn, error)) *Client {
	return &Client{base: "http://warrend", http: http.Client{
		Transport: &http.Transport{
			DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
			DisableKeepAlives: true,
		},
		// A path that the server has tidied could name something else.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// NewSocketClient returns a client for the daemon whose control socket is at path.
func NewSocketClient(path string) *Client {
	return NewClient(func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
}

// NewHTTPClient returns a client for a node's HTTP port. A nil trust means the system's authorities.
func NewHTTPClient(node *url.URL, user, password string, trust *tls.Config) *Client {
	c := NewClient(nil)
	c.base, c.login = node.String(), url.UserPassword(user, password)
	c.http.Transport = &http.Transport{DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSClientConfig: trust, DisableKeepAlives: true}
	return c
}

// Status needs no quorum: it reports what the daemon last heard.
func (c *Client) Status(ctx context.Context) (status Status, err error) {
	err = c.Call(ctx, http.MethodGet, StatusRoute, nil, &status)
	return status, err
}

// Failover hands the service to another node and returns once that node serves.
func (c *Client) Failover(ctx context.Context, request FailoverRequest) (done Failover, err error) {
	err = c.Call(ctx, http.MethodPost, FailoverRoute, request, &done)
	return done, err
}

// Call sends body as JSON to a route whose names are already percent-encoded,
// and decodes into answer. Either may be nil.
func (c *Client) Call(ctx context.Context, method, route string, body, answer any) error {
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return err
		}
	}
	response, err := c.send(ctx, method, route, &encoded, int64(encoded.Len()))
	if err != nil {
		return err
	}
	return decode(response, answer)
}

// send returns a response only if it reports success. The caller must close its body.
func (c *Client) send(ctx context.Context, method, route string, body io.Reader, bodyBytes int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+route, body)
	if err != nil {
		return nil, err
	}
	request.ContentLength = bodyBytes
	if password, needed := c.login.Password(); needed {
		request.SetBasicAuth(c.login.Username(), password)
		request.Header.Set("User-Agent", UserAgent)
	}
	response, err := c.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err // the made-up URL would only confuse
	} else if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	refusal := new(Refusal)
	if err := decode(response, refusal); err != nil {
		return nil, fmt.Errorf("the answer to %s was %s", route, response.Status)
	}
	return nil, refusal
}

// decode closes the response's body.
func decode(response *http.Response, answer any) error {
	defer response.Body.Close()
	if answer == nil {
		return nil
	}
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes))
	decoder.UseNumber() // an argument's 64 bits do not fit a float
	return decoder.Decode(answer)
}
