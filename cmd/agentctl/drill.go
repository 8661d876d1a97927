package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/agent/config"
	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/cmd/internal/render"
)

const (
	// drillRate is light on a cluster in service, and still times an outage to 1 ms.
	drillRate = 1000
	// drillMessages go through before the failover, and as many after it.
	drillMessages = 500

	connectTimeout = 10 * time.Second
	streamTimeout  = time.Minute
	cleanUpTimeout = 10 * time.Second
)

type drillCommand struct {
	To   string   `placeholder:"NODE" help:"The next active (default: the active chooses)."`
	URLs []string `name:"amqp-url" env:"WARREN_AMQP_URL" sep:"none" xor:"login" placeholder:"URL" help:"Where to connect; may be repeated. A password that it leaves out is asked for (default: the first VIP or else every node, as default_user)."`

	Cert string `and:"certificate" xor:"login" placeholder:"FILE" help:"A client certificate, for a cluster with only TLS that demands one (default: this node's own)."`
	Key  string `and:"certificate" placeholder:"FILE" help:"Its key."`
}

type drillResult struct {
	control.Failover
	OutageMS float64 `json:"outage_ms"`
	ledger.Report
	Passed bool `json:"passed"`
}

func (c drillCommand) Run(ctx context.Context, s session) (err error) {
	d, out := s.daemon, s.output
	if c.URLs, err = s.brokerURLs(ctx, c.URLs); err != nil {
		return err
	}
	status, err := d.status(ctx)
	if err != nil {
		return err
	}
	if err := checkReady(status, c.To); err != nil {
		return fmt.Errorf("cannot drill: %w; see agentctl status", err)
	}

	queue := "warren.drill." + rand.Text()[:8]
	stream, err := c.startStream(ctx, d.settings, status, queue)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
		if closeErr := stream.Close(ctx); closeErr != nil && err != nil {
			err = fmt.Errorf("%w; the queue %s is left behind", err, queue)
		} else {
			err = cmp.Or(err, closeErr)
		}
	}()
	out.progress("Streaming on the queue %s, while %s is active.", queue, status.Active)
	return c.failOverUnder(ctx, stream, queue, status.Mode == string(admin.ActiveActive), d, out)
}

func (c drillCommand) failOverUnder(ctx context.Context, stream *ledger.Run, queue string, everyNodeServes bool, d daemon, out output) error {
	ctx, cancel := context.WithTimeout(ctx, streamTimeout+d.settings.HandoverTime)
	defer cancel()

	if err := stream.Await(ctx, drillMessages); err != nil {
		return fmt.Errorf("stopped before the failover: %w", err)
	}
	// A client of another node stays connected, so a reconnect cannot be the proof that the stream is here.
	if everyNodeServes {
		if err := c.checkQueueIsHere(ctx, d, queue); err != nil {
			return fmt.Errorf("stopped before the failover: %w", err)
		}
	}
	stream.TakeGap()
	done, err := d.failover(ctx, c.To)
	if err != nil {
		return err
	}
	out.progress("%s", describeFailover(done))
	if err := stream.Await(ctx, drillMessages); err != nil {
		return fmt.Errorf("stopped after the failover: %w", err)
	}
	outage := stream.TakeGap()

	report, err := stream.Finish(ctx)
	if !report.Drained {
		return err // any other failure is the queue's deletion, which the caller tries again
	}
	verdict := report.Err()
	if verdict == nil && report.Reconnects == 0 && !everyNodeServes {
		verdict = errors.New("the failover did not touch the stream; give an --amqp-url that leads to this cluster")
	}
	text := fmt.Sprintf("\n%s\nThe outage, as the longest wait for a confirm, was %s.\n",
		render.Ledger(report), render.Duration(outage))
	if verdict == nil {
		text += "The drill passed.\n"
	} else {
		verdict = fmt.Errorf("the drill failed: %w", verdict)
	}
	result := drillResult{done, float64(outage.Microseconds()) / 1000, report, verdict == nil}
	return cmp.Or(verdict, out.result(result, text))
}

func (c drillCommand) checkQueueIsHere(ctx context.Context, d daemon, queue string) error {
	vhost := "/"
	if len(c.URLs) > 0 {
		uri, _ := amqp.ParseURI(c.URLs[0]) // the stream has checked it
		vhost = uri.Vhost
	}
	_, err := d.client.Mirroring().Queue(ctx, vhost, queue)
	if refusal, refused := errors.AsType[*control.Refusal](err); refused && refusal.Kind == string(admin.ErrNotFound) {
		return errors.New("the stream's queue is not here; give an --amqp-url that leads to this cluster")
	}
	return d.explain(err, "see agentctl status")
}

func checkReady(status control.Status, to string) error {
	canTakeOver := func(node control.NodeStatus) bool {
		return node.Role == control.RolePassive && node.InSync && (to == "" || node.Name == to)
	}
	switch {
	case status.Active == "":
		return errors.New("no node is active")
	case slices.ContainsFunc(status.Nodes, canTakeOver):
		return nil
	case to != "":
		return fmt.Errorf("%s is not a passive that is in sync", to)
	}
	return fmt.Errorf("no passive is in sync to take over from %s", status.Active)
}

func (c drillCommand) startStream(ctx context.Context, settings *config.Config, status control.Status, queue string) (*ledger.Run, error) {
	options := ledger.Options{URLs: c.URLs, Queue: queue, DeleteQueue: true, Rate: drillRate}
	if len(c.URLs) == 0 {
		settings = withClusterAddresses(settings, status)
		dialer, err := newClusterDialer(settings, status, c.Cert, c.Key)
		if err != nil {
			return nil, err
		}
		options.URLs, options.Dial = clientURLs(settings), dialer.dial
	}
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, errors.New("no broker answered"))
	defer cancel()
	stream, err := ledger.Start(ctx, options)
	switch {
	case err != nil && len(c.URLs) == 0 && len(settings.Listeners) == 0 && settings.NeedsClientCertificate:
		return nil, fmt.Errorf("cannot connect: %w; give a client certificate that the cluster trusts with --cert and --key, "+
			"or another login with --amqp-url", err)
	case errors.Is(err, ledger.ErrRefused):
		return nil, fmt.Errorf("%w; give a login that works with --amqp-url amqp://USER@HOST:PORT/ "+
			"(guest works only on loopback)", err)
	case err != nil:
		return nil, fmt.Errorf("cannot connect: %w; --amqp-url says where to", err)
	}
	return stream, nil
}
