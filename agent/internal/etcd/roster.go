package etcd

import (
	"context"
	"encoding/json"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

const (
	rosterKey     = "roster"
	rosterVersion = 1
)

type storedRoster struct {
	Format int `json:"format"`
	gossip.Roster
}

// Roster is linearizable. The charter's stands for it while none is stored.
func (c *Client) Roster(ctx context.Context, charter *gossip.Charter) (*gossip.Roster, error) {
	return hedge(ctx, c, routine, func(ctx context.Context, endpoint *clientv3.Client) (*gossip.Roster, error) {
		found, err := endpoint.Get(ctx, rosterKey)
		if err != nil {
			return nil, err
		}
		roster, _, err := decodeRoster(charter, found.Kvs)
		return roster, err
	})
}

// SwapRoster stores next if it follows the stored roster, and if the record is
// still the one that it was decided on. It returns the roster as it then is.
func (c *Client) SwapRoster(ctx context.Context, charter *gossip.Charter, record replicate.Record, next *gossip.Roster) (*gossip.Roster, error) {
	text, _ := json.Marshal(storedRoster{Format: rosterVersion, Roster: *next}) // plain data cannot fail
	return hedge(ctx, c, routine, func(ctx context.Context, endpoint *clientv3.Client) (*gossip.Roster, error) {
		found, err := endpoint.Get(ctx, rosterKey)
		if err != nil {
			return nil, err
		}
		stored, revision, err := decodeRoster(charter, found.Kvs)
		if err != nil || stored.Serial+1 != next.Serial {
			return stored, err
		}
		answer, err := endpoint.Txn(ctx).If(
			clientv3.Compare(clientv3.ModRevision(rosterKey), "=", revision),
			clientv3.Compare(clientv3.Value(serialKey), "=", c.serialValue(record.Serial)),
		).Then(clientv3.OpPut(rosterKey, string(text))).Else(clientv3.OpGet(rosterKey)).Commit()
		if err != nil || answer.Succeeded {
			return next, err
		}
		stored, _, err = decodeRoster(charter, answer.Responses[0].GetResponseRange().Kvs)
		return stored, err
	})
}

func decodeRoster(charter *gossip.Charter, pairs []*mvccpb.KeyValue) (roster *gossip.Roster, revision int64, err error) {
	if len(pairs) == 0 {
		return charter.Roster, 0, nil
	}
	var stored storedRoster
	if err := json.Unmarshal(pairs[0].Value, &stored); err != nil {
		return nil, 0, fmt.Errorf("%s is damaged: %w", rosterKey, err)
	}
	if stored.Format != rosterVersion {
		return nil, 0, fmt.Errorf("%s has format version %d, and this release reads version %d", rosterKey, stored.Format, rosterVersion)
	}
	return &stored.Roster, pairs[0].ModRevision, nil
}
