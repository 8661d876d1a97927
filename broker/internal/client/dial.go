package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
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
	// maxReadFrameBytes is more, since RabbitMQ sends a message's properties in one frame whatever their size.
	maxReadFrameBytes = 1 << 20
)

// Dialer opens connections.
type Dialer struct {
	// Product is what the broker is told that the client is.
	Product string
	// Timeout is how long the broker may take over a method.
	Timeout time.Duration
	// Dial may be nil.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// ParseURL never repeats the text, which may hold a password.
func ParseURL(text string) (amqp.URI, error) {
	uri, err := amqp.ParseURI(text)
	if err != nil {
		return uri, errors.New("the URL is not valid; write it as amqp://USER:PASSWORD@HOST:PORT/, with special characters percent-encoded")
	}
	return uri, nil
}

// Connect logs in and opens the channel. Once it has returned, ctx has no effect.
func (d Dialer) Connect(ctx context.Context, uri amqp.URI) (*Conn, error) {
	socket, err := d.dial(ctx, uri)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to the broker: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	c := &Conn{Socket: socket, timeout: d.Timeout}
	c.frames = wire.NewReader(c, maxReadFrameBytes)
	if err := c.open(d.Product, uri); err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("cannot log in to %s as %q: %w", socket.RemoteAddr(), uri.Username, err)
	}
	return c, nil
}

func (d Dialer) dial(ctx context.Context, uri amqp.URI) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	dial := d.Dial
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

func (c *Conn) open(product string, uri amqp.URI) error {
	if err := c.Extend(); err != nil {
		return err
	}
	if _, err := io.WriteString(c.Socket, wire.ProtocolHeader); err != nil {
		return err
	}
	start, err := Await[*wire.ConnectionStart](c)
	if err != nil {
		return err
	}
	c.Capabilities, _ = start.ServerProperties["capabilities"].(wire.Table)
	c.Out.Method(0, &wire.ConnectionStartOk{
		ClientProperties: wire.Table{"product": product, "capabilities": wire.Table{"authentication_failure_close": true, "consumer_cancel_notify": true, "connection.blocked": true}},
		Mechanism:        "PLAIN", Response: "\x00" + uri.Username + "\x00" + uri.Password, Locale: "en_US",
	})
	tune, err := Await[*wire.ConnectionTune](c)
	if err != nil {
		return err
	}
	c.FrameMax = min(cmp.Or(int(tune.FrameMax), maxFrameBytes), maxFrameBytes)
	c.Out.Method(0, &wire.ConnectionTuneOk{ChannelMax: Channel, FrameMax: uint32(c.FrameMax)})
	c.Out.Method(0, &wire.ConnectionOpen{VirtualHost: uri.Vhost})
	if _, err := Await[*wire.ConnectionOpenOk](c); err != nil {
		return err
	}
	return Call[*wire.ChannelOpenOk](c, &wire.ChannelOpen{})
}
