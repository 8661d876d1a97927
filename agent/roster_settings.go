package agent

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// This file compares the configuration with what the cluster goes by.

// sharedSettings are those that must be the same on every node, by config key.
func (a *agent) sharedSettings() map[string]string {
	return a.withEtcdSettings(a.withSharedDiskSettings(map[string]string{
		etcdPeerKey:         strconv.Itoa(int(a.cfg.Ports.EtcdPeer)),
		"ports.etcd_client": strconv.Itoa(int(a.cfg.Ports.EtcdClient)),
	}))
}

// etcdPeerKey is the setting that etcd's membership is built from, besides the roster.
const etcdPeerKey = "ports.etcd_peer"

// differingSetting returns the first key that two nodes do not set alike, or an empty one.
func differingSetting(ours, theirs map[string]string) string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(ours)), maps.Keys(theirs))
	slices.Sort(keys)
	for _, key := range keys {
		if ours[key] != theirs[key] {
			return key
		}
	}
	return ""
}

// checkMembership compares the config with what the cluster was founded with.
func (a *agent) checkMembership(founded map[string]string) error {
	if own := a.sharedSettings()[etcdPeerKey]; own != founded[etcdPeerKey] {
		return a.cfg.Problem(etcdPeerKey, "the cluster was founded with %s, not %s; set it to that", founded[etcdPeerKey], own)
	}
	return nil
}

// rosterOverrides reports whether a config key no longer counts, because the roster does.
func (a *agent) rosterOverrides(key string) bool {
	return len(a.nodeNames()) > 1 && (strings.HasPrefix(key, "nodes.") || key == "witnesses" || key == "vip.addresses")
}

// applyEditedConfig takes what has been edited since a lone node last ran. Its address,
// ports and floating addresses are its own business.
func (a *agent) applyEditedConfig(dir *datadir.Dir) error {
	identity, now := dir.Identity(), configuredRoster(a.cfg)
	if identity.Configured.Equal(now) && maps.Equal(identity.Settings, a.sharedSettings()) {
		return nil
	}
	before, seat := cmp.Or(identity.Configured, now), identity.Roster.Seats[0]
	next := &gossip.Roster{Serial: identity.Roster.Serial, VIPs: identity.Roster.VIPs}
	if address := now.Seat(seat.Name).Address; address != before.Seat(seat.Name).Address {
		seat.Address = address
	}
	if next.Seats = []gossip.Seat{seat}; !slices.Equal(now.VIPs, before.VIPs) {
		next.VIPs = now.VIPs
	}
	return dir.Update(func(id *datadir.Identity) { id.Roster, id.Configured, id.Settings = next, now, a.sharedSettings() })
}
