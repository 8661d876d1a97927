package wire

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/mdlayher/arp"
	"github.com/mdlayher/ndp"
	"github.com/mdlayher/packet"
	"golang.org/x/sys/unix"
)

const (
	// maxAnswerers bounds what a noisy link can make Ask collect.
	maxAnswerers = 16
	// questions are sent, since one may be lost.
	questions = 3
	// maxARPBytes is ample for Ethernet's 28 and its padding.
	maxARPBytes = 128
)

// inquiry is ARP or NDP on one link, about one address.
type inquiry struct {
	conn interface {
		SetReadDeadline(time.Time) error
		Close() error
	}
	send func() error
	// receive returns nil for a packet that is about something else.
	receive func() (net.HardwareAddr, error)
}

// Ask returns the MAC of each other machine on an Ethernet link that claims ip within wait.
func Ask(link *net.Interface, ip netip.Addr, wait time.Duration) (answerers []net.HardwareAddr, err error) {
	open := openARP
	if ip.Is6() {
		open = openNDP
	}
	q, err := open(link, ip)
	if err != nil {
		return nil, err
	}
	defer q.conn.Close()
	for range questions {
		err := errors.Join(q.conn.SetReadDeadline(time.Now().Add(wait/questions)), q.send())
		for err == nil && len(answerers) < maxAnswerers {
			var mac net.HardwareAddr
			mac, err = q.receive()
			same := func(other net.HardwareAddr) bool { return slices.Equal(other, mac) }
			if mac != nil && !same(link.HardwareAddr) && !slices.ContainsFunc(answerers, same) {
				answerers = append(answerers, mac)
			}
		}
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, err
		}
	}
	return answerers, nil
}

// openARP asks from no address, so that no cache changes (RFC 5227, 2.1.1). It does
// without arp.Client, which refuses a link that has no IPv4 address.
func openARP(link *net.Interface, ip netip.Addr) (inquiry, error) {
	probe, err := arpRequest(link.HardwareAddr, netip.IPv4Unspecified(), ip)
	if err != nil {
		return inquiry{}, err
	}
	conn, err := packet.Listen(link, packet.Datagram, unix.ETH_P_ARP, nil)
	return inquiry{
		conn: conn,
		send: func() error {
			_, err := conn.WriteTo(probe, &packet.Addr{HardwareAddr: net.HardwareAddr{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}})
			return err
		},
		receive: func() (net.HardwareAddr, error) {
			data := make([]byte, maxARPBytes)
			n, _, err := conn.ReadFrom(data)
			var answer arp.Packet
			if err == nil && answer.UnmarshalBinary(data[:n]) == nil && answer.SenderIP == ip {
				return answer.SenderHardwareAddr, nil
			}
			return nil, err
		},
	}, err
}

func openNDP(link *net.Interface, ip netip.Addr) (inquiry, error) {
	group, err := ndp.SolicitedNodeMulticast(ip)
	if err != nil {
		return inquiry{}, err
	}
	conn, _, err := ndp.Listen(link, ndp.LinkLocal)
	question := &ndp.NeighborSolicitation{TargetAddress: ip, Options: []ndp.Option{&ndp.LinkLayerAddress{Direction: ndp.Source, Addr: link.HardwareAddr}}}
	return inquiry{
		conn: conn,
		send: func() error { return conn.WriteTo(question, nil, group) },
		receive: func() (net.HardwareAddr, error) {
			message, _, _, err := conn.ReadFrom()
			if answer, ok := message.(*ndp.NeighborAdvertisement); ok && answer.TargetAddress.WithZone("") == ip {
				for _, option := range answer.Options {
					if mac, ok := option.(*ndp.LinkLayerAddress); ok {
						return mac.Addr, nil
					}
				}
			}
			return nil, err
		},
	}, err
}
