package clients

import (
	"net"
	"sync"

	"github.com/warrenmq/warren/vip"
)

// Track returns a listener whose connections are in the table while they are open,
// if this node was active when they were accepted.
//
// One to a floating address leaves nothing in the kernel if the daemon dies or the
// address moves. Should the address come back, such a remnant would swallow what a
// later client on the same port sends, and that client would never be reset.
func (t *Table) Track(listener *net.TCPListener, floats func(hostPort string) bool) net.Listener {
	return trackedListener{TCPListener: listener, table: t, floats: floats}
}

type trackedListener struct {
	*net.TCPListener
	table  *Table
	floats func(hostPort string) bool
}

func (l trackedListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	connection := vip.Connection{
		Local:  conn.LocalAddr().(*net.TCPAddr).AddrPort(),
		Remote: conn.RemoteAddr().(*net.TCPAddr).AddrPort(),
	}
	if l.floats(conn.LocalAddr().String()) {
		_ = conn.SetLinger(0)
		if connection.Local.Addr() == connection.Remote.Addr() {
			l.table.noteLooped(conn, true)
		}
	}
	epoch := l.table.currentEpoch()
	if l.table.track(epoch, connection, true) {
		l.table.opened()
	}
	return &trackedConn{TCPConn: conn, forget: sync.OnceFunc(func() {
		l.table.noteLooped(conn, false)
		if serving := l.table.track(epoch, connection, false); serving {
			_ = conn.SetLinger(-1) // the client can still get what is unsent
		}
	})}, nil
}

type trackedConn struct {
	*net.TCPConn
	forget func()
}

func (c *trackedConn) Close() error {
	c.forget()
	return c.TCPConn.Close()
}
