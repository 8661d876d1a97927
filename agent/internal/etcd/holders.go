package etcd

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	holderPrefix  = homePrefix + "holders/"
	holderVersion = 1
)

// Holder is a node that may be running the managed resources.
type Holder struct {
	Node string `json:"-"`
	// Revision changes whenever the entry is written, and is 0 for one that is not stored.
	// Every change is made on condition of it, so none can act on a later entry than it meant.
	Revision int64 `json:"-"`
	// Epoch is the one that it took over in. It is 0 for a node that is listed on suspicion.
	Epoch uint64 `json:"epoch"`
	// GoneAfter is how long after a successor's swap its watchdog is sure to have fired, or 0 with no watchdog.
	GoneAfter time.Duration `json:"gone_after_ns"`
}

type storedHolder struct {
	Format int `json:"format"`
	Holder
}

// Holder returns a node's entry, whose Revision is 0 if it is not listed.
func (s Snapshot) Holder(node string) Holder {
	for _, holder := range s.Holders {
		if holder.Node == node {
			return holder
		}
	}
	return Holder{Node: node}
}

// List writes an entry, unless it has changed since its Revision, and returns what is there afterwards.
func (c *Client) List(ctx context.Context, holder Holder) (Snapshot, error) {
	return c.ifUnchanged(ctx, holder, holder.put())
}

// Unlist removes an entry, unless it has changed since its Revision, and returns what is there afterwards.
func (c *Client) Unlist(ctx context.Context, holder Holder) (Snapshot, error) {
	return c.ifUnchanged(ctx, holder, clientv3.OpDelete(holderPrefix+holder.Node))
}

func (c *Client) ifUnchanged(ctx context.Context, holder Holder, change clientv3.Op) (Snapshot, error) {
	unchanged := clientv3.Compare(clientv3.ModRevision(holderPrefix+holder.Node), "=", holder.Revision)
	return hedge(ctx, c, routine, func(ctx context.Context, endpoint *clientv3.Client) (Snapshot, error) {
		answer, err := endpoint.Txn(ctx).If(unchanged).Then(change, getHome).Else(getHome).Commit()
		if err != nil {
			return Snapshot{}, err
		}
		return c.decode(answer.Responses[len(answer.Responses)-1].GetResponseRange().Kvs)
	})
}

func (h Holder) put() clientv3.Op {
	text, _ := json.Marshal(storedHolder{holderVersion, h}) // plain data cannot fail
	return clientv3.OpPut(holderPrefix+h.Node, string(text))
}

// addHolder passes over any other key.
func (s *Snapshot) addHolder(pair *mvccpb.KeyValue) error {
	node, isHolder := strings.CutPrefix(string(pair.Key), holderPrefix)
	if !isHolder {
		return nil
	}
	var stored storedHolder
	if err := json.Unmarshal(pair.Value, &stored); err != nil {
		return fmt.Errorf("%s is damaged: %w", pair.Key, err)
	}
	if stored.Format != holderVersion {
		return fmt.Errorf("%s has format version %d, and this release reads version %d", pair.Key, stored.Format, holderVersion)
	}
	stored.Node, stored.Revision = node, pair.ModRevision
	s.Holders = append(s.Holders, stored.Holder)
	return nil
}
