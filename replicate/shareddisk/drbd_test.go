package shareddisk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

const (
	events8 = `exists resource name:r0 role:%s suspended:no
exists connection name:r0 peer-node-id:0 conn-name:peer connection:Connected role:Primary
exists device name:r0 volume:0 minor:3 disk:%s
exists peer-device name:r0 peer-node-id:0 conn-name:peer volume:0 replication:Established peer-disk:UpToDate resync-suspended:no
exists -
`
	events9 = `exists resource name:r0 role:%s suspended:no force-io-failures:no may_promote:no promotion_score:0
exists connection name:r0 peer-node-id:1 conn-name:b connection:Connected role:Secondary
exists connection name:r0 peer-node-id:2 conn-name:c connection:Connecting role:Unknown
exists connection name:r0 peer-node-id:3 conn-name:d connection:Connected role:Secondary
exists device name:r0 volume:0 minor:3 backing_dev:/dev/vg/r0 disk:%s client:no quorum:yes
exists peer-device name:r0 peer-node-id:1 conn-name:b volume:0 replication:Established peer-disk:UpToDate peer-client:no
exists peer-device name:r0 peer-node-id:2 conn-name:c volume:0 replication:Off peer-disk:DUnknown peer-client:no
exists peer-device name:r0 peer-node-id:3 conn-name:d volume:0 replication:SyncSource peer-disk:Inconsistent peer-client:no
exists -
`
	show8 = `resource r0 {
    net {
        protocol        	C; # default
        allow-two-primaries	no; # default
        shared-secret   	"a;b";
    }
    _this_host {
        volume 0 {
            device			minor 3;
            disk {
                fencing         	resource-and-stonith;
            }
        }
    }
}
`
	show9 = `resource "r0" {
    _this_host {
        node-id			7;
    }
    connection {
        _peer_node_id 1;
        net {
            protocol        	C; # default
            fencing         	resource-and-stonith;
        }
    }
    connection {
        _peer_node_id 2;
        net {
            protocol        	C;
            allow-two-primaries	no; # default
            fencing         	resource-and-stonith;
        }
    }
}
`
	dump = "resource r0 {\n    handlers {\n        fence-peer       \"/usr/bin/agentctl drbd_fence_peer\";\n    }\n}\n"
)

// fakeDRBD answers as the programs do, and notes each change of role that it is asked for.
type fakeDRBD struct {
	events, show, role, disk string
	// refuse is called for each change, and fails it with an error.
	refuse  func() error
	changes []string
	// otherData is what the device holds.
	otherData bool
}

func (f *fakeDRBD) resource() *resource {
	return &resource{name: "r0", minor: func() (int, error) { return 3, nil }, holdsOtherData: func() bool { return f.otherData }, run: func(_ context.Context, _ string, args ...string) (string, error) {
		switch args[0] {
		case "events2":
			return fmt.Sprintf(f.events, f.role, f.disk), nil
		case "show":
			return f.show, nil
		case "dump":
			return dump, nil
		}
		if f.changes = append(f.changes, strings.Join(args, " ")); f.refuse != nil {
			return "", f.refuse()
		}
		return "", nil
	}}
}

func TestOnlyADiskThatIsKnownToBeCurrentIsPromoted(t *testing.T) {
	for _, version := range []fakeDRBD{{events: events8, show: show8}, {events: events9, show: show9}} {
		for _, c := range []struct {
			// seen are the disk's states at each look, the last at the promotion.
			seen             string
			forced, promoted bool
		}{
			{"UpToDate", false, true},
			{"UpToDate Consistent Consistent", false, true},
			{"Consistent", false, false},
			{"UpToDate Diskless Consistent", false, false},
			{"Consistent", true, true},
			{"UpToDate Outdated", true, false},
			{"UpToDate Inconsistent", true, false},
			{"UpToDate Diskless", true, false},
			{"Negotiating", true, false},
		} {
			f := version
			f.role = "Secondary"
			r := f.resource()
			for _, f.disk = range strings.Fields(c.seen) {
				_, _ = r.probe(t.Context(), false)
			}
			err := r.promote(t.Context(), c.forced)
			if c.promoted && (err != nil || !slices.Equal(f.changes, []string{"primary r0"})) {
				t.Errorf("%+v: it ran %q, and ended with %v", c, f.changes, err)
			} else if !c.promoted && (f.changes != nil || err == nil || !strings.Contains(err.Error(), f.disk)) {
				t.Errorf("%+v: it ran %q, and ended with %v", c, f.changes, err)
			}
		}
	}
}

func TestADiskThatIsOutdatedWhileAPromotionWaitsIsNotTriedAgain(t *testing.T) {
	f := &fakeDRBD{events: events8, show: show8, role: "Secondary", disk: upToDate}
	f.refuse = func() error {
		if len(f.changes) == 2 {
			f.disk = "Outdated"
		}
		return errors.New("multiple primaries not allowed")
	}
	if err := f.resource().promote(t.Context(), false); len(f.changes) != 2 || err == nil || !strings.Contains(err.Error(), "Outdated") {
		t.Errorf("it ran %q, and ended with %v", f.changes, err)
	}
}

