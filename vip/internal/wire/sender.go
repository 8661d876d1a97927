// Package wire sends the packets that move an address: gratuitous ARP,
// neighbour advertisements and tickle ACKs. It also asks a link who has one.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// A tickle for a client that is gone holds about 1 KiB of the send buffer for
// the 3 s that the kernel asks for its MAC. Those must not crowd out the rest.
const sendBufferBytes = 32 << 20

// Sender keeps its sockets open, because closing a packet socket waits for an
// RCU grace period. They never block, and receive nothing.
type Sender struct {
	link, ipv4, ipv6 int
}

// Open opens the sockets. The one for IPv6 is optional, since a kernel may lack it.
func Open(withIPv6 bool) (*Sender, error) {
	s := &Sender{link: -1, ipv4: -1, ipv6: -1}
	var err error
	// With protocol 0 and IPPROTO_RAW the kernel does not even copy the
	// broker's traffic for these sockets, as it would with IPPROTO_TCP.
	s.link, err = sendOnlySocket(unix.AF_PACKET, unix.SOCK_DGRAM, 0)
	if err == nil {
		s.ipv4, err = sendOnlySocket(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_RAW)
	}
	if err == nil && withIPv6 {
		s.ipv6, err = sendOnlySocket(unix.AF_INET6, unix.SOCK_RAW, unix.IPPROTO_RAW)
	}
	switch {
	case err == nil:
		return s, nil
	case errors.Is(err, os.ErrPermission):
		err = fmt.Errorf("announcing a floating address needs CAP_NET_RAW: run as root, or with AmbientCapabilities=CAP_NET_ADMIN CAP_NET_RAW (%w)", err)
	case errors.Is(err, unix.EAFNOSUPPORT):
		err = fmt.Errorf("announcing a floating address needs AF_PACKET sockets, and AF_INET6 for IPv6: enable them in the kernel and in RestrictAddressFamilies (%w)", err)
	default:
		err = fmt.Errorf("open a socket to announce floating addresses: %w", err)
	}
	return nil, errors.Join(err, s.Close())
}

func sendOnlySocket(family, kind, protocol int) (int, error) {
	fd, err := unix.Socket(family, kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return -1, err
	}
	if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, sendBufferBytes) != nil {
		// In a user namespace, net.core.wmem_max is all there is.
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, sendBufferBytes)
	}
	dropAll := &unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	return fd, errors.Join(err, unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, dropAll))
}

// Announce tells a link's hosts that ip is now at mac. On a link other than
// Ethernet it does nothing.
func (s *Sender) Announce(ip netip.Addr, linkIndex int, mac net.HardwareAddr) error {
	const macBytes = 6
	if len(mac) != macBytes {
		return nil
	}
	build, etherType, everyone := gratuitousARP, uint16(unix.ETH_P_ARP), [8]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}
	if ip.Is6() {
		build, etherType, everyone = neighbourAdvertisement, unix.ETH_P_IPV6, [8]byte{0x33, 0x33, 0, 0, 0, 1}
	}
	packet, err := build(ip, mac)
	if err == nil {
		err = unix.Sendto(s.link, packet, 0, &unix.SockaddrLinklayer{
			Protocol: binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, etherType)),
			Ifindex:  linkIndex,
			Halen:    macBytes,
			Addr:     everyone,
		})
	}
	if err != nil {
		return fmt.Errorf("announce %s: %w", ip, err)
	}
	return nil
}

// Tickle sends remote an ACK that is out of its window. It answers with the
// numbers that it expects, and this host's kernel, which knows no such
// connection, answers that with a valid reset. A live connection is unharmed.
func (s *Sender) Tickle(local, remote netip.AddrPort) error {
	// The source is given again beside the packet, for routing rules to see.
	packet, from, to := tickleACK(local, remote), local.Addr(), remote.Addr()
	var err error
	if from.Is4() {
		source := unix.PktInfo4(&unix.Inet4Pktinfo{Spec_dst: from.As4()})
		err = unix.Sendmsg(s.ipv4, packet, source, &unix.SockaddrInet4{Addr: to.As4()}, 0)
	} else {
		source := unix.PktInfo6(&unix.Inet6Pktinfo{Addr: from.As16()})
		err = unix.Sendmsg(s.ipv6, packet, source, &unix.SockaddrInet6{Addr: to.As16()}, 0)
	}
	if err != nil {
		return fmt.Errorf("tickle %s: %w", remote, err)
	}
	return nil
}

// Close must be called once, when nothing is being sent.
func (s *Sender) Close() error {
	var failures error
	for _, fd := range []int{s.link, s.ipv4, s.ipv6} {
		if fd >= 0 {
			failures = errors.Join(failures, unix.Close(fd))
		}
	}
	return failures
}
