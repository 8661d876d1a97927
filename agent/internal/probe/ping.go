package probe

import (
	"bytes"
	"context"
	"crypto/rand"
	"net"
	"net/netip"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

// MayPing fails if this process cannot open the socket that Reaches needs.
func MayPing() error {
	socket, err := net.ListenIP("ip4:icmp", nil)
	if err != nil {
		return err
	}
	return socket.Close()
}

// Reaches reports whether any of the targets answers an echo request before ctx ends.
func Reaches(ctx context.Context, targets []netip.Addr) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan bool, len(targets))
	for _, target := range targets {
		go func() { answers <- ping(ctx, target) == nil }()
	}
	for range targets {
		if <-answers {
			return true
		}
	}
	return false
}

func ping(ctx context.Context, target netip.Addr) error {
	network, request, reply := "ip4:icmp", icmp.Type(ipv4.ICMPTypeEcho), icmp.Type(ipv4.ICMPTypeEchoReply)
	if target.Is6() {
		network, request, reply = "ip6:ipv6-icmp", ipv6.ICMPTypeEchoRequest, ipv6.ICMPTypeEchoReply
	}
	socket, err := net.DialIP(network, nil, &net.IPAddr{IP: target.AsSlice(), Zone: target.Zone()})
	if err != nil {
		return err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()

	token := []byte(rand.Text())
	packet, err := (&icmp.Message{Type: request, Body: &icmp.Echo{ID: 1, Data: token}}).Marshal(nil)
	if err != nil {
		return err
	}
	if _, err := socket.Write(packet); err != nil {
		return err
	}
	for buffer := make([]byte, 256); ; {
		n, _, err := socket.ReadFrom(buffer) // unlike Read, it leaves out the IPv4 header
		if err != nil {
			return err
		}
		if message, err := icmp.ParseMessage(reply.Protocol(), buffer[:n]); err == nil && message.Type == reply {
			if echo, ok := message.Body.(*icmp.Echo); ok && bytes.Equal(echo.Data, token) {
				return nil
			}
		}
	}
}
