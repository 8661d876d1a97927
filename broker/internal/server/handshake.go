package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/warrenmq/warren/broker/internal/engine"
	"github.com/warrenmq/warren/broker/internal/wan"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// maxHandshakeFrameBytes keeps a client that has not logged in from costing much.
const maxHandshakeFrameBytes = 8 << 10

// RabbitMQVersion is the one whose behaviour Warren follows.
const RabbitMQVersion = "3.13.7"

func (s *Server) properties() wire.Table {
	version := s.settings.Version
	if s.settings.Product == "RabbitMQ" { // clients that go by the name go by the version too
		version = RabbitMQVersion
	}
	properties := wire.Table{
		"product":  s.settings.Product,
		"version":  version,
		"platform": "Go",
		"capabilities": wire.Table{
			"publisher_confirms":           true,
			"basic.nack":                   true,
			"consumer_cancel_notify":       true,
			"authentication_failure_close": true,
			"per_consumer_qos":             true,
			"exchange_exchange_bindings":   true,
			"connection.blocked":           true,
			"consumer_priorities":          true,
			"direct_reply_to":              true,
			wire.InjectCapability:          true,
		},
	}
	properties[wan.IdentityProperty] = s.settings.Identity
	properties["cluster_name"] = s.ClusterName() // by which federation sees a loop
	return properties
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
	start := &wire.ConnectionStart{VersionMinor: 9, ServerProperties: c.server.properties(), Mechanisms: strings.Join(c.mechanisms(), " "), Locales: "en_US"}
	startOk, err := ask[*wire.ConnectionStartOk](c, start)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(c.life, c.openBy)
	defer cancel()
	if err := c.server.engine.Refresh(ctx); err != nil {
		return fmt.Errorf("this node could not learn who may log in: %w", err)
	}
	user, err := c.watchedLogIn(startOk)
	if err != nil {
		return err
	}

	settings := &c.server.settings
	offer := &wire.ConnectionTune{ChannelMax: uint16(settings.ChannelMax), FrameMax: uint32(settings.FrameMax), Heartbeat: uint16(settings.Heartbeat / time.Second)}
	tuneOk, err := ask[*wire.ConnectionTuneOk](c, offer)
	if err != nil {
		return err
	}
	if err := c.tune(offer, tuneOk); err != nil {
		return err
	}
	open, err := expect[*wire.ConnectionOpen](c)
	if err != nil {
		return err
	}
	return c.open(user, startOk, cmp.Or(tuneOk.ChannelMax, offer.ChannelMax), open)
}

func (c *connection) open(user string, startOk *wire.ConnectionStartOk, channelMax uint16, open *wire.ConnectionOpen) error {
	if !c.server.engine.Serving() {
		return errors.New("this node is standing down")
	}
	c.introduce(startOk, channelMax)
	ctx, cancel := context.WithDeadline(c.life, c.openBy)
	defer cancel()
	session, refusal := c.server.open(ctx, engine.Client{
		User: user, Vhost: open.VirtualHost,
		ChannelMax: channelMax, Peer: c, Monitor: fromMonitor(c.socket), Unrestricted: c.isOperatorsLink(),
		CancelNotices:  understands(startOk, "consumer_cancel_notify"),
		BlockedNotices: understands(startOk, "connection.blocked"),
	})
	c.session = session
	// The name may have passed to someone else since the login. From here on, deleting the user ends the session.
	if _, err := c.logIn(startOk); err != nil {
		return err
	}
	// A deposed active would go by users and permissions that may since have changed.
	if err := c.server.engine.Confirm(ctx); err != nil {
		return fmt.Errorf("this node could not show that it is still active: %w", err)
	}
	if refusal != nil {
		refusal.Cause = wire.IDOf(open)
		return refusal
	}
	return c.send(&wire.ConnectionOpenOk{})
}

func understands(client *wire.ConnectionStartOk, capability string) bool {
	capabilities, _ := client.ClientProperties["capabilities"].(wire.Table)
	return capabilities[capability] == true
}

// tune takes a limit of zero to mean the server's.
func (c *connection) tune(offer *wire.ConnectionTune, m *wire.ConnectionTuneOk) error {
	const refusal = "negotiated %s = %d is %s allowed value (%d)"
	frameMax := cmp.Or(m.FrameMax, offer.FrameMax)
	switch {
	case frameMax < wire.MinFrameBytes:
		return wire.Errorf(wire.NotAllowed, refusal, "frame_max", frameMax, "lower than the minimum", wire.MinFrameBytes)
	case frameMax > offer.FrameMax:
		return wire.Errorf(wire.NotAllowed, refusal, "frame_max", frameMax, "higher than the maximum", offer.FrameMax)
	case m.ChannelMax > offer.ChannelMax:
		return wire.Errorf(wire.NotAllowed, refusal, "channel_max", m.ChannelMax, "higher than the maximum", offer.ChannelMax)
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

// ClusterName is what clients are told.
func (s *Server) ClusterName() string { return cmp.Or(s.engine.ClusterName(), s.settings.Identity) }
