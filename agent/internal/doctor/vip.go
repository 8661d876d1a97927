package doctor

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/dustin/go-humanize/english"
)

// Sighting is who has a floating address, as one node finds.
type Sighting struct {
	Address netip.Addr `json:"address"`
	// Link is the node's interface for it, and MACs are those of all its interfaces.
	Link string   `json:"link"`
	MACs []string `json:"macs"`
	Held bool     `json:"held"`
	// Asked is set if the link has ARP or NDP. Others are the MACs that answered.
	Asked  bool     `json:"asked"`
	Others []string `json:"others"`
}

func judgeVIPs(active string, examined []Examination, unchecked []string) (findings Findings) {
	sightings := map[netip.Addr]map[string]Sighting{}
	for _, e := range examined {
		for _, seen := range e.VIPs {
			if sightings[seen.Address] == nil {
				sightings[seen.Address] = map[string]Sighting{}
			}
			sightings[seen.Address][e.Node] = seen
		}
	}
	for _, address := range slices.SortedFunc(maps.Keys(sightings), netip.Addr.Compare) {
		findings = append(findings, judgeVIP(address, active, sightings[address], unchecked)...)
	}
	return findings
}

func judgeVIP(address netip.Addr, active string, byNode map[string]Sighting, unchecked []string) (findings Findings) {
	nodes := slices.Sorted(maps.Keys(byNode))
	ofActive, activeSeen := byNode[active]
	strangers := map[string]string{} // the node that heard each
	for _, node := range nodes {
		seen := byNode[node]
		for _, mac := range seen.Others {
			if !slices.ContainsFunc(nodes, func(other string) bool { return byNode[other].Held && slices.Contains(byNode[other].MACs, mac) }) {
				strangers[mac] = node
			}
		}
		switch show := Run(node, "ip address show to", address.String()); {
		case seen.Held && node != active && ofActive.Held:
			findings = append(findings, VIP.Fail(show, "%s has two holders, %s and the active, %s: remove it from %[2]s", address, node, active)...)
		case seen.Held && node != active:
			findings = append(findings, VIP.Fail(show, "%s holds %s, and is not active: remove it there", node, address)...)
		case !seen.Held && node == active:
			findings = append(findings, VIP.Fail(show, "%s is active, and does not hold %s", node, address)...)
		case node != active && ofActive.Held && seen.Asked && len(seen.Others) == 0:
			findings = append(findings, VIP.Fail(askWhoHas(node, address, seen), "%s holds %s, but %s gets no answer for it on %s: the two may be on different networks", active, address, node, seen.Link)...)
		}
	}
	// One unknown machine may be the active, if that could not be checked.
	if macs := slices.Sorted(maps.Keys(strangers)); len(macs) > 1 || len(macs) == 1 && (activeSeen || active == "") {
		node, proviso := strangers[macs[0]], ""
		if active == "" && len(unchecked) > 0 { // a node that is cut off does not know of the active
			proviso = "unless that is " + english.WordSeries(unchecked, "or") + ", which could not be checked, "
		}
		findings = append(findings, VIP.Fail(askWhoHas(node, address, byNode[node]),
			"another machine answers for %s (%s): %stake the address from it, or float another", address, english.WordSeries(macs, "and"), proviso)...)
	}
	if findings == nil && activeSeen {
		return VIP.Pass("only %s has %s", active, address)
	}
	return findings
}

func askWhoHas(node string, address netip.Addr, seen Sighting) Step {
	if address.Is6() {
		return Run(node, "ndisc6 -m", address.String(), seen.Link)
	}
	return Run(node, "arping -b -c 3 -I", seen.Link, address.String())
}
