package server

import (
	"crypto/tls"
	"iter"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// layers yields a socket and then each that it wraps, as TLS wraps TCP.
func layers(socket net.Conn) iter.Seq[net.Conn] {
	return func(yield func(net.Conn) bool) {
		for layer := socket; yield(layer); {
			wrapper, ok := layer.(interface{ NetConn() net.Conn })
			if !ok {
				return
			}
			layer = wrapper.NetConn()
		}
	}
}

// hangUp closes a socket at once. TLS alone would try for 5 s to say goodbye to a client that does not read.
func hangUp(socket net.Conn) {
	if secure, ok := socket.(*tls.Conn); ok {
		defer time.AfterFunc(farewellTimeout, func() { _ = secure.NetConn().Close() }).Stop()
	}
	_ = socket.Close()
}

// fromLoopback holds behind a load balancer only if that is on loopback too.
func fromLoopback(socket net.Conn) bool {
	for layer := range layers(socket) {
		if proxied, ok := layer.(interface{ ProxyAddr() net.Addr }); ok && !isLoopback(proxied.ProxyAddr()) {
			return false
		}
	}
	return isLoopback(socket.RemoteAddr())
}

func isLoopback(address net.Addr) bool {
	tcp, ok := address.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

// unanswered returns how long TCP has been sending the same data again with no
// answer, or zero. A client that merely does not read causes no retransmission.
func unanswered(socket net.Conn) (waited time.Duration) {
	for layer := range layers(socket) {
		tcp, ok := layer.(syscall.Conn)
		if !ok {
			continue
		}
		if raw, err := tcp.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) {
				if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil && info.Retransmits > 0 {
					waited = time.Duration(info.Last_ack_recv) * time.Millisecond
				}
			})
		}
	}
	return waited
}
