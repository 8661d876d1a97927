package custody

import (
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// systemd starts a daemon again at about the moment that the lease of the last one runs out.
func TestHostThatIsUpHasTimeToStartANewDaemon(t *testing.T) {
	for _, test := range []struct {
		contact gossip.Contact
		seenFor time.Duration
		fencing bool
		act     Act
	}{
		{gossip.Refusing, time.Second, false, Wait},
		{gossip.Refusing, 2 * time.Second, false, Fence},
		{gossip.Refusing, time.Second, true, Fence},
		{gossip.Silent, 0, false, Fence},
	} {
		got := Judge(Case{
			View:   gossip.View{Self: report("n2"), Peers: []gossip.Peer{{Name: "n1", Contact: test.contact, Report: report("n1")}}},
			Holder: etcd.Holder{Node: "n1", Epoch: 4, Revision: 9}, SeenFor: test.seenFor, Grace: 2 * time.Second, HasDevice: true, Fencing: test.fencing,
		})
		if got.Act != test.act || got.Blocked != "" {
			t.Errorf("%+v gives %+v", test, got)
		}
	}
}
