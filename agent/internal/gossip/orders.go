package gossip

import (
	"cmp"
	"strings"
	"time"
)

// Subject is what an order is about.
type Subject string

const (
	// Maintenance stops all that the cluster does by itself.
	Maintenance Subject = "maintenance"
	// Move lets a node take a vacant post in maintenance.
	Move Subject = "move"

	standbyPrefix = "standby/"
)

// Standby keeps the service off a node.
func Standby(node string) Subject { return Subject(standbyPrefix + node) }

// Order is an operator's last word on a subject. Of two, the one with the higher
// Count stands, so no clock decides.
type Order struct {
	Count uint64 `json:"count"`
	// By is the node that was told. It breaks a tie.
	By string `json:"by"`
	On bool   `json:"on,omitempty"`
	// At is only for showing.
	At time.Time `json:"at,omitzero"`
	// A Move names the node that may end an epoch.
	To    string `json:"to,omitempty"`
	Epoch uint64 `json:"epoch,omitempty"`
}

// Overrules reports whether o stands if it meets other. Even the orders of a node
// that lost its disk, and gave a Count twice, are told apart.
func (o Order) Overrules(other Order) bool {
	return cmp.Or(cmp.Compare(o.Count, other.Count), cmp.Compare(o.By, other.By), o.At.Compare(other.At)) > 0
}

// Orders are never changed once they have been shared.
type Orders map[Subject]Order

// Order returns the newest on a subject that any node in touch has.
func (v View) Order(subject Subject) (newest Order) {
	for report := range v.Current {
		if order := report.Orders[subject]; order.Overrules(newest) {
			newest = order
		}
	}
	return newest
}

// OrdersWith returns the newest on each subject, among those given and those of the
// nodes in touch. It leaves out any about a node that is no longer in the cluster.
func (v View) OrdersWith(given Orders) (orders Orders) {
	consider := func(others Orders) {
		for subject, order := range others {
			node, aboutNode := strings.CutPrefix(string(subject), standbyPrefix)
			if aboutNode && node != v.Self.Member.Node && v.Peer(node).Name == "" || !order.Overrules(orders[subject]) {
				continue
			}
			if orders == nil {
				orders = Orders{}
			}
			orders[subject] = order
		}
	}
	for report := range v.Current {
		consider(report.Orders)
	}
	consider(given)
	return orders
}

// InMaintenance reports whether nothing may be moved, restarted or fenced unasked.
func (v View) InMaintenance() bool { return v.Order(Maintenance).On }

// OnStandby reports whether a node is to keep its copy and its vote, and not to serve.
func (v View) OnStandby(node string) bool { return v.Order(Standby(node)).On }

// KnowsOrders reports whether this node is in touch with a member of every majority,
// and so has heard of each order that an operator was told had been stored.
func (v View) KnowsOrders() bool { return v.InTouch()+v.Majority() > v.Nodes() }
