package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

// membershipKeys are the settings that etcd's membership is built from.
var membershipKeys = []string{"nodes", "ports.etcd_peer"}

// sharedSettings are those that must be the same on every node, by config key.
func (a *agent) sharedSettings() map[string]string {
	var nodes []string
	for _, name := range a.nodeNames() {
		nodes = append(nodes, fmt.Sprintf("%s = %q", name, a.cfg.Nodes[name]))
	}
	return a.withEtcdSettings(map[string]string{
		"nodes":             "{" + strings.Join(nodes, ", ") + "}",
		"ports.etcd_peer":   strconv.Itoa(int(a.cfg.Ports.EtcdPeer)),
		"ports.etcd_client": strconv.Itoa(int(a.cfg.Ports.EtcdClient)),
		"vip.addresses":     fmt.Sprint(slices.SortedFunc(slices.Values(a.cfg.VIP.Addresses), netip.Prefix.Compare)),
	})
}

// checkMembership compares the config with what the cluster was founded with.
func (a *agent) checkMembership(founded map[string]string) error {
	// A lone node's address and ports are its own business.
	if len(a.cfg.Nodes) == 1 && !strings.Contains(founded["nodes"], ",") {
		return nil
	}
	own := a.sharedSettings()
	for _, key := range membershipKeys {
		if own[key] != founded[key] {
			return a.cfg.Problem(key, "the cluster was founded with %s, not %s; set it to that", founded[key], own[key])
		}
	}
	return nil
}

// joinCluster returns once the data directory belongs to a cluster.
func (a *agent) joinCluster(ctx context.Context) error {
	if a.dir.Identity().Charter != nil {
		return nil
	}
	var founding election.Founding
	if !a.await(ctx, func(view gossip.View) bool {
		founding = election.Found(view)
		a.update(func(s *state) { s.report.Reason = founding.Reason })
		return founding.Join != nil || founding.Founders != nil
	}) {
		return ctx.Err()
	}

	charter := &gossip.Charter{
		Cluster: rand.Text(), Generation: gossip.Generation{Number: 1}, Prefix: a.cfg.Etcd.Prefix, Founders: founding.Founders,
		First: replicate.Record{InSync: founding.Founders, MinCopies: a.cfg.Storage.MinCopies},
	}
	if member := founding.Join; member != nil {
		if err := cmp.Or(a.checkEtcdChoice(member.Charter), a.checkMembership(member.Settings)); err != nil {
			return err
		}
		charter = member.Charter
	}
	if err := a.dir.Update(func(id *datadir.Identity) { id.Charter, id.Settings = charter, a.sharedSettings() }); err != nil {
		return a.cfg.Problem("data_dir", "%w; make room there, or name another directory", err)
	}
	a.Log.Info(founding.Reason, "cluster", charter.Cluster)
	a.assume(a.dir.Identity())
	return nil
}
