package gossip

import (
	"maps"
	"testing"

	"github.com/warrenmq/warren/replicate"
)

func TestTheNewestOrderStands(t *testing.T) {
	view := View{
		Self: Report{Member: replicate.Member{Node: "n1"}, Service: Service{Orders: Orders{
			Maintenance: {Count: 1, By: "n3", On: true}, Standby("n1"): {Count: 2, By: "n1", On: true}, Standby("gone"): {Count: 1, On: true},
		}}},
		Peers: []Peer{{Name: "n2", Contact: Heard, Report: Report{Service: Service{Orders: Orders{
			Maintenance: {Count: 2, By: "n1"}, Standby("n1"): {Count: 1, By: "n2"}, Standby("n2"): {Count: 1, By: "n1", On: true},
		}}}}},
	}
	if view.InMaintenance() || !view.OnStandby("n1") || !view.OnStandby("n2") {
		t.Errorf("the orders are %v", view.OrdersWith(nil))
	}
	want := Orders{Maintenance: {Count: 2, By: "n1"}, Standby("n1"): {Count: 2, By: "n1", On: true}, Standby("n2"): {Count: 1, By: "n2"}}
	if got := view.OrdersWith(Orders{Standby("n2"): {Count: 1, By: "n2"}}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
