package etcd

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/doctor"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

const (
	tryTimeout = 3 * time.Second
	// maxKeysSeen bounds the look for other clusters under the prefix.
	maxKeysSeen = 1000
)

// Try does at one external endpoint what a takeover does, on a new connection and
// with a key that lapses. The charter is nil if the node is blank.
func Try(ctx context.Context, url string, settings config.Etcd, charter *gossip.Charter, lease time.Duration) doctor.Endpoint {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	found := doctor.Endpoint{URL: url, Lease: lease}
	endpoint, err := connectExternal(url, settings, tryTimeout)
	if err == nil {
		defer endpoint.Close()
		err = try(ctx, endpoint, settings.Prefix, charter, &found)
	}
	if ctx.Err() != nil {
		found.Trouble = "it has not answered in " + tryTimeout.String()
	} else if err != nil {
		found.Trouble = cause(err)
	}
	return found
}

func try(ctx context.Context, endpoint *clientv3.Client, prefix string, charter *gossip.Charter, found *doctor.Endpoint) error {
	keys, err := endpoint.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithLimit(maxKeysSeen))
	if err != nil {
		return err
	}
	found.EtcdID = keys.Header.ClusterId
	for _, pair := range keys.Kvs {
		if owner, rest, _ := strings.Cut(strings.TrimPrefix(string(pair.Key), prefix), "/"); rest == activeKey && (charter == nil || !strings.HasPrefix(owner, charter.Cluster)) {
			found.Neighbours++
		}
	}
	lease, err := endpoint.Grant(ctx, int64(found.Lease/time.Second))
	if err != nil {
		return err
	}
	began := time.Now()
	_, err = endpoint.Put(ctx, prefix+"doctor-"+rand.Text(), "", clientv3.WithLease(lease.ID))
	found.Write, found.Lease = time.Since(began), time.Duration(lease.TTL)*time.Second
	return err
}
