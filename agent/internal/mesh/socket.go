package mesh

import (
	"bufio"
	"crypto/tls"
	"net"
	"sync"
)

const batchBytes = 256 << 10

// socket lies under TLS, which would otherwise make a system call for each record of 16 KiB.
type socket struct {
	net.Conn
	// in is nil unless the socket carries blocks.
	in *bufio.Reader

	// mu is for TLS's own writes, which a read can cause.
	mu      sync.Mutex
	out     *bufio.Writer
	holding bool
}

func (s *socket) Read(p []byte) (int, error) {
	if s.in == nil {
		return s.Conn.Read(p)
	}
	return s.in.Read(p)
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holding {
		return s.out.Write(p)
	}
	return s.Conn.Write(p)
}

type sockets struct{ net.Listener }

func (l sockets) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &socket{Conn: conn}, nil
}

// blockConn is a connection for blocks. It closes without TLS's farewell, which
// waits on a peer that has stopped reading.
type blockConn struct {
	*tls.Conn
	socket *socket
}

// forBlocks must not run beside a read or a write.
func forBlocks(conn *tls.Conn) blockConn {
	s := conn.NetConn().(*socket)
	s.in, s.out = bufio.NewReaderSize(s.Conn, batchBytes), bufio.NewWriterSize(s.Conn, batchBytes)
	return blockConn{conn, s}
}

func (c blockConn) Close() error { return c.socket.Close() }

func (c blockConn) Write(p []byte) (int, error) {
	s := c.socket
	s.mu.Lock()
	s.holding = true
	s.mu.Unlock()
	n, err := c.Conn.Write(p)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holding = false; err == nil {
		err = s.out.Flush()
	}
	return n, err
}
