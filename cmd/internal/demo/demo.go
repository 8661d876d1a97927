//go:build linux

// Package demo runs three real nodes on loopback addresses, and kills the active
// one under traffic.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/cmd/internal/render"
)

const (
	messagesPerSecond = 5000
	messagesPerStep   = 5000
	// stepTimeout is generous, since only a broken cluster should ever reach it.
	stepTimeout = time.Minute
)

// Options change how the demo ends.
type Options struct {
	// Keep leaves the cluster running after a demo that succeeded.
	Keep bool
}

// Run tells the story on out. It starts this same program, with --config FILE, for
// each node. It fails if a confirmed message was lost.
func Run(ctx context.Context, out io.Writer, opts Options) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// Output that is piped into head must not end the program before its clean-up.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	defer signal.Stop(brokenPipes)

	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	c, err := newCluster(opts.Keep, fail)
	if err != nil {
		return err
	}
	d := &demo{page: page{out}, cluster: c}
	err = d.play(running)

	switch {
	case err == nil && opts.Keep:
		d.showKept(c)
		return nil
	case err != nil && ctx.Err() != nil:
		err = errors.New("the demo was interrupted")
	case err != nil:
		d.showLogs(c)
	}
	if removeErr := c.remove(); removeErr != nil {
		return errors.Join(err, removeErr)
	}
	d.heading("The nodes are stopped and their files are removed.")
	if err == nil {
		d.say("To try the cluster with a client of your own, run: warrend demo --keep")
	}
	return err
}

type demo struct {
	page
	cluster *cluster
	stream  *ledger.Run
	// victim is the node that gets killed.
	victim *node
	outage time.Duration
}

func (d *demo) play(ctx context.Context) error {
	defer func() {
		if d.stream != nil {
			_ = d.stream.Close(ctx) // it can only fail to delete a queue, of a cluster that is about to go
		}
	}()
	fmt.Fprintln(d.out, "Warren demo: kill the active node under traffic, and count what survives.")
	for i, step := range []struct {
		title string
		do    func(context.Context) error
	}{
		{"Start three nodes", d.startNodes},
		{"Stream numbered messages", d.startStream},
		{"Kill the active node", d.killActive},
		{"Bring it back", d.restartVictim},
		{"Count the messages", d.count},
	} {
		d.heading("%d. %s", i+1, step.title)
		ctx, cancel := context.WithTimeoutCause(ctx, stepTimeout, fmt.Errorf("gave up after %s", stepTimeout))
		err := step.do(ctx)
		cancel()
		if err != nil {
			return fmt.Errorf("step %d of the demo failed: %w", i+1, err)
		}
	}
	return nil
}

func (d *demo) startNodes(ctx context.Context) error {
	started := time.Now()
	for _, n := range d.cluster.nodes {
		if err := d.cluster.start(n); err != nil {
			return err
		}
		d.say("%s  %s  process %d", n.name, n.listener(), n.process.Pid)
	}
	status, err := d.cluster.await(ctx, "all three nodes to be in sync", allInSync)
	if err != nil {
		return err
	}
	d.say("\nThey formed a cluster in %s.\n\n%s", render.Duration(time.Since(started)), render.Status(status))
	return nil
}

func (d *demo) startStream(ctx context.Context) (err error) {
	d.say("A publisher and a consumer, both ordinary amqp091-go clients, know all three addresses.")
	d.stream, err = ledger.Start(ctx, ledger.Options{
		URLs: d.cluster.urls(), Queue: "demo", DeleteQueue: true, Rate: messagesPerSecond,
	})
	if err != nil {
		return err
	}
	if err := d.stream.Await(ctx, messagesPerStep); err != nil {
		return err
	}
	d.say("%s messages are confirmed and received, and the stream keeps going.", humanize.Comma(messagesPerStep))
	return nil
}

func (d *demo) killActive(ctx context.Context) error {
	before, err := d.cluster.await(ctx, "all three nodes to be in sync", allInSync)
	if err != nil {
		return err
	}
	d.victim = d.cluster.node(before.Active)
	d.say("Sending SIGKILL to %s, process %d.", d.victim.name, d.victim.process.Pid)
	d.stream.TakeGap()
	d.victim.kill()

	after, err := d.cluster.await(ctx, "another node to take over", func(control.Status) bool { return true })
	if err != nil {
		return err
	}
	why := strings.TrimPrefix(row(after, after.Active).Reason, "took over because ")
	d.say("%s took over at epoch %d: %s", render.Escape(after.Active), after.Epoch, render.Escape(why))
	if err := d.stream.Await(ctx, messagesPerStep); err != nil {
		return err
	}
	d.outage = d.stream.TakeGap()
	d.say("The clients reconnected. Their longest wait for a confirm was %s.", render.Duration(d.outage))

	after, err = d.cluster.await(ctx, d.victim.name+" to be missed", func(status control.Status) bool {
		return row(status, d.victim.name).Role == control.RoleUnreachable
	})
	if err != nil {
		return err
	}
	d.say("\n%s", render.Status(after))
	return nil
}

func (d *demo) restartVictim(ctx context.Context) error {
	if err := d.victim.awaitFreePorts(ctx); err != nil {
		return err
	}
	started := time.Now()
	if err := d.cluster.start(d.victim); err != nil {
		return err
	}
	status, err := d.cluster.await(ctx, d.victim.name+" to be back in sync", allInSync)
	if err != nil {
		return err
	}
	d.say("%s restarted, fetched what it had missed, and was back in sync in %s.\n\n%s",
		d.victim.name, render.Duration(time.Since(started)), render.Status(status))
	return nil
}

func (d *demo) count(ctx context.Context) error {
	report, err := d.stream.Finish(ctx)
	d.say("%s", render.Ledger(report))
	if err := errors.Join(err, report.Err()); err != nil {
		return err
	}
	d.say("\nEvery confirmed message arrived, intact and in order, across an outage of %s.", render.Duration(d.outage))
	if report.Duplicates > 0 {
		d.say("The duplicates are messages whose confirm or ack was under way when %s died.", d.victim.name)
	}
	return nil
}

func allInSync(status control.Status) bool {
	ready := 0
	for _, node := range status.Nodes {
		if node.InSync && (node.Role == control.RoleActive || node.Role == control.RolePassive) {
			ready++
		}
	}
	return ready == nodeCount
}

func row(status control.Status, name string) control.NodeStatus {
	for _, node := range status.Nodes {
		if node.Name == name {
			return node
		}
	}
	return control.NodeStatus{}
}
