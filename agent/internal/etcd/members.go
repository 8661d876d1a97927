package etcd

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/warrenmq/warren/agent/internal/gossip"
)

// Tend returns the local member's state. If that member is a learner and may
// vote, it asks for its vote, which etcd grants once it has caught up.
func (c *Client) Tend(ctx context.Context, mayVote bool) gossip.EtcdState {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	// The client's own Status would dial a new connection each time.
	status, err := etcdserverpb.NewMaintenanceClient(c.endpoints()[0].ActiveConnection()).Status(ctx, &etcdserverpb.StatusRequest{})
	if err != nil || status.Leader == 0 {
		return gossip.EtcdState{}
	}
	id := status.Header.MemberId
	if status.IsLearner && !mayVote {
		return gossip.EtcdState{}
	} else if status.IsLearner {
		_, _ = hedge(ctx, c, routine, func(ctx context.Context, endpoint *clientv3.Client) (*clientv3.MemberPromoteResponse, error) {
			return endpoint.MemberPromote(ctx, id)
		})
		return gossip.EtcdState{}
	}
	return gossip.EtcdState{ID: id, Leads: status.Leader == id}
}

// MoveLeader makes the local member pass its leadership to another.
func (c *Client) MoveLeader(ctx context.Context, to uint64) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	_, err := c.endpoints()[0].MoveLeader(ctx, to)
	return err
}

// enlist makes room for a member with no data at peerURL, and returns all the
// members. A voter that has forgotten its log and its votes must not come back
// as itself, so it is removed first, and returns as a learner. So is the learner with
// the id tried: the leader remembers how far its log went, and a shorter one makes etcd panic.
func (c *Client) enlist(ctx context.Context, name, peerURL string, tried uint64) ([]*etcdserverpb.Member, error) {
	for range 3 { // to remove, to add, and to see it done
		list, err := c.members(ctx)
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(list.Members, func(m *etcdserverpb.Member) bool { return m.Name == name || slices.Contains(m.PeerURLs, peerURL) })
		if at >= 0 && list.Members[at].IsLearner && list.Members[at].Name == "" && list.Members[at].ID != tried {
			return list.Members, nil // it has no name until it has run
		}
		_, err = hedge(ctx, c, routine, func(ctx context.Context, endpoint *clientv3.Client) (done struct{}, err error) {
			if _, err = c.read(ctx, endpoint); err != nil {
				return done, err
			}
			if at >= 0 {
				_, err = endpoint.MemberRemove(ctx, list.Members[at].ID)
			} else {
				_, err = endpoint.MemberAddAsLearner(ctx, []string{peerURL})
			}
			return done, err
		})
		if err != nil {
			return nil, err
		}
	}
	return nil, errors.New("its membership keeps changing")
}

func (c *Client) members(ctx context.Context) (*clientv3.MemberListResponse, error) {
	return hedge(ctx, c, routine, func(ctx context.Context, endpoint *clientv3.Client) (*clientv3.MemberListResponse, error) {
		if _, err := c.read(ctx, endpoint); err != nil { // which checks whose etcd it is
			return nil, err
		}
		return endpoint.MemberList(ctx)
	})
}

// Align removes the members that are not wanted, and corrects the others' peer URLs.
// It asks for those, by name, only after it has listed the members: a node enlists
// after it is admitted, so none that has just joined can be taken for a stray.
func (c *Client) Align(ctx context.Context, wanted func(context.Context) (map[string]string, error)) error {
	list, err := c.members(ctx)
	if err != nil {
		return err
	}
	urls, err := wanted(ctx)
	if err != nil {
		return err
	}
	for _, member := range list.Members {
		url, named := urls[member.Name]
		if url == member.PeerURLs[0] || member.Name == "" && slices.Contains(slices.Collect(maps.Values(urls)), member.PeerURLs[0]) {
			continue
		}
		if _, err := hedge(ctx, c, routine, func(ctx context.Context, endpoint *clientv3.Client) (done struct{}, err error) {
			if named {
				_, err = endpoint.MemberUpdate(ctx, member.ID, []string{url})
			} else if _, err = endpoint.MemberRemove(ctx, member.ID); errors.Is(err, rpctypes.ErrMemberNotFound) {
				err = nil // an earlier try has done it
			}
			return done, err
		}); err != nil {
			return err
		}
	}
	return nil
}
