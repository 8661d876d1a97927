package etcd

import (
	"slices"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
)

func TestALearnerThatLosesItsDataGetsANewID(t *testing.T) {
	t.Parallel()
	// etcd makes an id of the URL and the second, so a removed member can be added again only in the next one.
	c := claimed(t, startServer(t), 0)
	enlist := func(tried uint64) uint64 {
		members, err := c.enlist(bounded(t), "n2", "http://127.0.0.1:1", tried)
		must(t, err)
		if len(members) != 2 {
			t.Fatalf("the members are %v", members)
		}
		return members[slices.IndexFunc(members, (*etcdserverpb.Member).GetIsLearner)].ID
	}
	first := enlist(0)
	if again := enlist(0); again != first {
		t.Errorf("a learner that has not run was enlisted as %x, and then as %x", first, again)
	}
	if after := enlist(first); after == first {
		t.Errorf("it was enlisted as %x again", first)
	}
}
