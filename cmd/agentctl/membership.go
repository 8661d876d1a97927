package main

import (
	"context"
	"net/http"
	"strings"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/cmd/internal/render"
)

type membershipCommands struct {
	Join         joinCommand         `cmd:"" name:"join_cluster" help:"Make this node a member of the cluster that HOST belongs to."`
	Forget       forgetCommand       `cmd:"" name:"forget_cluster_node" help:"Take a node, dead or alive, out of the cluster."`
	Reset        resetCommand        `cmd:"" help:"Make this node blank, if it is forgotten, alone or of an old generation. Its messages are set aside."`
	Move         moveCommand         `cmd:"" name:"change_node_address" help:"Give a node another address, while the cluster serves."`
	Renumber     renumberCommand     `cmd:"" help:"Make this node take all addresses from its file, after every node has moved."`
	AddVIP       addVIPCommand       `cmd:"" name:"add_vip" help:"Make one more address float with the active."`
	RemoveVIP    removeVIPCommand    `cmd:"" name:"remove_vip" help:"Give up a floating address."`
	RotateCookie rotateCookieCommand `cmd:"" name:"rotate_cookie" help:"Give this node a new cookie, while it still trusts the old one."`
}

type joinCommand struct {
	Host    string `arg:"" help:"Any member's address or host name. rabbit@HOST is accepted too."`
	Witness bool   `help:"Hold no messages, and only vote."`
	Address string `placeholder:"ADDRESS" help:"Where the others reach this node (default: its entry in [nodes], or the address that it reaches HOST from)."`
}

func (c joinCommand) Run(ctx context.Context, s session) error {
	return s.changeMembership(ctx, control.MembershipChange{Action: control.JoinCluster, Host: c.Host, Witness: c.Witness, Address: c.Address})
}

type forgetCommand struct {
	Node string `arg:"" help:"The node's name. rabbit@NODE is accepted too."`
}

func (c forgetCommand) Run(ctx context.Context, s session) error {
	name := c.Node[strings.IndexByte(c.Node, '@')+1:]
	return s.changeMembership(ctx, control.MembershipChange{Action: control.ForgetNode, Node: name})
}

type moveCommand struct {
	Node    string `arg:"" help:"The node's name."`
	Address string `arg:"" help:"Its new IP address or host name."`
}

func (c moveCommand) Run(ctx context.Context, s session) error {
	return s.changeMembership(ctx, control.MembershipChange{Action: control.MoveNode, Node: c.Node, Address: c.Address})
}

type renumberCommand struct{}

func (renumberCommand) Run(ctx context.Context, s session) error {
	return s.changeMembership(ctx, control.MembershipChange{Action: control.Renumber})
}

type addVIPCommand struct {
	Address string `arg:"" help:"The address and its network's prefix length, as in 10.77.0.101/24."`
}

func (c addVIPCommand) Run(ctx context.Context, s session) error {
	return s.changeMembership(ctx, control.MembershipChange{Action: control.AddVIP, Address: c.Address})
}

type removeVIPCommand struct {
	Address string `arg:"" help:"The floating address."`
}

func (c removeVIPCommand) Run(ctx context.Context, s session) error {
	return s.changeMembership(ctx, control.MembershipChange{Action: control.RemoveVIP, Address: c.Address})
}

// changeMembership asks about each risk that the daemon names, until the change is made.
func (s session) changeMembership(ctx context.Context, change control.MembershipChange) error {
	for {
		var outcome control.MembershipOutcome
		if err := s.callPath(ctx, http.MethodPost, control.MembershipRoute, change, &outcome); err != nil {
			return err
		}
		if outcome.Risk == "" {
			return s.result(outcome, render.Escape(outcome.Summary)+"\n")
		}
		if err := s.approve(ctx, outcome.Risk); err != nil {
			return err
		}
		change.Accepted = outcome.Risk
	}
}
