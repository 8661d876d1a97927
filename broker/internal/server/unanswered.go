package server

import (
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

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
