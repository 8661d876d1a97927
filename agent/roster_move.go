package agent

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/membership"
	"github.com/warrenmq/warren/broker/admin"
)

// This file changes the nodes' addresses, and the floating ones.

// prepareRoute has a node check, before a change is made, that it can do its part.
const prepareRoute = control.MembershipRoute + "/prepare"

func parseNodeAddress(text string) (string, error) {
	address, err := config.ParseNodeAddress(text)
	if err != nil {
		return "", fmt.Errorf("%.80q %w", text, err)
	}
	return address, nil
}

func (a *agent) prepareAddressOn(ctx context.Context, node string, asked control.MembershipChange) (err error) {
	if node == a.cfg.Node {
		err = a.prepareAddress(asked)
	} else {
		err = a.askPeer(ctx, node, http.MethodPost, prepareRoute, asked, nil)
	}
	if err != nil {
		return fmt.Errorf("%s cannot use %s: %w", node, asked.Address, err)
	}
	return nil
}

func (a *agent) prepareAddress(asked control.MembershipChange) error {
	if asked.Action == control.MoveNode {
		if err := a.mesh.Listen(bindAddress(asked.Address, a.cfg.Ports.Peer)); err != nil {
			return fmt.Errorf("%w; give the host that address first, beside the one that it has", err)
		}
		return nil
	}
	address, err := config.ParseVIP(asked.Address)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(slices.Concat(a.cfg.Listeners.TCP, a.cfg.Listeners.SSL), func(listener string) bool {
		host, _, _ := net.SplitHostPort(listener)
		ip, _ := netip.ParseAddr(host)
		return host == "" || ip.IsUnspecified() || ip == address.Addr()
	}) {
		return a.cfg.Problem("listeners.tcp", "no listener covers it; add one there and the address to vip.addresses, and restart this node first")
	}
	set, err := a.floating.open(address)
	if err != nil {
		return err
	}
	return set.Close()
}

// planMove takes a node that is down on trust. One that is up listens at its new
// address before any peer dials that, so it is never taken for dead.
func (a *agent) planMove(ctx context.Context, node, text string) (step membership.Step, err error) {
	address, err := parseNodeAddress(text)
	if err != nil {
		return step, err
	}
	if step, err = membership.Move(a.roster(), node, address); err != nil || step.Next == nil {
		return step, err
	}
	if node != a.cfg.Node && a.view().Peer(node).Contact != gossip.Heard {
		step.Summary += " It is not in touch, and learns of this when it is."
		return step, nil
	}
	if err := a.prepareAddressOn(ctx, node, control.MembershipChange{Action: control.MoveNode, Address: address}); err != nil {
		return step, err
	}
	if err := a.mesh.Reach(ctx, node, address); err != nil {
		return step, fmt.Errorf("%s cannot reach %s at %s, so nothing was changed: %w", a.cfg.Node, node, address, err)
	}
	return step, nil
}

func (a *agent) planNewVIP(ctx context.Context, text string) (step membership.Step, err error) {
	address, err := config.ParseVIP(text)
	if err != nil {
		return step, fmt.Errorf("%w; write it as 10.77.0.101/24", err)
	}
	if step, err = membership.AddVIP(a.roster(), address); err != nil || step.Next == nil {
		return step, err
	}
	for report := range a.view().Current {
		if node := report.Member.Node; !a.isWitness(node) {
			if err := a.prepareAddressOn(ctx, node, control.MembershipChange{Action: control.AddVIP, Address: text}); err != nil {
				return step, err
			}
		}
	}
	if a.brokerAnswersAt(ctx, address.Addr()) {
		return step, fmt.Errorf("another broker answers at %s; choose an address that nothing else uses", address.Addr())
	}
	return step, nil
}

