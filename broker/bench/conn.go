package bench

import (
	"context"
	"time"

	"github.com/warrenmq/warren/broker/internal/client"
)

// answerTimeout is how long the broker may take over a method, outside the measured part of a run.
const answerTimeout = time.Minute

// connect returns a connection to the URL whose turn it is, which is closed when ctx ends.
func (o Options) connect(ctx context.Context, turn int) (*client.Conn, error) {
	uri, _ := client.ParseURL(o.URLs[turn%len(o.URLs)]) // it has been checked
	c, err := client.Dialer{Product: "Warren bench", Timeout: answerTimeout, Dial: o.Dial}.Connect(ctx, uri)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = c.Socket.Close() })
	}
	return c, err
}
