package wire

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/mdlayher/arp"
	"github.com/mdlayher/ndp"
	"golang.org/x/sys/unix"
)

// hopLimit is the only value that neighbour discovery accepts (RFC 4861, 7.1.2).
const hopLimit = 255

// gratuitousARP is a request for ip from ip itself (RFC 5227, 2.3), which more
// hosts heed than a reply.
func gratuitousARP(ip netip.Addr, mac net.HardwareAddr) ([]byte, error) {
	return arpRequest(mac, ip, ip)
}

func arpRequest(mac net.HardwareAddr, sender, target netip.Addr) ([]byte, error) {
	request, err := arp.NewPacket(arp.OperationRequest, mac, sender, make(net.HardwareAddr, len(mac)), target)
	if err != nil {
		return nil, err
	}
	return request.MarshalBinary()
}

// neighbourAdvertisement is an IPv6 packet that overrides every node's entry
// for ip (RFC 4861, 7.2.6).
func neighbourAdvertisement(ip netip.Addr, mac net.HardwareAddr) ([]byte, error) {
	allNodes := netip.IPv6LinkLocalAllNodes()
	message, err := ndp.MarshalMessageChecksum(&ndp.NeighborAdvertisement{
		Override:      true,
		TargetAddress: ip,
		Options:       []ndp.Option{&ndp.LinkLayerAddress{Direction: ndp.Target, Addr: mac}},
	}, ip, allNodes)
	if err != nil {
		return nil, err
	}
	return ipPacket(ip, allNodes, unix.IPPROTO_ICMPV6, message), nil
}

// tickleACK is an IP packet with a bare TCP ACK whose numbers are zero.
func tickleACK(from, to netip.AddrPort) []byte {
	const headerBytes, flagACK, windowBytes = 20, 0x10, 1024
	segment := make([]byte, headerBytes)
	binary.BigEndian.PutUint16(segment[0:], from.Port())
	binary.BigEndian.PutUint16(segment[2:], to.Port())
	segment[12] = headerBytes / 4 << 4
	segment[13] = flagACK
	binary.BigEndian.PutUint16(segment[14:], windowBytes)

	// The two families' pseudo-headers differ only in zeros and in order, and a sum sees neither.
	covered := slices.Concat(from.Addr().AsSlice(), to.Addr().AsSlice(), []byte{0, unix.IPPROTO_TCP, 0, headerBytes}, segment)
	binary.BigEndian.PutUint16(segment[16:], checksum(covered))
	return ipPacket(from.Addr(), to.Addr(), unix.IPPROTO_TCP, segment)
}

// ipPacket leaves IPv4's length, id and checksum for the kernel to fill in; see raw(7).
func ipPacket(from, to netip.Addr, protocol byte, payload []byte) []byte {
	header := []byte{0: 4<<4 | 5, 8: hopLimit, 9: protocol, 11: 0}
	if from.Is6() {
		header = []byte{0: 6 << 4, 6: protocol, 7: hopLimit}
		binary.BigEndian.PutUint16(header[4:], uint16(len(payload)))
	}
	return slices.Concat(header, from.AsSlice(), to.AsSlice(), payload)
}

// checksum is RFC 1071's, over an even number of bytes.
func checksum(data []byte) uint16 {
	var sum uint32
	for word := range slices.Chunk(data, 2) {
		sum += uint32(binary.BigEndian.Uint16(word))
	}
	for sum > 0xffff {
		sum = sum&0xffff + sum>>16
	}
	return ^uint16(sum)
}
