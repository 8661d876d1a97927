package bench

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/internal/wire"
)

const (
	maxFrameBytes = 128 << 10
	// answerTimeout is how long the broker may take over a method, outside the measured part of a run.
	answerTimeout = time.Minute
	channel       = 1
)

// conn is a connection with one channel, and no heartbeats.
type conn struct {
	socket   net.Conn
	frames   *wire.Reader
	decoder  wire.Decoder
	out      wire.Encoder
	frameMax int
	// beforeRead, if it is set, is called whenever the frames so far are used up.
	beforeRead func() error
}

// connect returns a connection to the URL whose turn it is, which is closed when ctx ends.
func (o Options) connect(ctx context.Context, turn int) (*conn, error) {
	uri, _ := amqp.ParseURI(o.URLs[turn%len(o.URLs)]) // it has been checked
	socket, err := o.dial(ctx, uri)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to the broker: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	c := &conn{socket: socket}
	c.frames = wire.NewReader(c, maxFrameBytes)
	if err := c.open(uri); err != nil {
		return nil, fmt.Errorf("cannot log in to %s as %q: %w", socket.RemoteAddr(), uri.Username, err)
	}
	return c, nil
}

func (o Options) dial(ctx context.Context, uri amqp.URI) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	dial := o.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	secure, err := tlsConfig(uri)
	if err != nil {
		return nil, err
	}
	socket, err := dial(ctx, "tcp", net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)))
	if err != nil || uri.Scheme != "amqps" {
		return socket, err
	}
	return tls.Client(socket, secure), nil
}

func tlsConfig(uri amqp.URI) (*tls.Config, error) {
	config := &tls.Config{ServerName: cmp.Or(uri.ServerName, uri.Host)}
	if uri.CACertFile != "" {
		authorities, err := os.ReadFile(uri.CACertFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no PEM certificate", uri.CACertFile)
		}
	}
	if uri.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(uri.CertFile, uri.KeyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (c *conn) open(uri amqp.URI) error {
	if _, err := io.WriteString(c.socket, wire.ProtocolHeader); err != nil {
		return err
	}
	if _, err := await[*wire.ConnectionStart](c); err != nil {
		return err
	}
	c.out.Method(0, &wire.ConnectionStartOk{
		ClientProperties: wire.Table{"product": "Warren bench", "capabilities": wire.Table{"authentication_failure_close": true, "consumer_cancel_notify": true}},
		Mechanism:        "PLAIN", Response: "\x00" + uri.Username + "\x00" + uri.Password, Locale: "en_US",
	})
	tune, err := await[*wire.ConnectionTune](c)
	if err != nil {
		return err
	}
	c.frameMax = min(cmp.Or(int(tune.FrameMax), maxFrameBytes), maxFrameBytes)
	c.out.Method(0, &wire.ConnectionTuneOk{ChannelMax: channel, FrameMax: uint32(c.frameMax)})
	c.out.Method(0, &wire.ConnectionOpen{VirtualHost: uri.Vhost})
	if _, err := await[*wire.ConnectionOpenOk](c); err != nil {
		return err
	}
	return call[*wire.ChannelOpenOk](c, &wire.ChannelOpen{})
}

// Read is for the frame reader.
func (c *conn) Read(p []byte) (int, error) {
	if c.beforeRead != nil {
		if err := c.beforeRead(); err != nil {
			return 0, err
		}
	}
	return c.socket.Read(p)
}

func (c *conn) flush() error { return c.out.Flush(c.socket) }

// next returns a frame, and its method if it is one. It makes an error of the broker's closing anything.
func (c *conn) next() (wire.Frame, wire.Method, error) {
	frame, err := c.frames.Next()
	if err != nil || frame.Type != wire.FrameMethod {
		return frame, nil, err
	}
	method, malformed := c.decoder.Method(frame.Payload)
	if malformed != nil {
		return frame, nil, malformed
	}
	switch m := method.(type) {
	case *wire.ConnectionClose:
		err = fmt.Errorf("the broker closed the connection: %d %s", m.ReplyCode, m.ReplyText)
	case *wire.ChannelClose:
		err = fmt.Errorf("the broker closed the channel: %d %s", m.ReplyCode, m.ReplyText)
	case *wire.BasicCancel:
		err = fmt.Errorf("the broker cancelled the consumer of %q", m.ConsumerTag)
	}
	return frame, method, err
}

// await flushes, and passes over all that comes before an M.
func await[M wire.Method](c *conn) (wanted M, err error) {
	err = cmp.Or(c.socket.SetDeadline(time.Now().Add(answerTimeout)), c.flush())
	for found := false; err == nil && !found; {
		var method wire.Method
		_, method, err = c.next()
		wanted, found = method.(M)
	}
	return wanted, cmp.Or(err, c.socket.SetDeadline(time.Time{}))
}

func call[M wire.Method](c *conn, m wire.Method) error {
	c.out.Method(channel, m)
	_, err := await[M](c)
	return err
}

// close returns once the broker has dealt with all that was sent.
func (c *conn) close() error {
	c.beforeRead = nil
	c.out.Method(0, &wire.ConnectionClose{ReplyCode: 200})
	_, err := await[*wire.ConnectionCloseOk](c)
	return err
}
