package soak

import (
	"fmt"
	"strings"

	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

// stream is a publisher, its consumers, and the account between them. Its methods fail the campaign.
type stream interface {
	// flows waits until more messages have passed.
	flows()
	// settle ends it, checks it, and returns the number of messages that were confirmed.
	settle() uint64
	// mayWaitForANode is true of a stream that stands still, by design, under some single faults.
	mayWaitForANode() bool
}

func flow(streams []stream) {
	for _, s := range streams {
		s.flows()
	}
}

func (c *campaign) startStreams() []stream {
	var everyNode []string
	for _, node := range c.dataNodes() {
		everyNode = append(everyNode, urlOf(node.IPv4))
	}
	c.dice.Shuffle(len(everyNode), func(i, j int) { everyNode[i], everyNode[j] = everyNode[j], everyNode[i] })
	streams := []stream{
		c.startLedger(ledger.Options{Queue: "home.ordered", Rate: 300}),
		c.startLedger(ledger.Options{Queue: "home.large", Rate: 20, BodyBytes: 48 << 10, URLs: []string{urlOf(lab.VIP6.Addr())}}),
		c.startLedger(ledger.Options{Queue: "home.once", Rate: 100, Deduplicate: true, HoldConsumer: true}),
		c.startLedger(ledger.Options{Queue: "mirrored.ordered", Rate: 200}),
		c.startLedger(ledger.Options{Queue: "mirrored.roaming", Rate: 100, URLs: everyNode}),
		c.startLedger(ledger.Options{Queue: "mirrored.once", Rate: 100, Deduplicate: true, HoldConsumer: true}),
		c.startTransactions(),
		c.startDeadLetters(),
	}
	flow(streams)
	return streams
}

// startBacklog is for messages that lie through the whole campaign, so trimming has to copy them forward.
func (c *campaign) startBacklog() stream {
	return c.startLedger(ledger.Options{Queue: "home.backlog", Rate: 20, HoldConsumer: true})
}

// ordered is a stream that is checked for loss, damage, order and unmarked repeats.
type ordered struct {
	c       *campaign
	run     *ledger.Run
	options ledger.Options
}

func (c *campaign) startLedger(options ledger.Options) stream {
	options.Dial, options.DeleteQueue = c.dial, true
	if options.URLs == nil {
		options.URLs = []string{urlOf(vip)}
	}
	run, err := ledger.Start(c.bounded(), options)
	c.must(err)
	c.t.Cleanup(func() { _ = run.Close(c.t.Context()) })
	return ordered{c, run, options}
}

func (o ordered) flows() { o.must(o.run.Await(o.c.bounded(), 5)) }

func (o ordered) settle() uint64 {
	report, err := o.run.Finish(o.c.bounded())
	o.must(err)
	o.must(report.Err())
	// Its consumer came only once all was at rest, so whatever came twice was enqueued twice.
	if o.options.Deduplicate && report.Duplicates > 0 {
		o.must(fmt.Errorf("%d messages were enqueued twice", report.Duplicates))
	}
	return report.Confirmed
}

// A client may be on the node that is out of action, and a master may be beyond a cut link.
func (o ordered) mayWaitForANode() bool { return strings.HasPrefix(o.options.Queue, "mirrored.") }

func (o ordered) must(err error) {
	if err != nil {
		o.c.must(fmt.Errorf("%s: %w", o.options.Queue, err))
	}
}
