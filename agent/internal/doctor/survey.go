package doctor

import (
	"net"
	"net/netip"

	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/vip"
)

// Survey asks this node's links who has each floating address.
func Survey(cfg *config.Config, addresses []netip.Prefix) (sightings []Sighting, findings Findings) {
	var macs []string
	links, _ := net.Interfaces() // without them, vip.Survey fails too
	for _, link := range links {
		macs = append(macs, link.HardwareAddr.String())
	}
	type outcome struct {
		vip.Claims
		err error
	}
	for i, got := range Each(addresses, func(address netip.Prefix) outcome {
		claims, err := vip.Survey(address, cfg.VIP.Interface)
		return outcome{claims, err}
	}) {
		if got.err != nil {
			findings = append(findings, VIP.Warn(Run(cfg.Node, "ip address"), "%s cannot tell who has %s: %v", cfg.Node, addresses[i].Addr(), got.err)...)
			continue
		}
		seen := Sighting{Address: addresses[i].Addr(), Link: got.Link.Name, MACs: macs, Held: got.Held, Asked: got.Asked}
		for _, mac := range got.Others {
			seen.Others = append(seen.Others, mac.String())
		}
		sightings = append(sightings, seen)
	}
	return sightings, findings
}
