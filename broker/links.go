package broker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/seal"
	"github.com/warrenmq/warren/broker/internal/wan"
)

// linkGrace is how long a handover waits for links to settle what they have in flight. The rest is sent again.
const linkGrace = 250 * time.Millisecond

// identity is what other brokers know the cluster by while it has no name.
func (c Config) identity() string {
	if c.Mirrors.Cluster == "" {
		return "warren"
	}
	return fmt.Sprintf("warren-%.12s", c.Mirrors.Cluster)
}

// superviseLinks starts none until the service is the active's.
func (s *Service) superviseLinks() {
	cfg := &s.broker.cfg
	s.links = wan.Supervise(s.engine.Life(), wan.Config{
		Site: s.engine.LinkSite(), Connect: s.server.ConnectLink, Node: cfg.Node, Identity: cfg.identity(), Log: cfg.Log,
	})
}

// Links is like Admin.
func (s *Service) Links() admin.Links { return links{service: s} }

type links struct {
	seal.Granted
	service *Service
}

func (l links) Status(ctx context.Context, vhost string) (admin.LinkStatus, error) {
	if err := l.service.engine.ConfirmVhost(ctx, vhost); err != nil {
		return admin.LinkStatus{}, err
	}
	status := l.service.links.Status()
	if vhost != "" {
		status.Shovels = slices.DeleteFunc(status.Shovels, func(s admin.Shovel) bool { return s.Vhost != vhost })
		status.Federation = slices.DeleteFunc(status.Federation, func(f admin.FederationLink) bool { return f.Vhost != vhost })
	}
	return status, nil
}

func (l links) Restart(ctx context.Context, vhost, id string) error {
	err := l.service.engine.ConfirmVhost(ctx, vhost)
	if err == nil && !l.service.links.Restart(vhost, id) {
		return admin.ErrNotFound.Errorf("no link %.40q in vhost '%s'", id, vhost)
	}
	return err
}
