package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/mesh"
)

// This file is the newcomer's part in join_cluster. It asks for a seat and makes
// itself blank. From there on it is like any node with a new disk (rule 7).

func (a *agent) join(ctx context.Context, asked control.MembershipChange) (done changeOutcome, err error) {
	_, host, found := strings.Cut(asked.Host, "@") // as in rabbit@host
	if !found {
		host = asked.Host
	}
	if host, err = parseNodeAddress(host); err != nil {
		return done, err
	}
	switch self := a.current().report; {
	case self.Forgotten || self.Superseded != nil:
		return done, fmt.Errorf("%s still has the data of a cluster that refuses it; run agentctl reset here first", a.cfg.Node)
	case self.Charter != nil && len(self.Roster.Seats) > 1:
		return done, fmt.Errorf("%s is a member of a cluster already, with %s; to move it, run agentctl forget_cluster_node %[1]s on another member, and then agentctl reset here",
			a.cfg.Node, strings.Join(a.peerNames(), ", "))
	}
	if err := a.checkNoSpool(); err != nil {
		return done, err
	}
	address, err := a.addressTowards(ctx, host, asked.Address)
	if err != nil {
		return done, err
	}
	if risk := a.riskOfJoining(ctx); risk != "" && risk != asked.Accepted {
		done.Risk = risk
		return done, nil
	}
	if err := a.mesh.Listen(bindAddress(address, a.cfg.Ports.Peer)); err != nil {
		return done, fmt.Errorf("%s cannot listen at %s: %w; give an address of this host with --address", a.cfg.Node, address, err)
	}

	a.members.asked.Store(true)
	request := changeRequest{Settings: a.sharedSettings(), MembershipChange: control.MembershipChange{
		Action: admitNode, Node: a.cfg.Node, Address: address, Witness: asked.Witness, Host: host,
	}}
	dial := func(ctx context.Context) (net.Conn, error) { return a.mesh.DialHost(ctx, host) }
	if err := control.NewClient(dial).Call(ctx, http.MethodPost, control.MembershipRoute, request, &done); err != nil {
		return done, err
	}
	aside, err := a.takeSeat(ctx, done.Roster)
	if err != nil {
		return done, fmt.Errorf("%s has a seat in the cluster, but has not taken it: %w; run the command again, or agentctl forget_cluster_node %[1]s on a member", a.cfg.Node, err)
	}
	if !asked.Witness && !a.onSharedDisk() {
		done.Summary += " It copies the messages in the background, which agentctl status shows."
	}
	if aside != "" {
		done.Summary += fmt.Sprintf(" What it held before is in %s, for agentctl export.", aside)
	}
	return done, nil
}

// addressTowards checks that a node answers at host, and chooses this node's address.
func (a *agent) addressTowards(ctx context.Context, host, given string) (string, error) {
	conn, err := a.mesh.DialHost(ctx, host)
	switch {
	case errors.Is(err, mesh.ErrOtherCookie):
		return "", a.cfg.Problem("cookie_file", "the node at %s has another cookie than the one in %s; copy its cookie there, and run agentctl reload here", host, a.cfg.CookiePath())
	case errors.Is(err, syscall.ECONNREFUSED):
		return "", fmt.Errorf("nothing listens on port %d of %s; name a member by its own address, and if that is a lone node with no cookie_file, run agentctl change_node_address there first", a.cfg.Ports.Peer, host)
	case err != nil:
		return "", fmt.Errorf("no answer from %s: %w", host, err)
	}
	defer conn.Close()
	if own := a.host(a.cfg.Node); given == "" && (a.cfg.ListsSelf() || !config.IsLoopback(own)) {
		return own, nil
	}
	local, _, _ := net.SplitHostPort(conn.LocalAddr().String())
	return parseNodeAddress(cmp.Or(given, local))
}

// riskOfJoining is empty if the node holds nothing of its own.
func (a *agent) riskOfJoining(ctx context.Context) string {
	if a.current().report.Charter == nil {
		return ""
	}
	holds := "whatever it holds"
	if s := a.awaitOwnBroker(ctx); s != nil {
		contents := s.service.Contents()
		if len(contents) == 0 {
			return ""
		}
		holds = strings.Join(contents, "; ")
	}
	return fmt.Sprintf("takes the data of %s out of service (%s), and keeps it in a directory of its own", a.cfg.Node, holds)
}

// awaitOwnBroker is for a lone node, which may have founded its cluster a moment ago.
// It returns nil if the node does not come to serve.
func (a *agent) awaitOwnBroker(ctx context.Context) *runningBroker {
	ctx, cancel := context.WithTimeout(ctx, 2*a.cfg.Timeouts.Handover)
	defer cancel()
	a.awaitActive(ctx, 0)
	return a.asActive.Load()
}

// takeSeat returns once the node is a member of the roster's cluster. Its own
// volume is removed only if the broker has vouched that it is blank, and stays so.
func (a *agent) takeSeat(ctx context.Context, roster *gossip.Roster) (aside string, err error) {
	_ = a.updateRoster(func() error {
		a.members.invitation = roster // after which a blank node founds nothing
		return nil
	})
	if own := a.dir.Identity(); own.Charter != nil && len(own.Roster.Seats) == 1 {
		s := a.awaitOwnBroker(ctx)
		blank := s != nil && s.service.Vacate() == nil
		leave := &transition{reason: "leaving this node's own cluster, to join another", done: make(chan error, 1), apply: func() (err error) {
			aside, err = a.leaveVolume(roster, blank)
			return err
		}}
		// The operator may have given up, but a vacated broker must not be left standing.
		ordered, cancel := context.WithTimeout(context.WithoutCancel(ctx), forceTimeout)
		defer cancel()
		if err := submit(ordered, a.transitions, leave, leave.done); err != nil {
			return "", err
		}
	}
	if !a.await(ctx, func(view gossip.View) bool {
		return view.Self.Role == control.RolePassive || view.Self.Role == control.RoleWitness
	}) {
		return aside, errors.New(a.current().report.Reason)
	}
	return aside, nil
}
