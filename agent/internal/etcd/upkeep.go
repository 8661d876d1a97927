package etcd

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// QuotaBytes is where the embedded etcd stops taking writes. What is current takes a few KiB.
	QuotaBytes = 32 << 20
	// upkeepTimeout is ample for a database of QuotaBytes.
	upkeepTimeout = 30 * time.Second
)

// Space describes the local member's database.
type Space struct {
	// Bytes is the size of its file. What is not in use comes back only by defragmenting.
	Bytes, BytesInUse int64
	Revision          int64
	Leads             bool
	// Alarm is set while a member's file is over the quota, and so no member takes writes.
	Alarm bool
}

func (c *Client) maintenance() etcdserverpb.MaintenanceClient {
	return etcdserverpb.NewMaintenanceClient(c.endpoints()[0].ActiveConnection())
}

// Space asks the local member.
func (c *Client) Space(ctx context.Context) (Space, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	status, err := c.maintenance().Status(ctx, &etcdserverpb.StatusRequest{})
	if err != nil {
		return Space{}, err
	}
	return Space{
		Bytes: status.DbSize, BytesInUse: status.DbSizeInUse, Revision: status.Header.Revision, Leads: status.Leader == status.Header.MemberId,
		Alarm: slices.ContainsFunc(status.Errors, func(text string) bool { return strings.Contains(text, etcdserverpb.AlarmType_NOSPACE.String()) }),
	}, nil
}

// Compact makes every member forget what was overwritten or deleted before a revision.
func (c *Client) Compact(ctx context.Context, revision int64) error {
	ctx, cancel := context.WithTimeout(ctx, upkeepTimeout)
	defer cancel()
	_, err := c.endpoints()[0].Compact(ctx, revision, clientv3.WithCompactPhysical())
	if errors.Is(err, rpctypes.ErrCompacted) {
		return nil
	}
	return err
}

// Defragment rewrites the local member's file. That member answers nothing meanwhile.
func (c *Client) Defragment(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, upkeepTimeout)
	defer cancel()
	_, err := c.maintenance().Defragment(ctx, &etcdserverpb.DefragmentRequest{})
	return err
}

// ClearAlarm clears every member's NOSPACE. One that is still full raises it again at the next write.
func (c *Client) ClearAlarm(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, upkeepTimeout)
	defer cancel()
	raised, err := c.endpoints()[0].AlarmList(ctx)
	if err != nil {
		return err
	}
	for _, alarm := range raised.Alarms {
		if alarm.Alarm == etcdserverpb.AlarmType_NOSPACE {
			_, failure := c.endpoints()[0].AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm))
			err = errors.Join(err, failure)
		}
	}
	return err
}
