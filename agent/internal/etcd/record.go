package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/warrenmq/warren/replicate"
)

const (
	homePrefix = "home/"
	recordKey  = homePrefix + "record"
	// serialKey repeats the record's cluster and serial, since etcd compares whole values only.
	serialKey = homePrefix + "serial"
	// activeKey lives as long as the active's lease.
	activeKey = homePrefix + "active"

	recordVersion = 1
)

type storedRecord struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	replicate.Record
	// Writer lets a process recognise a swap of its own that had timed out.
	Writer string `json:"writer"`
}

// Snapshot is what etcd holds about the home volume at one moment.
type Snapshot struct {
	// Record is the charter's first if none is stored.
	Record replicate.Record
	// Ours is set if this process wrote the record.
	Ours bool
	// Lease is 0 if nobody holds one.
	Lease clientv3.LeaseID
	// Holders may be running the managed resources.
	Holders []Holder
}

var getHome = clientv3.OpGet(homePrefix, clientv3.WithPrefix())

// Read is linearizable.
func (c *Client) Read(ctx context.Context) (Snapshot, error) { return hedge(ctx, c, routine, c.read) }

func (c *Client) read(ctx context.Context, endpoint *clientv3.Client) (Snapshot, error) {
	answer, err := endpoint.Do(ctx, getHome)
	if err == nil && c.unclaimed(answer.Get().Kvs) {
		if err = c.claim(ctx, endpoint); err == nil {
			answer, err = endpoint.Do(ctx, getHome)
		}
	}
	if err != nil {
		return Snapshot{}, err
	}
	return c.decode(answer.Get().Kvs)
}

// CheckSwap fails if etcd would not record a takeover now. It changes nothing.
// An external etcd that is full, or has taken away the right to write, still answers
// reads. It refuses a transaction for a write that is only in the branch not taken.
func (c *Client) CheckSwap(ctx context.Context) error {
	if c.external == nil { // upkeep clears its alarm within seconds
		_, err := c.Read(ctx)
		return err
	}
	const noSerial = math.MaxUint64
	_, err := hedge(ctx, c, routine, func(ctx context.Context, endpoint *clientv3.Client) (Snapshot, error) {
		return c.ifSerial(ctx, endpoint, noSerial, c.put(c.first)...)
	})
	return err
}

// Swap implements replicate.Records. It drops a member only after etcd has answered a read. To a node
// whose links pass outwards only, every peer is silent, and its write would land and leave it without an heir.
func (c *Client) Swap(ctx context.Context, old, next replicate.Record) (replicate.Record, error) {
	drops := slices.ContainsFunc(old.InSync, func(member replicate.Member) bool { return !next.InSync.Has(member) })
	snapshot, err := hedge(ctx, c, urgent, func(ctx context.Context, endpoint *clientv3.Client) (Snapshot, error) {
		if drops {
			if _, err := endpoint.Get(ctx, serialKey); err != nil {
				return Snapshot{}, err
			}
		}
		return c.ifSerial(ctx, endpoint, old.Serial, c.put(next)...)
	})
	return snapshot.Record, err
}

// TakeOver swaps the record and, in the same transaction, moves the active key
// to a new lease, which leaves the old active's lease holding nothing, and lists the holders.
func (c *Client) TakeOver(ctx context.Context, old, next replicate.Record, lifetime time.Duration, holders ...Holder) (Snapshot, error) {
	changes := c.put(next)
	for _, holder := range holders {
		changes = append(changes, holder.put())
	}
	return c.lease(ctx, urgent, old.Serial, lifetime, func(lease clientv3.OpOption) []clientv3.Op {
		return append([]clientv3.Op{clientv3.OpPut(activeKey, next.Primary.Node, lease)}, changes...)
	})
}

