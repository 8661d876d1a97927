package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// An external etcd outlives charters, and serves other clusters too. So each
// charter has keys of its own, and one key says which charter is in force:
//
//	PREFIX/CLUSTER/charter
//	PREFIX/CLUSTER-GENERATION-REFOUNDED/home/record, and so on
//
// A later charter deletes the keys of the one before as it claims its place. Every
// swap compares one of those keys, so a late one fails, and nothing makes them again.

// errUnclaimed means that the charter has no keys in the external etcd.
var errUnclaimed = errors.New("the cluster's keys are missing")

// ReplacedError means that the external etcd goes by a later charter, or by a rival's.
type ReplacedError struct{ By *gossip.Charter }

func (e ReplacedError) Error() string {
	return "etcd belongs to a later charter of this cluster, " + e.By.Etcd()
}

// doubtMark starts the value of serialKey once a node has found etcd to be behind.
const doubtMark = "in doubt: "

// DoubtError is the reason that a node has given MarkDoubt.
type DoubtError string

func (e DoubtError) Error() string { return string(e) }

// external is what a Client needs for an etcd that Warren does not run.
type external struct {
	charter *gossip.Charter
	// whole gives each endpoint's keys by their full names.
	whole map[*clientv3.Client]clientv3.KV
}

// Security returns nil for endpoints without TLS. The client's certificate is read
// again for each connection.
func Security(settings config.Etcd) (*tls.Config, error) {
	if !settings.TLS() {
		return nil, nil
	}
	return transport.TLSInfo{TrustedCAFile: settings.CACertFile, CertFile: settings.CertFile, KeyFile: settings.KeyFile, Logger: zap.NewNop()}.ClientConfig()
}

// DialExternal is Dial for an etcd that Warren does not run. It neither waits for a
// connection nor logs in.
func DialExternal(charter *gossip.Charter, settings config.Etcd, timeout time.Duration) (*Client, error) {
	c := newClient(charter, timeout)
	c.external = &external{charter: charter, whole: map[*clientv3.Client]clientv3.KV{}}
	for _, url := range settings.Endpoints {
		endpoint, err := connectExternal(url, settings, timeout)
		if err != nil {
			c.Close()
			return nil, err
		}
		c.external.whole[endpoint] = endpoint.KV
		c.add(endpoint, keysOf(charter))
	}
	return c, nil
}

func connectExternal(url string, settings config.Etcd, timeout time.Duration) (*clientv3.Client, error) {
	security, err := Security(settings)
	if err != nil {
		return nil, err
	}
	login := &login{user: settings.User, password: settings.Password, timeout: timeout}
	endpoint, err := connect(url, security, timeout, login.options()...)
	if err == nil {
		login.conn = endpoint.ActiveConnection()
	}
	return endpoint, err
}

func keysOf(charter *gossip.Charter) string     { return charter.Prefix + charter.Etcd() + "/" }
func charterKey(charter *gossip.Charter) string { return charter.Prefix + charter.Cluster + "/charter" }

func (c *Client) unclaimed(home []*mvccpb.KeyValue) bool {
	return c.external != nil && !slices.ContainsFunc(home, func(pair *mvccpb.KeyValue) bool { return string(pair.Key) == serialKey })
}

// claim gives the charter its keys, unless a later one is in force. They then hold
// the charter's first record, which rule 9 finds to be behind if etcd had lost a later one.
func (c *Client) claim(ctx context.Context, endpoint *clientv3.Client) error {
	charter, keys := c.external.charter, c.external.whole[endpoint]
	found, err := keys.Get(ctx, charterKey(charter))
	if err != nil {
		return err
	}
	text, _ := json.Marshal(charter) // plain data cannot fail
	serial, revision := keysOf(charter)+serialKey, int64(0)
	changes := []clientv3.Op{clientv3.OpPut(charterKey(charter), string(text)), clientv3.OpPut(serial, c.serialValue(c.first.Serial))}
	for _, pair := range found.Kvs {
		inForce := new(gossip.Charter)
		if err := json.Unmarshal(pair.Value, inForce); err != nil || inForce.Cluster != charter.Cluster {
			return fmt.Errorf("%s is damaged: delete it with etcdctl", pair.Key)
		}
		if revision, inForce.Prefix = pair.ModRevision, charter.Prefix; charter.Follows(inForce) {
			changes = append(changes, clientv3.OpDelete(keysOf(inForce), clientv3.WithPrefix()))
		} else if inForce.Etcd() != charter.Etcd() {
			return ReplacedError{By: inForce}
		}
	}
	if err := c.checkOneEtcd(ctx, found.Header.ClusterId); err != nil {
		return err
	}
	_, err = keys.Txn(ctx).If(
		clientv3.Compare(clientv3.ModRevision(charterKey(charter)), "=", revision),
		clientv3.Compare(clientv3.CreateRevision(serial), "=", 0),
	).Then(changes...).Commit()
	return err
}

// MarkDoubt makes every later read and swap under this charter fail with a DoubtError.
// So a node that knows no better than an etcd that has gone back in time cannot take
// over, even if it never hears the node that does. The keys of a replaced charter stay deleted.
func (c *Client) MarkDoubt(ctx context.Context, reason string) error {
	_, err := hedge(ctx, c, routine, func(ctx context.Context, endpoint *clientv3.Client) (*clientv3.TxnResponse, error) {
		return endpoint.Txn(ctx).If(clientv3.Compare(clientv3.CreateRevision(serialKey), ">", 0)).Then(clientv3.OpPut(serialKey, doubtMark+reason)).Commit()
	})
	return err
}

// checkOneEtcd keeps a mistaken endpoint from getting a second record of the cluster.
func (c *Client) checkOneEtcd(ctx context.Context, id uint64) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout/2)
	defer cancel()
	strangers := make([]error, len(c.endpoints()))
	var asking sync.WaitGroup
	for i, endpoint := range c.endpoints() {
		asking.Go(func() {
			if answer, err := endpoint.Get(ctx, serialKey, clientv3.WithSerializable()); err == nil && answer.Header.ClusterId != id {
				strangers[i] = errors.New("the endpoints belong to different etcd clusters: list the members of one only")
			}
		})
	}
	asking.Wait()
	return cmp.Or(strangers...)
}
