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
)

// The routes of the control socket.
const (
	// StatusRoute answers GET with a Status.
	StatusRoute = "/api/warren/status"
	// FailoverRoute takes a POST of a FailoverRequest and answers with a Failover.
	FailoverRoute = "/api/warren/failover"
)

const maxAnswerBytes = 16 << 20

// FailoverRequest asks for a planned handover.
type FailoverRequest struct {
	// To names the next active. When it is empty, the active chooses.
	To string `json:"to"`
}

// Failover is a finished handover.
type Failover struct {
	From  string `json:"from"`
	To    string `json:"to"`
	Epoch uint64 `json:"epoch"`
}

// Refusal is the body of every answer other than 200, and the error that a
// Client returns for it.
type Refusal struct {
	Reason string `json:"reason"`
}

func (r *Refusal) Error() string { return r.Reason }

// Client talks to one daemon.
type Client struct {
	http http.Client
}

// NewClient returns a client that reaches its daemon through dial.
func NewClient(dial func(context.Context) (net.Conn, error)) *Client {
	return &Client{http: http.Client{Transport: &http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		DisableKeepAlives: true,
	}}}
}

// NewSocketClient returns a client for the daemon whose control socket is at path.
func NewSocketClient(path string) *Client {
	return NewClient(func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
}

// Status needs no quorum: it reports what the daemon last heard.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, http.MethodGet, StatusRoute, nil)
}

// Failover hands the service to another node and returns once that node serves.
func (c *Client) Failover(ctx context.Context, request FailoverRequest) (Failover, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return Failover{}, err
	}
	return call[Failover](ctx, c, http.MethodPost, FailoverRoute, body)
}

func call[Answer any](ctx context.Context, c *Client, method, route string, body []byte) (Answer, error) {
	var answer Answer
	request, err := http.NewRequestWithContext(ctx, method, "http://warrend"+route, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	response, err := c.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return answer, failure.Err // the made-up URL would only confuse
	} else if err != nil {
		return answer, err
	}
	defer response.Body.Close()

	decoder := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes))
	if response.StatusCode != http.StatusOK {
		refusal := new(Refusal)
		if err := decoder.Decode(refusal); err != nil {
			return answer, fmt.Errorf("warrend answered %s to %s", response.Status, route)
		}
		return answer, refusal
	}
	return answer, decoder.Decode(&answer)
}
