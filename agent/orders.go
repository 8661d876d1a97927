package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/warrenmq/warren/agent/internal/gossip"
)

// This file spreads operators' orders. They ride on the heartbeats and lie on
// every disk, so they need no etcd and outlast a new one.

// ordersRoute is where a peer stores orders. It answers with all that it has stored.
const ordersRoute = "/api/warren/orders"

// keptOrders are those of one cluster.
type keptOrders struct {
	Cluster string        `json:"cluster"`
	Orders  gossip.Orders `json:"orders"`
}

func clusterOf(charter *gossip.Charter) string {
	if charter == nil {
		return ""
	}
	return charter.Cluster
}

// recallOrders returns what a node that takes on a charter should start from.
func (a *agent) recallOrders(charter *gossip.Charter) gossip.Orders {
	if own := a.current().report; clusterOf(own.Charter) == clusterOf(charter) {
		return own.Orders
	}
	orders, err := a.dir.Orders(clusterOf(charter))
	if err != nil {
		a.Log.Warn("doing without this disk's copy of maintenance and standby, which the other nodes will supply", "error", err)
	}
	return orders
}

// keepOrders stores what the heartbeats bring.
func (a *agent) keepOrders(ctx context.Context) {
	every(ctx, housekeepingInterval, func() {
		_, _ = a.takeOrders(ctx, keptOrders{Cluster: clusterOf(a.current().report.Charter)}) // the disk's probe says what is wrong
	})
}

// takeOrders makes orders this node's own, and returns once they are on its disk.
func (a *agent) takeOrders(_ context.Context, given keptOrders) (keptOrders, error) {
	var all keptOrders
	peers := a.mesh.Peers()
	a.update(func(s *state) {
		r := &s.report
		if all.Cluster = clusterOf(r.Charter); all.Cluster != "" && all.Cluster == given.Cluster {
			r.Orders = gossip.View{Self: *r, Peers: peers}.OrdersWith(given.Orders)
		}
	})
	if all.Cluster == "" || all.Cluster != given.Cluster {
		return keptOrders{}, fmt.Errorf("%s is not a member of the cluster yet", a.cfg.Node)
	}

	a.keepingOrders.Lock()
	defer a.keepingOrders.Unlock()
	own := a.current().report
	all = keptOrders{Cluster: clusterOf(own.Charter), Orders: own.Orders}
	if len(all.Orders) == 0 && len(a.keptOrders.Orders) == 0 || all.Cluster == a.keptOrders.Cluster && maps.Equal(all.Orders, a.keptOrders.Orders) {
		return all, nil
	}
	if err := a.dir.KeepOrders(all.Cluster, all.Orders); err != nil {
		return keptOrders{}, err
	}
	a.keptOrders = all
	return all, nil
}

var errOverruled = errors.New("another order on the same subject was given at the same time, and stands: see agentctl status")

// giveOrder returns once a majority has stored an order. A majority that has stored
// this one has none that overrules it, so it follows every order that was acknowledged before.
func (a *agent) giveOrder(ctx context.Context, subject gossip.Subject, order gossip.Order) error {
	// A daemon answers commands before it has heard its peers, so one that has just started is given time to.
	hearing, stop := context.WithTimeout(ctx, a.cfg.Timeouts.Handover)
	a.await(hearing, gossip.View.HasQuorum)
	stop()
	view := a.view()
	if !view.HasQuorum() {
		return fmt.Errorf("nothing was changed: %s is in touch with %d of %d nodes, and %d must store an order", a.cfg.Node, view.InTouch(), view.Nodes(), view.Majority())
	}
	order.Count, order.By, order.At = view.Order(subject).Count+1, a.cfg.Node, time.Now().UTC().Truncate(time.Second)
	given := keptOrders{Cluster: clusterOf(view.Self.Charter), Orders: gossip.Orders{subject: order}}

	ctx, cancel := context.WithTimeout(ctx, a.cfg.Timeouts.Handover)
	defer cancel()
	nodes := a.nodeNames()
	stored := make(chan gossip.Order, len(nodes))
	for _, node := range nodes {
		go func() {
			var kept keptOrders
			if node == a.cfg.Node {
				kept, _ = a.takeOrders(ctx, given)
			} else {
				_ = a.askPeer(ctx, node, http.MethodPut, ordersRoute, given, &kept)
			}
			stored <- kept.Orders[subject]
		}()
	}
	copies := 0
	for range nodes {
		select {
		case theirs := <-stored:
			if theirs.Overrules(order) {
				return errOverruled
			} else if !order.Overrules(theirs) {
				copies++
			}
		case <-ctx.Done():
		}
		if copies >= view.Majority() {
			return nil
		}
	}
	return fmt.Errorf("only %d of %d nodes have stored the order; it may still take effect, so see agentctl status", copies, len(nodes))
}
