package vip_test

import (
	"net"
	"net/netip"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/vip"
)

func TestSurveyAsksFromALinkWithNoAddress(t *testing.T) {
	runtime.LockOSThread() // never unlocked, so the thread and its namespace end with the test
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		t.Skipf("making a network namespace needs root: %v", err)
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	holder := net.HardwareAddr{2, 0, 0, 0, 0, 1}
	near := &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "near"}, PeerName: "far", PeerHardwareAddr: holder}
	must(netlink.LinkAdd(near))
	far, err := netlink.LinkByName("far")
	must(err)
	must(netlink.AddrAdd(far, &netlink.Addr{IPNet: netlink.NewIPNet(net.IP{192, 0, 2, 10})}))
	must(netlink.LinkSetUp(far))
	must(netlink.LinkSetUp(near))
	// A kernel worker brings the far end up, and until then its answers are dropped.
	for deadline := time.Now().Add(time.Minute); far.Attrs().OperState != netlink.OperUp; time.Sleep(time.Millisecond) {
		far, err = netlink.LinkByName("far")
		if must(err); time.Now().After(deadline) {
			t.Fatal("the link does not come up")
		}
	}

	for address, want := range map[string][]net.HardwareAddr{"192.0.2.10/24": {holder}, "192.0.2.11/24": nil} {
		claims, err := vip.Survey(netip.MustParsePrefix(address), "near")
		must(err)
		if !claims.Asked || !slices.EqualFunc(claims.Others, want, slices.Equal) {
			t.Errorf("%s: got %+v, want answers from %v", address, claims, want)
		}
	}
}
