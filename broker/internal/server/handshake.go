package server

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/warrenmq/warren/broker/internal/engine"
	"github.com/warrenmq/warren/broker/internal/wire"
)

const (
	handshakeTimeout         = 10 * time.Second
	maxFrameBytes            = 128 << 10
	maxChannels              = 2047
	proposedHeartbeatSeconds = 60
)

func (s *Server) properties() wire.Table {
	return wire.Table{
		"product":  s.settings.Product,
		"version":  s.settings.Version,
		"platform": "Go",
		"capabilities": wire.Table{
			"publisher_confirms":           true,
			"basic.nack":                   true,
			"consumer_cancel_notify":       true,
			"authentication_failure_close": true,
			"per_consumer_qos":             true,
		},
	}
}

func (c *connection) handshake() error {
	header := make([]byte, len(wire.ProtocolHeader))
	if _, err := io.ReadFull(c, header); err != nil {
		return err
	}
	if string(header) != wire.ProtocolHeader {
		_, _ = io.WriteString(c, wire.ProtocolHeader)
		return fmt.Errorf("the client began with %q, which is not AMQP 0-9-1", header)
	}
	err := c.negotiate()
	if refusal, ok := errors.AsType[*wire.Exception](err); ok && c.life.Err() == nil && c.send(refusal.ConnectionClose()) == nil {
		c.awaitCloseOk(refusal)
	}
	return err
}

func (c *connection) negotiate() error {
	start := &wire.ConnectionStart{VersionMinor: 9, ServerProperties: c.server.properties(), Mechanisms: "PLAIN", Locales: "en_US"}
	startOk, err := ask[*wire.ConnectionStartOk](c, start)
	if err != nil {
		return err
	}
	capabilities, _ := startOk.ClientProperties["capabilities"].(wire.Table)
	user, err := c.logIn(startOk)
	if err != nil {
		c.server.log.Warn("refused a login", "client", c.socket.RemoteAddr(), "user", user, "reason", err)
		if capabilities["authentication_failure_close"] != true {
			return err
		}
		return wire.Errorf(wire.AccessRefused, "Login was refused using authentication mechanism %s. For details see the broker logfile.", startOk.Mechanism)
	}

	tuneOk, err := ask[*wire.ConnectionTuneOk](c, &wire.ConnectionTune{ChannelMax: maxChannels, FrameMax: maxFrameBytes, Heartbeat: proposedHeartbeatSeconds})
	if err != nil {
		return err
	}
	if err := c.tune(tuneOk); err != nil {
		return err
	}
	open, err := expect[*wire.ConnectionOpen](c)
	if err != nil {
		return err
	}
	if !c.server.engine.Serving() {
		return errors.New("this node is standing down")
	}
	session, refusal := c.server.engine.Open(engine.Client{
		User: user, Vhost: open.VirtualHost,
		ChannelMax:    cmp.Or(tuneOk.ChannelMax, maxChannels),
		CancelNotices: capabilities["consumer_cancel_notify"] == true,
	})
	if refusal != nil {
		refusal.Cause = wire.IDOf(open)
		return refusal
	}
	c.session = session
	return c.send(&wire.ConnectionOpenOk{})
}

func (c *connection) logIn(m *wire.ConnectionStartOk) (user string, err error) {
	parts := strings.Split(m.Response, "\x00") // identity, user, password
	switch {
	case m.Mechanism != "PLAIN":
		return "", fmt.Errorf("mechanism %q is not offered: use PLAIN", m.Mechanism)
	case len(parts) != 3:
		return "", errors.New("the PLAIN response is malformed")
	}
	user = parts[1]
	peer, _ := c.socket.RemoteAddr().(*net.TCPAddr)
	switch {
	case !c.server.engine.Authenticate(user, parts[2]):
		return user, errors.New("no such user, or a wrong password")
	case user == "guest" && (peer == nil || !peer.IP.IsLoopback()):
		return user, errors.New("guest may only connect from loopback: set default_user and default_pass before the first start")
	}
	return user, nil
}

// tune takes a limit of zero to mean the server's.
func (c *connection) tune(m *wire.ConnectionTuneOk) error {
	const refusal = "negotiated %s = %d is %s allowed value (%d)"
	frameMax := cmp.Or(m.FrameMax, maxFrameBytes)
	switch {
	case frameMax < wire.MinFrameBytes:
		return wire.Errorf(wire.NotAllowed, refusal, "frame_max", frameMax, "lower than the minimum", wire.MinFrameBytes)
	case frameMax > maxFrameBytes:
		return wire.Errorf(wire.NotAllowed, refusal, "frame_max", frameMax, "higher than the maximum", maxFrameBytes)
	case m.ChannelMax > maxChannels:
		return wire.Errorf(wire.NotAllowed, refusal, "channel_max", m.ChannelMax, "higher than the maximum", maxChannels)
	}
	c.frameMax, c.heartbeat = int(frameMax), time.Duration(m.Heartbeat)*time.Second
	c.frames.FrameMax = c.frameMax
	return nil
}

func ask[Answer wire.Method](c *connection, question wire.Method) (answer Answer, err error) {
	if err := c.send(question); err != nil {
		return answer, err
	}
	return expect[Answer](c)
}

func expect[M wire.Method](c *connection) (wanted M, err error) {
	frame, err := c.frames.Next()
	for err == nil && frame.Type == wire.FrameHeartbeat {
		frame, err = c.frames.Next()
	}
	if err != nil {
		return wanted, err
	}
	if frame.Type != wire.FrameMethod || frame.Channel != 0 {
		return wanted, wire.Errorf(wire.UnexpectedFrame, "expected '%v' on channel 0", wire.IDOf(wanted))
	}
	m, exception := c.decoder.Method(frame.Payload)
	if exception != nil {
		return wanted, exception
	}
	switch m := m.(type) {
	case *wire.ConnectionClose:
		return wanted, cmp.Or(c.send(&wire.ConnectionCloseOk{}), errClosedByClient)
	case M:
		return m, nil
	default:
		return wanted, wire.Errorf(wire.CommandInvalid, "expected '%v', got '%v'", wire.IDOf(wanted), wire.IDOf(m))
	}
}
