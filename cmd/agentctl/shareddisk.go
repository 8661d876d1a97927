package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/cmd/internal/render"
)

type sharedDiskCommands struct {
	Format    formatDiskCommand `cmd:"" name:"format_shared_disk" help:"Make the cluster's file system on the shared disk, and start to serve from it."`
	Leave     leaveDiskCommand  `cmd:"" name:"leave_shared_disk" help:"Move the messages from the shared disk to the nodes' own, which then replicate them."`
	FencePeer fencePeerCommand  `cmd:"" name:"drbd_fence_peer" help:"DRBD's fence-peer handler. It exits with 4 once the lost peer may no longer take over."`
}

type formatDiskCommand struct {
	Force bool `help:"Format a device that is not blank, or replace the disk that the cluster has served from."`
}

func (c formatDiskCommand) Run(ctx context.Context, s session) error {
	s.timeout += s.settings.HandoverTime
	var plan control.FormatPlan
	if err := s.get(ctx, at(control.FormatRoute), &plan); err != nil {
		return err
	}
	plan.Force = c.Force
	if err := plan.Check(); err != nil {
		return err
	}
	if err := s.approve(ctx, describeFormat(plan)); err != nil {
		return err
	}
	var done control.Failover
	if err := s.call(ctx, http.MethodPost, at(control.FormatRoute), plan, &done); err != nil {
		return err
	}
	return s.result(done, render.Escape(fmt.Sprintf("Formatted %s, and %s serves from it.", plan.Device, done.To))+"\n")
}

func describeFormat(plan control.FormatPlan) string {
	formats := fmt.Sprintf("formats %s on %s", plan.Device, plan.Node)
	if plan.Served {
		formats = "gives up every message and definition that the cluster has had, " + formats
	}
	switch {
	case plan.Holds != "":
		return formats + ", and destroys " + plan.Holds
	case plan.Unread && plan.Force:
		return formats + ", and destroys whatever it and its DRBD peers hold"
	case plan.Unread:
		return formats + " and on its DRBD peers, if it proves to be blank"
	}
	return formats + ", which looks blank"
}

type leaveDiskCommand struct{}

func (leaveDiskCommand) Run(ctx context.Context, s session) error {
	if err := s.approve(ctx, "gives up the shared disk for good, and disconnects the clients once; until the other nodes have copied them, the messages are on the active's own disk alone"); err != nil {
		return err
	}
	s.progress("Copying the messages to the active's own disk ...")
	s.timeout += control.LongestDiskCopy
	var done control.Failover
	if err := s.call(ctx, http.MethodPost, at(control.LeaveDiskRoute), nil, &done); err != nil {
		return err
	}
	return s.result(done, render.Escape(fmt.Sprintf("%s serves from its own disk, which the other nodes are copying. "+
		"Once agentctl status shows them in sync, remove [shared_disk] on each node, and restart one at a time.", done.To))+"\n")
}

// peerOutdated lets DRBD go on alone. After any other status of agentctl's, its writes stay frozen.
const peerOutdated exitStatus = 4

type fencePeerCommand struct{}

func (fencePeerCommand) Run(ctx context.Context, s session) error {
	query := url.Values{"resource": {os.Getenv("DRBD_RESOURCE")}}
	if err := s.call(ctx, http.MethodPost, at(control.FencePeerRoute).with(query), nil, nil); err != nil {
		return err
	}
	return peerOutdated
}