// brokerAnswersAt tries this node's own client port at an address that it does not hold.
func (a *agent) brokerAnswersAt(ctx context.Context, ip netip.Addr) bool {
	_, port, _ := net.SplitHostPort(slices.Concat(a.cfg.Listeners.TCP, a.cfg.Listeners.SSL)[0])
	conn, err := (&net.Dialer{Timeout: a.cfg.Timeouts.Silence}).DialContext(ctx, "tcp", net.JoinHostPort(ip.String(), port))
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// floatingIP takes an address with or without its prefix length.
func floatingIP(text string) (netip.Addr, error) {
	host, _, _ := strings.Cut(text, "/")
	return netip.ParseAddr(host)
}

func (a *agent) planVIPRemoval(ctx context.Context, text string) (membership.Step, error) {
	ip, err := floatingIP(text)
	if err != nil {
		return membership.Step{}, fmt.Errorf("%.80q is not an IP address", text)
	}
	_, clients, err := a.clientsAt(ctx, ip)
	if err != nil {
		return membership.Step{}, err
	}
	return membership.RemoveVIP(a.roster(), ip, len(clients) > 0)
}

func (a *agent) clientsAt(ctx context.Context, ip netip.Addr) (admin.Broker, []admin.Connection, error) {
	broker, err := a.activeAdmin()
	if err != nil {
		return nil, nil, err
	}
	clients, err := broker.Connections(ctx, "")
	return broker, slices.DeleteFunc(clients, func(c admin.Connection) bool { return c.Host != ip.String() }), err
}

// disconnectFrom tells clients while it can. Once their address has gone, they would hear nothing.
func (a *agent) disconnectFrom(ctx context.Context, address string) {
	ip, _ := floatingIP(address)
	broker, clients, _ := a.clientsAt(ctx, ip)
	for _, client := range clients {
		_ = broker.CloseConnection(ctx, client.PID, ip.String()+" is being removed") // it may have left
	}
}

// renumber halts the node as rule 9 does, since etcd's members cannot all move at
// once. When all nodes have done so, they find each other, and found a new etcd.
func (a *agent) renumber(ctx context.Context, accepted string) (done changeOutcome, err error) {
	self := a.current().report
	if self.Charter == nil {
		return done, fmt.Errorf("%s is blank, and takes its addresses from [nodes] when it starts", a.cfg.Node)
	}
	file, err := config.Load(a.cfg.File)
	if err != nil {
		return done, err
	}
	next, err := membership.Renumber(self.Roster, configuredRoster(file))
	if err != nil {
		return done, file.Problem("nodes", "%w", err)
	}
	_, served := a.view().Active()
	unchanged := next.Equal(self.Roster) && !self.Halted
	if done.Summary = fmt.Sprintf("%s now has the cluster as %s.", a.cfg.Node, next); unchanged && served {
		done.Summary += " That is no change."
		return done, nil
	}
	if err := a.prepareAddressOn(ctx, a.cfg.Node, control.MembershipChange{Action: control.MoveNode, Address: next.Seat(a.cfg.Node).Address}); err != nil {
		return done, err
	}
	risk := "stops the service until every node is up and has been renumbered; to move one node at a time, use agentctl change_node_address"
	if (served || unchanged) && accepted != risk {
		return changeOutcome{MembershipOutcome: control.MembershipOutcome{Risk: risk}}, nil
	}
	halt := &transition{reason: "taking new addresses, at an operator's command", done: make(chan error, 1), apply: func() error {
		return a.updateRoster(func() error {
			if stored := a.dir.Identity(); stored.Charter.Etcd() != self.Charter.Etcd() || stored.Roster.Serial != next.Serial {
				return errPlanChanged // a disk must not go back to a roster that may lack a node
			}
			return a.dir.Update(func(id *datadir.Identity) { id.Roster, id.Halted = next, "the nodes are being renumbered" })
		})
	}}
	a.update(func(s *state) { s.configuredVIPs = next.VIPs })
	done.Summary += " Run agentctl renumber on every other node, and the service resumes after the last."
	return done, submit(ctx, a.transitions, halt, halt.done)
}