// Renew keeps the lease of a snapshot's primary, or takes a new one if the snapshot has none.
// It fails at once if the lease has lapsed since.
func (c *Client) Renew(ctx context.Context, held Snapshot, lifetime time.Duration) error {
	if held.Lease == 0 {
		// A late try must not move the key to a lease that nobody renews.
		vacant := []clientv3.Cmp{clientv3.Compare(clientv3.CreateRevision(activeKey), "=", 0)}
		_, err := c.lease(ctx, routine, held.Record.Serial, lifetime, func(lease clientv3.OpOption) []clientv3.Op {
			return []clientv3.Op{clientv3.OpTxn(vacant, []clientv3.Op{clientv3.OpPut(activeKey, held.Record.Primary.Node, lease)}, nil)}
		})
		return err
	}
	lapsed, err := hedge(ctx, c, routine, func(ctx context.Context, endpoint *clientv3.Client) (bool, error) {
		_, err := endpoint.KeepAliveOnce(ctx, held.Lease)
		if errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return true, nil
		}
		return false, err
	})
	if lapsed {
		return rpctypes.ErrLeaseNotFound
	}
	return err
}

// lease is ifSerial for changes that need a new lease.
func (c *Client) lease(ctx context.Context, patience pace, serial uint64, lifetime time.Duration, changes func(lease clientv3.OpOption) []clientv3.Op) (Snapshot, error) {
	return hedge(ctx, c, patience, func(ctx context.Context, endpoint *clientv3.Client) (Snapshot, error) {
		lease, err := endpoint.Grant(ctx, int64(lifetime/time.Second))
		if err != nil {
			return Snapshot{}, err
		}
		return c.ifSerial(ctx, endpoint, serial, changes(clientv3.WithLease(lease.ID))...)
	})
}

// ifSerial makes changes if the record has the given serial, and returns what is there afterwards.
func (c *Client) ifSerial(ctx context.Context, endpoint *clientv3.Client, serial uint64, changes ...clientv3.Op) (Snapshot, error) {
	unchanged := clientv3.Compare(clientv3.Value(serialKey), "=", c.serialValue(serial))
	if serial == c.first.Serial && c.external == nil {
		unchanged = clientv3.Compare(clientv3.CreateRevision(serialKey), "=", 0)
	}
	answer, err := endpoint.Txn(ctx).If(unchanged).Then(append(changes, getHome)...).Else(getHome).Commit()
	if err != nil {
		return Snapshot{}, err
	}
	return c.decode(answer.Responses[len(answer.Responses)-1].GetResponseRange().Kvs)
}

func (c *Client) serialValue(serial uint64) string { return fmt.Sprintf("%s/%d", c.cluster, serial) }

func (c *Client) put(record replicate.Record) []clientv3.Op {
	text, _ := json.Marshal(storedRecord{Format: recordVersion, Cluster: c.cluster, Record: record, Writer: c.process}) // plain data cannot fail
	return []clientv3.Op{
		clientv3.OpPut(recordKey, string(text)),
		clientv3.OpPut(serialKey, c.serialValue(record.Serial)),
	}
}

func (c *Client) decode(pairs []*mvccpb.KeyValue) (Snapshot, error) {
	if c.unclaimed(pairs) {
		return Snapshot{}, errUnclaimed
	}
	snapshot := Snapshot{Record: c.first}
	for _, pair := range pairs {
		switch string(pair.Key) {
		case activeKey:
			snapshot.Lease = clientv3.LeaseID(pair.Lease)
		case serialKey:
			if reason, marked := strings.CutPrefix(string(pair.Value), doubtMark); marked {
				return Snapshot{}, DoubtError(reason)
			}
		case recordKey:
			var stored storedRecord
			if err := json.Unmarshal(pair.Value, &stored); err != nil {
				return Snapshot{}, fmt.Errorf("%s is damaged: %w", recordKey, err)
			}
			if stored.Format != recordVersion {
				return Snapshot{}, fmt.Errorf("%s has format version %d, and this release reads version %d", recordKey, stored.Format, recordVersion)
			}
			if stored.Cluster != c.cluster {
				return Snapshot{}, errors.New("the member that answered belongs to another cluster")
			}
			snapshot.Record, snapshot.Ours = stored.Record, stored.Writer == c.process
		default:
			if err := snapshot.addHolder(pair); err != nil {
				return Snapshot{}, err
			}
		}
	}
	return snapshot, nil
}
