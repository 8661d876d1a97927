package server

import (
	"fmt"
	"net"
)

// linkSocket is the server's side of a shovel's or federation's connection to its own node.
type linkSocket struct {
	net.Conn
	creator string
	serial  uint64
}

type linkAddress string

func (linkAddress) Network() string  { return "link" }
func (a linkAddress) String() string { return string(a) }

func (linkSocket) LocalAddr() net.Addr    { return linkAddress("local") }
func (l linkSocket) RemoteAddr() net.Addr { return linkAddress(fmt.Sprint("link ", l.serial)) }

// ConnectLink returns a connection on which any login is the creator's. The empty name has every permission.
func (s *Server) ConnectLink(creator string) net.Conn {
	near, far := net.Pipe()
	c := s.newConnection(linkSocket{far, creator, s.serials.Add(1)})
	if c.leaveLobby = func() {}; !s.engine.Serving() || !s.spawn(c.serve) {
		c.end(nil)
		hangUp(far)
	}
	return near
}

// vouchedFor returns the user of a connection that needs no login.
func (c *connection) vouchedFor() (user string, is bool) {
	l, is := c.socket.(linkSocket)
	return l.creator, is || fromMonitor(c.socket)
}

func (c *connection) isOperatorsLink() bool {
	l, is := c.socket.(linkSocket)
	return is && l.creator == ""
}

// fromMonitor reports whether the listener vouches for a socket as the node's own
// monitor. That needs no login, and does not count as a connection.
func fromMonitor(socket net.Conn) bool {
	for layer := range layers(socket) {
		if _, marked := layer.(interface{ FromMonitor() }); marked {
			return true
		}
	}
	return false
}
