package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/cmd/internal/render"
)

const seeQueues = "agentctl list_queues name state master mirrors synchronised_mirrors"

type mirroringCommands struct {
	Mode       modeCommand       `cmd:"" help:"Show whether one node serves clients or all do, or change that under load."`
	Move       moveQueueCommand  `cmd:"" name:"move_queue" help:"Make a node the master of a mirrored queue. Its clients stay connected."`
	Rebalance  rebalanceCommand  `cmd:"" help:"Even out the masters over the nodes, moving queues of any virtual host or of the one named."`
	Sync       syncQueueCommand  `cmd:"" name:"sync_queue" help:"Copy a queue to the mirrors that wait for it. The queue serves meanwhile."`
	CancelSync cancelSyncCommand `cmd:"" name:"cancel_sync_queue" help:"Make the mirrors that are copying a queue wait."`
}

type moveQueueCommand struct {
	queueArgument
	Node  string `arg:"" help:"The next master. rabbit@n1 means n1."`
	Force bool   `help:"For a queue that cannot serve, take a node that is not in sync. This may lose messages, and asks first."`
	waitChoice
}

func (c moveQueueCommand) Run(ctx context.Context, s session) error {
	node := control.NodeName(c.Node)
	queue, err := s.queue(ctx, c.Name)
	if err == nil && c.Force && queue.Mirrored {
		err = s.approveForcing(ctx, queue, node)
	}
	if err != nil {
		return err
	}
	move := admin.Move{Vhost: s.vhost, Queue: c.Name, From: queue.Node, To: node}
	err = s.request(ctx, true, func(ctx context.Context, client *control.Client) error {
		return client.Mirroring().MoveQueue(ctx, s.vhost, c.Name, node, c.Force && queue.Mirrored)
	})
	if err != nil {
		return err
	}
	s.progress("Moving queue '%s' in vhost '%s' from %s to %s ...", c.Name, s.vhost, move.From, node)
	if c.NoWait {
		return s.result(move, "")
	}
	if err := s.followQueue(ctx, c.Name, func(q admin.Queue, status control.Status) (stage, error) { return moveStage(q, status, node) }); err != nil {
		return err
	}
	return s.result(move, render.Escape(node+" is the master.")+"\n")
}

func (s session) approveForcing(ctx context.Context, q admin.Queue, node string) error {
	if q.State != "down" && q.Node != node {
		return fmt.Errorf("queue %q has a master, %s, so nothing need be lost; move it without --force", q.Name, q.Node)
	}
	inSync := append([]string{q.Node}, q.SynchronisedMirrors...)
	lacks := fmt.Sprintf("Only %s had every confirmed message. Those that %s lacks are lost, and messages that were consumed may come again.", english.WordSeries(inSync, "and"), node)
	switch {
	case slices.Contains(inSync, node):
		lacks = node + " is in sync, so it lacks no confirmed message."
	case !slices.Contains(q.Mirrors, node) || slices.Contains(q.WaitingMirrors, node):
		lacks += " It is not copying this queue, which may then start empty."
	}
	fmt.Fprintln(s.stderr, render.Escape(fmt.Sprintf("%s Until other nodes have caught up, a confirm means the disk of %s alone.", lacks, node)))
	return s.approve(ctx, fmt.Sprintf("may lose confirmed messages of queue %q in vhost %q", q.Name, q.Vhost))
}

func moveStage(q admin.Queue, status control.Status, node string) (stage, error) {
	if q.Node != node && q.MovingTo == "" {
		return stage{}, abandoned{fmt.Errorf("the move was called off, and %s is the master; %s may have left, or the policy have changed", q.Node, node)}
	}
	now := stage{done: q.Node == node && q.State == "running"}
	if q.Node != node && !slices.Contains(q.SynchronisedMirrors, node) {
		now.holdUps = notCopying(q, node)
	} else if status.InSyncKnown && !nodeOf(status, node).InSync {
		now.holdUps = []string{node + " must first catch up with the active"}
	}
	return now, nil
}

func notCopying(q admin.Queue, nodes ...string) (clauses []string) {
	for _, node := range nodes {
		if _, copying := q.Syncs[node]; !copying {
			clauses = append(clauses, node+" is not copying the queue")
		}
	}
	return clauses
}

func nodeOf(status control.Status, name string) control.NodeStatus {
	for _, node := range status.Nodes {
		if node.Name == name {
			return node
		}
	}
	return control.NodeStatus{Name: name, Role: control.RoleUnreachable}
}

// followQueue shows the mirrors' copies as a bar on a terminal, and as lines elsewhere.
func (s session) followQueue(ctx context.Context, name string, judge func(admin.Queue, control.Status) (stage, error)) error {
	copied := s.newBar("Copying", true)
	defer copied.close()
	s.quiet = s.quiet || isTerminal(s.stderr)
	return s.follow(ctx, seeQueues, func() (stage, error) {
		q, err := s.queue(ctx, name)
		if err != nil {
			return stage{}, err
		}
		status, err := s.status(ctx)
		if err != nil {
			return stage{}, err
		}
		var done, total int64
		for _, sync := range q.Syncs {
			done, total = done+sync.DoneBytes, total+sync.TotalBytes
		}
		if done < total {
			copied.show(uint64(done), uint64(total))
		}
		now, err := judge(q, status)
		if now.progress = render.Syncs(q.Syncs); q.Reason != "" {
			now.holdUps = []string{q.Reason}
		}
		return now, err
	})
}

type syncQueueCommand struct {
	queueArgument
	waitChoice
}

func (c syncQueueCommand) Run(ctx context.Context, s session) error {
	if _, err := s.queue(ctx, c.Name); err != nil {
		return err
	}
	s.progress("Synchronising queue '%s' in vhost '%s' ...", c.Name, s.vhost)
	err := s.request(ctx, true, func(ctx context.Context, client *control.Client) error {
		return client.Mirroring().SyncQueue(ctx, s.vhost, c.Name)
	})
	if err == nil && !c.NoWait {
		err = s.followQueue(ctx, c.Name, syncStage)
	}
	return s.done(err)
}

func syncStage(q admin.Queue, status control.Status) (stage, error) {
	var behind, away []string
	for _, node := range q.Mirrors {
		switch {
		case slices.Contains(q.SynchronisedMirrors, node):
		case nodeOf(status, node).Role == control.RoleUnreachable:
			away = append(away, node)
		case slices.Contains(q.WaitingMirrors, node):
			return stage{}, abandoned{errors.New("the synchronisation was cancelled")}
		default:
			behind = append(behind, node)
		}
	}
	if len(behind) == 0 && len(away) > 0 {
		return stage{}, abandoned{fmt.Errorf("%s cannot be reached, and will copy the queue on returning; every other mirror is synchronised", strings.Join(away, ", "))}
	}
	return stage{done: len(behind) == 0 && q.State == "running", holdUps: notCopying(q, behind...)}, nil
}

type cancelSyncCommand struct{ queueArgument }

func (c cancelSyncCommand) Run(ctx context.Context, s session) error {
	if _, err := s.queue(ctx, c.Name); err != nil {
		return err
	}
	s.progress("Stopping synchronising queue '%s' in vhost '%s' ...", c.Name, s.vhost)
	return s.done(s.request(ctx, true, func(ctx context.Context, client *control.Client) error {
		return client.Mirroring().CancelSyncQueue(ctx, s.vhost, c.Name)
	}))
}
