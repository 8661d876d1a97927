package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"time"

	"github.com/warrenmq/warren/agent/config"
	"github.com/warrenmq/warren/agent/control"
)

// answerTimeout is how long the daemon may take, beyond the work that it was asked for.
const answerTimeout = 10 * time.Second

// daemon is the local warrend or, if url is set, the one there.
type daemon struct {
	settings *config.Config
	client   *control.Client
	url      *url.URL
}

func localDaemon(settings *config.Config) daemon {
	return daemon{settings: settings, client: control.NewSocketClient(settings.ControlSocket())}
}

// nodeName is what a command means by "this node".
func (d daemon) nodeName(ctx context.Context) (string, error) {
	if d.url == nil {
		return d.settings.Node, nil
	}
	status, err := d.status(ctx)
	return status.Node, err
}

func (d daemon) status(ctx context.Context) (control.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	status, err := d.client.Status(ctx)
	return status, d.explain(err, "check its log")
}

func (d daemon) failover(ctx context.Context, to string) (control.Failover, error) {
	ctx, cancel := context.WithTimeout(ctx, d.settings.HandoverTime+answerTimeout)
	defer cancel()
	var done control.Failover
	seen, err := d.handOver(ctx, func(ctx context.Context) (err error) {
		done, err = d.client.Failover(ctx, control.FailoverRequest{To: to})
		return d.explain(err, "the failover may still happen, so check agentctl status")
	})
	if seen == nil {
		return done, err
	}
	if to != "" && seen.To != control.NodeName(to) {
		return done, fmt.Errorf("%s has taken over, and not %s; agentctl history says why", seen.To, to)
	}
	return *seen, nil
}

func (d daemon) explain(err error, ifUnanswered string) error {
	if _, refused := errors.AsType[*control.Refusal](err); err == nil || refused {
		return err
	}
	if d.url != nil {
		return d.explainRemote(err, ifUnanswered)
	}
	socket := d.settings.ControlSocket()
	failure, ok := errors.AsType[*net.OpError](err)
	switch {
	case !ok || failure.Op != "dial":
		return fmt.Errorf("no answer from warrend at %s: %w; %s", socket, err, ifUnanswered)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("this user may not open %s; run agentctl as the user that runs warrend, or with sudo", socket)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("there is no control socket at %s; start warrend, "+
			"or run agentctl as the same user and with the same --config", socket)
	}
	return fmt.Errorf("warrend is not listening at %s (%w); start it, or check its log", socket, failure.Err)
}
