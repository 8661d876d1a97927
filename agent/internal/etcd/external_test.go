package etcd

import (
	"errors"
	"net/url"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startServer(t *testing.T, changes ...func(*embed.Config)) *embed.Etcd {
	anyPort, cfg := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}, embed.NewConfig()
	cfg.Dir, cfg.LogLevel, cfg.UnsafeNoFsync, cfg.EnableGRPCGateway = t.TempDir(), "fatal", true, false
	cfg.ListenClientUrls, cfg.ListenPeerUrls, cfg.TickMs, cfg.ElectionMs = anyPort, anyPort, 10, 100
	for _, change := range changes {
		change(cfg)
	}
	server, err := embed.StartEtcd(cfg)
	must(t, err)
	t.Cleanup(server.Close)
	<-server.Server.ReadyNotify()
	return server
}

// claimed returns a client whose charter has its keys.
func claimed(t *testing.T, server *embed.Etcd, refounded uint64) *Client {
	return claimedAs(t, server, refounded, config.Etcd{}, time.Minute)
}

// hasty is a client for requests that are to be refused, since a refusal takes its whole time-out.
func hasty(t *testing.T, server *embed.Etcd) *Client {
	return claimedAs(t, server, 0, config.Etcd{}, time.Second)
}

func claimedAs(t *testing.T, server *embed.Etcd, refounded uint64, login config.Etcd, timeout time.Duration) *Client {
	login.Endpoints = []string{"http://" + server.Clients[0].Addr().String()}
	c, err := DialExternal(&gossip.Charter{Cluster: "c", Prefix: "/warren/", Refounded: refounded}, login, timeout)
	must(t, err)
	t.Cleanup(c.Close)
	ctx := bounded(t)
	for _, err := c.Read(ctx); err != nil; _, err = c.Read(ctx) {
		if ctx.Err() != nil {
			t.Fatal(err)
		}
	}
	return c
}

func TestNoSwapFollowsADoubt(t *testing.T) {
	t.Parallel()
	server, ctx := startServer(t), t.Context()
	knowing, stale := claimed(t, server, 0), hasty(t, server)
	must(t, knowing.MarkDoubt(ctx, "it is behind"))
	if _, err := stale.TakeOver(ctx, replicate.Record{}, replicate.Record{Serial: 1, Epoch: 1}, time.Minute); !errors.Is(err, DoubtError("it is behind")) {
		t.Errorf("the takeover ended with %v", err)
	}
	if stored, err := stale.endpoints()[0].Get(ctx, recordKey); err != nil || stored.Count > 0 {
		t.Errorf("etcd has %v, %v", stored, err)
	}

	next := claimed(t, server, 1)
	must(t, knowing.MarkDoubt(ctx, "a late mark"))
	must(t, next.CheckSwap(ctx))
	_, err := stale.Read(ctx)
	if _, replaced := errors.AsType[ReplacedError](err); !replaced {
		t.Errorf("a read under the old charter ended with %v", err)
	}
}

func TestAFullEtcdAnswersButCouldRecordNoTakeover(t *testing.T) {
	t.Parallel()
	server, ctx := startServer(t), t.Context()
	c, refused := claimed(t, server, 0), hasty(t, server)
	revision := server.Server.KV().Rev()
	if must(t, c.CheckSwap(ctx)); server.Server.KV().Rev() != revision {
		t.Error("the check has changed something")
	}
	_, err := server.Server.Alarm(ctx, &etcdserverpb.AlarmRequest{
		Action: etcdserverpb.AlarmRequest_ACTIVATE, Alarm: etcdserverpb.AlarmType_NOSPACE, MemberID: uint64(server.Server.MemberID()),
	})
	must(t, err)
	_, err = c.Read(ctx)
	must(t, err)
	if err := refused.CheckSwap(ctx); !errors.Is(err, rpctypes.ErrNoSpace) {
		t.Errorf("the check ended with %v", err)
	}
}