func TestADemotionThatIsRefusedFails(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	held := errors.New("device is held open by someone")
	f := &fakeDRBD{events: events9, role: primary, disk: upToDate, refuse: func() error { giveUp(); return held }}
	if err := f.resource().demote(ctx); !errors.Is(err, held) {
		t.Errorf("it ended with %v", err)
	}
	f.role, f.changes = "Secondary", nil
	if err := f.resource().demote(t.Context()); err != nil || f.changes != nil {
		t.Errorf("on a secondary it ran %q, and ended with %v", f.changes, err)
	}
}

func TestAPromotionThatWasGivenUpOnIsUndone(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	f := &fakeDRBD{events: events8, show: show8, role: "Secondary", disk: upToDate, refuse: func() error { giveUp(); return ctx.Err() }}
	r := f.resource()
	if err := r.promote(ctx, false); err == nil {
		t.Fatal("it was promoted")
	}
	f.refuse = nil
	if err := r.demote(t.Context()); err != nil || !slices.Equal(f.changes, []string{"primary r0", "secondary r0"}) {
		t.Errorf("it ran %q, and ended with %v", f.changes, err)
	}
}

func TestAPrimaryThatServesSomethingElseIsLeftAlone(t *testing.T) {
	for _, f := range []fakeDRBD{{events: events8, otherData: true}, {events: strings.Replace(events8, "minor:3", "minor:4", 1)}} {
		f.show, f.role, f.disk = show8, primary, upToDate
		r := f.resource()
		if promotion, demotion := r.promote(t.Context(), true), r.demote(t.Context()); promotion == nil || demotion != nil || f.changes != nil {
			t.Errorf("it ran %q, and ended with %v and %v", f.changes, promotion, demotion)
		}
	}
}

func TestALookNamesThePeersThatHaveEveryWrite(t *testing.T) {
	for _, c := range []struct {
		fakeDRBD
		want Replica
	}{
		{fakeDRBD{events: events8, show: show8, role: "Secondary", disk: upToDate}, Replica{ID: "0", Follows: true, Current: []string{"0"}}},
		{fakeDRBD{events: events9, show: show9, role: primary, disk: upToDate}, Replica{ID: "7", Current: []string{"1"}}},
	} {
		got, err := c.resource().probe(t.Context(), false)
		if err != nil || got.ID != c.want.ID || got.Follows != c.want.Follows || !slices.Equal(got.Current, c.want.Current) {
			t.Errorf("got %+v and %v, want %+v", got, err, c.want)
		}
	}
	diskless := fakeDRBD{events: events9, show: show9, role: primary, disk: "Diskless"}
	if got, err := diskless.resource().probe(t.Context(), false); err == nil || len(got.Current) != 1 || !got.Detached {
		t.Errorf("a primary without its disk got %+v and %v", got, err)
	}
	frozen := fakeDRBD{events: strings.Replace(events8, "suspended:no", "suspended:user,fencing", 1), show: show8, role: primary, disk: upToDate}
	if got, err := frozen.resource().probe(t.Context(), false); err != nil || !got.Frozen {
		t.Errorf("a frozen primary got %+v and %v", got, err)
	}
	unfenced := fakeDRBD{events: events9, role: primary, disk: upToDate}
	if got, err := unfenced.resource().probe(t.Context(), false); err == nil || got.Current != nil {
		t.Errorf("a primary that would go on alone got %+v and %v", got, err)
	}
	if state, err := parseEvents("exists -\n", "r0"); err != nil || !strings.Contains(state.promotable("r0", true).Error(), "drbdadm up r0") {
		t.Errorf("a resource that is down is %+v, with %v", state, err)
	}
	if _, err := parseEvents("exists resource name:r0 role:Secondary\n", "r0"); err == nil {
		t.Error("a list that was cut short passed")
	}
}

func TestSettingsThatCouldLoseMessagesAreRefused(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{"\tC;", "\tA;", "protocol C"},
		{"\tno;", "\tyes;", "allow-two-primaries no"},
		{"resource-and-stonith", "resource-only", "fencing resource-and-stonith"},
		{"/usr/bin/agentctl drbd_fence_peer", "/usr/lib/drbd/crm-fence-peer.sh", "fence-peer"},
		{"drbd_fence_peer", "drbd_fence_peer; exit 4", "fence-peer"},
		{"fence-peer", "# fence-peer", "fence-peer"},
	} {
		for _, show := range []string{show8, show9} {
			err := checkSettings("r0", strings.Replace(show, c.old, c.replacement, 1), strings.Replace(dump, c.old, c.replacement, 1))
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("with %q it ended with %v", c.replacement, err)
			}
		}
	}
	if err := checkSettings("r0", show9, strings.Replace(dump, "agentctl", "agentctl --config /etc/w.toml", 1)); err != nil {
		t.Error(err)
	}
}
