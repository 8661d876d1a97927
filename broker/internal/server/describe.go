package server

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// introduce notes what lists will say of the connection. It may block, as Describe may not.
func (c *connection) introduce(startOk *wire.ConnectionStartOk, channelMax uint16) {
	s, local, remote := c.server, c.socket.LocalAddr(), c.socket.RemoteAddr()
	c.facts = admin.Connection{
		Name:     fmt.Sprintf("%v -> %v", remote, local),
		PID:      fmt.Sprintf("<%s.%d.%d.0>", s.settings.Node, s.started.UnixMilli(), s.serials.Add(1)),
		Protocol: "AMQP 0-9-1", AuthMechanism: startOk.Mechanism, ClientProperties: startOk.ClientProperties,
		Timeout: int(c.heartbeat / time.Second), FrameMax: c.frameMax, ChannelMax: int(channelMax),
		ConnectedAt: time.Now().UnixMilli(),
	}
	c.facts.UserProvidedName, _ = startOk.ClientProperties["connection_name"].(string)
	c.facts.Host, c.facts.Port = hostAndPort(local)
	c.facts.PeerHost, c.facts.PeerPort = hostAndPort(remote)
	if secure, ok := c.socket.(*tls.Conn); ok {
		state := secure.ConnectionState()
		c.facts.SSL, c.facts.SSLCipher = true, tls.CipherSuiteName(state.CipherSuite)
		c.facts.SSLProtocol = fmt.Sprintf("tlsv1.%d", state.Version-tls.VersionTLS10)
	}
	if certificate := c.certificate(); certificate != nil {
		c.facts.PeerCertSubject, c.facts.PeerCertIssuer = distinguishedName(certificate.RawSubject), distinguishedName(certificate.RawIssuer)
	}
}

func hostAndPort(address net.Addr) (string, int) {
	parsed, err := netip.ParseAddrPort(address.String())
	if err != nil {
		return address.String(), 0
	}
	return parsed.Addr().String(), int(parsed.Port())
}

// Describe implements engine.Peer.
func (c *connection) Describe() admin.Connection {
	facts := c.facts
	facts.ReceivedBytes, facts.SentBytes = c.received.Load(), c.sent.Load()
	return facts
}

// Disconnect implements engine.Peer.
func (c *connection) Disconnect(why *wire.Exception) { c.end(why) }
