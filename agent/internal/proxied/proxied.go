// Package proxied lets listed load balancers say, by the PROXY protocol, whom a
// connection is from.
package proxied

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/pires/go-proxyproto"
)

// Listener requires a header of version 1 or 2 from the balancers. From anyone
// else, a header is only the wrong start for AMQP or TLS.
//
// The header is read, under the connection's own deadline, at the first call to
// Read, Write or an address.
func Listener(tcp net.Listener, balancers []netip.Prefix) net.Listener {
	return listener{tcp, balancers}
}

type listener struct {
	net.Listener
	balancers []netip.Prefix
}

func (l listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if _, own := socket.(interface{ FromMonitor() }); own { // even where loopback is listed
		return socket, nil
	}
	peer := socket.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone("")
	if !slices.ContainsFunc(l.balancers, func(network netip.Prefix) bool { return network.Contains(peer) }) {
		return socket, nil
	}
	return conn{proxyproto.NewConn(socket,
		proxyproto.WithPolicy(proxyproto.REQUIRE), proxyproto.ValidateHeader(checkTransport), proxyproto.SetReadHeaderTimeout(0),
	)}, nil
}

// checkTransport keeps every client's address a *net.TCPAddr.
func checkTransport(header *proxyproto.Header) error {
	if _, _, tcp := header.TCPAddrs(); !tcp && header.Command.IsProxy() && header.SourceAddr != nil {
		return errors.New("the PROXY header is not about a TCP connection")
	}
	return nil
}

type conn struct{ *proxyproto.Conn }

// ProxyAddr is the balancer's own address.
func (c conn) ProxyAddr() net.Addr { return c.Raw().RemoteAddr() }

// NetConn is the connection to the balancer.
func (c conn) NetConn() net.Conn { return c.Raw() }

func (c conn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if errors.Is(err, proxyproto.ErrNoProxyProtocol) {
		err = fmt.Errorf("%s is listed in proxy_protocol, but sent no PROXY header", c.ProxyAddr())
	}
	return n, err
}
