package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/warrenmq/warren/broker/admin"
)

// maxAnswerBytes has room for a list of a million queues.
const maxAnswerBytes = 1 << 30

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
}

// NewClient returns a client that reaches its daemon through dial.
func NewClient(dial func(context.Context) (net.Conn, error)) *Client {
	return &Client{http: http.Client{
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
	request, err := http.NewRequestWithContext(ctx, method, "http://warrend"+route, body)
	if err != nil {
		return nil, err
	}
	request.ContentLength = bodyBytes
	response, err := c.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err // the made-up URL would only confuse
	} else if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	refusal := new(Refusal)
	if err := decode(response, refusal); err != nil {
		return nil, fmt.Errorf("warrend answered %s to %s", response.Status, route)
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
