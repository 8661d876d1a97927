package ledger

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	heartbeat      = 60 * time.Second
	reconnectPause = 5 * time.Millisecond
	connectTimeout = time.Second
	// refusalTimeout outlasts the 3 s that RabbitMQ sits on a wrong password.
	refusalTimeout = 5 * time.Second
)

// link is one connection with one channel.
type link struct {
	*amqp.Channel
	connection *amqp.Connection
	socket     net.Conn
	// drop closes the socket, which is the only way to end a call that is blocked on it.
	drop context.CancelFunc
}

// connect returns a link that lasts no longer than ctx.
func (r *Run) connect(ctx context.Context, url string, timeout time.Duration) (*link, error) {
	l := new(link)
	ctx, l.drop = context.WithCancel(ctx)
	limit := time.AfterFunc(timeout, l.drop)

	var err error
	l.connection, err = amqp.DialConfig(url, amqp.Config{
		Heartbeat: heartbeat,
		Dial: func(network, address string) (net.Conn, error) {
			socket, err := r.options.Dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			context.AfterFunc(ctx, func() { _ = socket.Close() })
			l.socket = closeOnReadError{socket}
			return l.socket, nil
		},
	})
	if err == nil {
		l.Channel, err = l.connection.Channel()
	}
	if !limit.Stop() {
		err = timedOut{after: timeout, duringLogin: errors.Is(err, amqp.ErrCredentials)}
	}
	if err != nil {
		l.drop()
		return nil, err
	}
	return l, nil
}

type timedOut struct {
	after       time.Duration
	duringLogin bool
}

func (t timedOut) Error() string { return fmt.Sprintf("no answer within %s", t.after) }

// closeOnReadError frees a blocked write when the heartbeat times out, which
// amqp091-go would otherwise wait for before it reports the failure.
type closeOnReadError struct{ net.Conn }

func (c closeOnReadError) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if err != nil {
		_ = c.Close()
	}
	return n, err
}

func (l *link) close() {
	defer l.drop()
	defer time.AfterFunc(connectTimeout, l.drop).Stop()
	_ = l.connection.Close()
}

// keepTrying gives work a link to each URL in turn, until work succeeds, the
// broker refuses for good, or ctx ends.
func (r *Run) keepTrying(ctx context.Context, work func(*link) error) error {
	return r.eachURL(ctx, func(turn int) error {
		l, err := r.connect(ctx, r.options.URLs[turn], connectTimeout)
		if err != nil {
			return err
		}
		defer l.drop()
		r.locked(func() { r.lastURL, r.lastFailure = turn, nil })
		if err := work(l); err != nil {
			return err
		}
		l.close()
		return nil
	}, isRefusal)
}

// checkLogin takes a hang-up during the login for a refusal, since that is how
// brokers refuse amqp091-go. Later on it more likely means that a node has died.
func (r *Run) checkLogin(ctx context.Context) error {
	return r.eachURL(ctx, func(turn int) error {
		l, err := r.connect(ctx, r.options.URLs[turn], connectTimeout)
		if slow, ok := errors.AsType[timedOut](err); ok && slow.duringLogin {
			l, err = r.connect(ctx, r.options.URLs[turn], refusalTimeout)
		}
		if err != nil {
			return err
		}
		l.close()
		r.locked(func() { r.lastURL, r.lastFailure = turn, nil })
		return nil
	}, func(err error) bool { return isRefusal(err) || errors.Is(err, amqp.ErrCredentials) })
}

func (r *Run) eachURL(ctx context.Context, try func(turn int) error, isFinal func(error) bool) error {
	var turn int
	r.locked(func() { turn = r.lastURL })
	for ; ctx.Err() == nil; turn = (turn + 1) % len(r.options.URLs) {
		err := try(turn)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			break
		}
		uri, _ := amqp.ParseURI(r.options.URLs[turn])
		address := net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port))
		if isFinal(err) {
			return fmt.Errorf("%s %w user %q: %w", address, ErrRefused, uri.Username, err)
		}
		r.locked(func() { r.lastFailure = fmt.Errorf("%s: %w", address, err) })
		time.Sleep(reconnectPause)
	}
	return r.explain(ctx)
}

// ErrRefused is wrapped by the error for a login, a virtual host or a queue that
// the broker does not allow.
var ErrRefused = errors.New("refused")

func isRefusal(err error) bool {
	reply, ok := errors.AsType[*amqp.Error](err)
	return ok && reply.Server &&
		(reply.Code == amqp.AccessRefused || reply.Code == amqp.NotAllowed || reply.Code == amqp.PreconditionFailed)
}

// declareQueue is called on every link, so that a queue that has vanished shows
// as lost messages and not as a run that hangs.
func (r *Run) declareQueue(l *link) (amqp.Queue, error) {
	var arguments amqp.Table
	if r.options.Deduplicate {
		arguments = amqp.Table{"x-message-deduplication": true}
	}
	return l.QueueDeclare(r.options.Queue, true, false, false, false, arguments)
}
