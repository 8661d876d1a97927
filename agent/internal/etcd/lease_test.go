package etcd

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/replicate"
)

// leader has taken over with a lease of an hour. Its requests have as long.
func leader(t *testing.T, server *embed.Etcd, login config.Etcd) (*Client, Snapshot) {
	c := claimedAs(t, server, 0, login, time.Hour)
	held, err := c.TakeOver(bounded(t), replicate.Record{}, replicate.Record{Serial: 1, Epoch: 1}, time.Hour)
	must(t, err)
	return c, held
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func TestALapsedLeaseIsNoticedAtOnceAndReplacedOnce(t *testing.T) {
	t.Parallel()
	c, held := leader(t, startServer(t), config.Etcd{})
	ctx := bounded(t)
	_, err := c.endpoints()[0].Revoke(ctx, held.Lease)
	must(t, err)
	if err := c.Renew(ctx, held, time.Hour); !errors.Is(err, rpctypes.ErrLeaseNotFound) || ctx.Err() != nil {
		t.Fatalf("the renewal ended with %v, and its context with %v", err, ctx.Err())
	}

	vacant, err := c.Read(ctx)
	must(t, err)
	renew := func() Snapshot {
		must(t, c.Renew(ctx, vacant, time.Hour))
		after, err := c.Read(ctx)
		must(t, err)
		return after
	}
	if first, late := renew(), renew(); first.Lease == 0 || late.Lease != first.Lease {
		t.Errorf("the lease was %x, and after a late try %x", first.Lease, late.Lease)
	}
}

// Any change of a user or a role outdates every JSON web token.
func TestARenewalLogsInAgainWhenItsTokenIsStale(t *testing.T) {
	t.Parallel()
	key := filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(key, []byte("a key for this test"), 0o600))
	server := startServer(t, func(cfg *embed.Config) {
		cfg.AuthToken, cfg.BcryptCost = "jwt,sign-method=HS256,priv-key="+key, 4
	})
	ctx, operator := bounded(t), claimed(t, server, 0).endpoints()[0]
	done := func(_ any, err error) { must(t, err) }
	for _, name := range []string{"root", "orders"} {
		done(operator.UserAdd(ctx, name, "secret"))
		done(operator.RoleAdd(ctx, name))
		done(operator.UserGrantRole(ctx, name, name))
	}
	done(operator.RoleGrantPermission(ctx, "orders", "/warren/", "/warren0", clientv3.PermissionType(clientv3.PermReadWrite)))
	done(operator.AuthEnable(ctx))

	c, held := leader(t, server, config.Etcd{User: "orders", Password: "secret"})
	done(server.Server.AuthStore().RoleAdd(&etcdserverpb.AuthRoleAddRequest{Name: "another"}))
	must(t, c.Renew(ctx, held, time.Hour))
}
