package etcd

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

// loseAnswer lets a request reach etcd, like a link that passes one way only.
func loseAnswer(ctx context.Context, method string, request, answer any, conn *grpc.ClientConn, send grpc.UnaryInvoker, options ...grpc.CallOption) error {
	_ = send(context.WithoutCancel(ctx), method, request, answer, conn, options...)
	<-ctx.Done()
	return ctx.Err()
}

func TestANodeThatHearsNothingDropsNobody(t *testing.T) {
	t.Parallel()
	server, ctx := startServer(t), bounded(t)
	hearing := claimed(t, server, 0)
	both := replicate.Record{Serial: 1, Epoch: 1, InSync: replicate.Set{{Node: "a"}, {Node: "b"}}}
	alone := replicate.Record{Serial: 2, Epoch: 1, InSync: both.InSync[:1]}
	_, err := hearing.Swap(ctx, replicate.Record{}, both)
	must(t, err)

	charter := &gossip.Charter{Cluster: "c", Prefix: "/warren/"}
	deaf := newClient(charter, time.Second)
	endpoint, err := connect("http://"+server.Clients[0].Addr().String(), nil, time.Second, grpc.WithChainUnaryInterceptor(loseAnswer))
	must(t, err)
	deaf.add(endpoint, keysOf(charter))
	defer deaf.Close()
	if _, err := deaf.Swap(ctx, both, alone); err == nil {
		t.Fatal("the deaf node got an answer")
	}
	if stored, err := hearing.Read(ctx); err != nil || stored.Record.Serial != both.Serial {
		t.Errorf("after the deaf node's swap etcd has %v, %v", stored.Record, err)
	}
	if stored, err := hearing.Swap(ctx, both, alone); err != nil || stored.Serial != alone.Serial {
		t.Errorf("after the hearing node's swap etcd has %v, %v", stored, err)
	}
}
