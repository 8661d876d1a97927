package broker_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

func (c *cluster) awaitWaiting(queue string, nodes ...string) {
	c.t.Helper()
	eventually(c.t, fmt.Sprint(nodes, " wait for a copy"), func() bool { return slices.Equal(c.queue(queue).WaitingMirrors, nodes) })
}

func (c *cluster) awaitMasters(counts map[string]int) {
	c.t.Helper()
	eventually(c.t, fmt.Sprint("the masters are ", counts), func() bool {
		state := must(c.mirroring().Mode(c.t.Context()))
		return maps.Equal(state.Masters, counts) && state.Moving == 0
	})
}

func TestEachModePlacesItsCopies(t *testing.T) {
	t.Parallel()
	c := startActiveActive(t, 4, traits{})
	c.mirrorOne("all", admin.Table{"ha-mode": "all"})
	c.mirrorOne("nodes", onNodes("rabbit@n3", "n4", "unknown"))
	c.mirrorOne("too-many", exactly(9))
	client := c.member("n2").client()
	client.declare("all", "nodes", "too-many")
	must(client.QueueDeclare("quorum", true, false, false, false, amqp.Table{"x-queue-type": "quorum"}))
	client.fill("quorum", 10)

	c.awaitPlace("all", "n2", "n1", "n3", "n4")
	c.awaitPlace("nodes", "", "n3", "n4")
	c.awaitPlace("too-many", "n2", "n1", "n3", "n4")
	c.awaitPlace("quorum", "n2", "n1", "n3")
	c.fail(c.member("n3"))
	c.awaitPlace("quorum", "n2", "n1", "n4") // with no sync_queue
}

func TestExactlyReplacesALostMirror(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	n1, n2, n3 := c.members[0], c.members[1], c.members[2]
	c.mirror(exactly(2))
	n2.declareFilled("ha", 100)
	c.awaitPlace("ha", "n2", "n1")
	c.fail(n1)
	c.awaitPlace("ha", "n2", "n3")
	n1.revive()
	eventually(t, "the lost mirror's copy is deleted", func() bool { return !n1.broker.HasLeftovers() })
	c.fail(n2)
	c.awaitPlace("ha", "n3", "n1")
	n3.client().wantNumbers("ha", 100)
}

func TestASwitchOfModeSpreadsTheMirrors(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, traits{})
	c.mirror(exactly(2))
	queues := []string{"ha1", "ha2", "ha3", "ha4"}
	for _, queue := range queues {
		c.member("n1").declareFilled(queue, 10)
	}
	c.setMode(admin.ActiveActive)
	eventually(t, "each other node has half of the mirrors", func() bool {
		counts := map[string]int{}
		for _, queue := range queues {
			for _, node := range c.queue(queue).Mirrors {
				counts[node]++
			}
		}
		return maps.Equal(counts, map[string]int{"n2": 2, "n3": 2})
	})
}

func TestANewMirrorWaitsUnlessSyncIsAutomatic(t *testing.T) {
	t.Parallel()
	c := startActiveActive(t, 3, traits{})
	queues := []string{"ha-asked", "ha-consumed", "ha-automatic"}
	c.mirror(onNodes("n2"))
	for _, queue := range queues {
		c.member("n2").declareFilled(queue, 100)
	}
	c.mirror(onNodes("n2", "n3"))
	for _, queue := range queues {
		c.awaitWaiting(queue, "n3")
	}
	c.fail(c.member("n1"))
	for _, queue := range queues {
		equal(t, "mirrors that wait after a takeover", len(c.awaitPlace(queue, "n2").WaitingMirrors), 1)
	}

	check(c.mirroring().SyncQueue(t.Context(), "/", "ha-asked"))
	c.awaitPlace("ha-asked", "n2", "n3")
	c.member("n3").client().wantNumbers("ha-consumed", 100)
	c.awaitPlace("ha-consumed", "n2", "n3")
	c.awaitWaiting("ha-automatic", "n3")
	c.mirror(withKey(onNodes("n2", "n3"), "ha-sync-mode", "automatic"))
	c.awaitPlace("ha-automatic", "n2", "n3")
}

func TestASyncShowsProgressAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	const messageBytes = 4 << 20
	c := startActiveActive(t, 3, traits{tune: func(cfg *broker.Config) { cfg.Mirrors.ResyncBytesPerSecond = 1 << 10 }})
	c.mirror(onNodes("n1"))
	client := c.member("n1").client()
	client.declare("ha")
	client.send("", "ha", amqp.Publishing{Body: make([]byte, messageBytes)})
	copying := func() bool { return c.queue("ha").Syncs["n2"].TotalBytes >= messageBytes/2 }

	c.mirror(withKey(onNodes("n1", "n2"), "ha-sync-mode", "automatic"))
	eventually(t, "n2 copies", copying)
	client.send("", "ha", numbered(0))
	check(c.mirroring().CancelSyncQueue(t.Context(), "/", "ha"))
	c.awaitWaiting("ha", "n2")
	eventually(t, "n2 has stopped", func() bool { return !copying() && !c.member("n2").broker.HasLeftovers() })
	check(c.mirroring().SyncQueue(t.Context(), "/", "ha"))
	eventually(t, "n2 has begun again", c.member("n2").broker.HasLeftovers)

	c.mirror(onNodes("n2"))
	equal(t, "a migration's copy may not be cancelled", errors.Is(c.mirroring().CancelSyncQueue(t.Context(), "/", "ha"), admin.ErrRefused), true)
}

func TestTheOldestMirrorIsPromoted(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	master := c.member("n2")
	c.mirror(onNodes("n2", "n3"))
	master.declareFilled("ha", 100)
	c.awaitPlace("ha", "n2", "n3")
	c.mirror(everywhere)
	c.awaitPlace("ha", "n2", "n3", "n1")
	c.fail(master)
	c.awaitPlace("ha", "n3", "n1")
	master.revive()
	equal(t, "mirrors", fmt.Sprint(c.awaitPlace("ha", "n3", "n1", "n2").SynchronisedMirrors), "[n1 n2]")
	master.client().wantNumbers("ha", 100)
}

func TestOnlyAlwaysPromotesAStaleMirror(t *testing.T) {
	t.Parallel()
	for _, event := range []string{"failure", "shutdown"} {
		t.Run(event, func(t *testing.T) {
			c := startActiveActive(t, 4, traits{})
			master, mirror := c.member("n2"), c.member("n3")
			pair := onNodes("n2", "n3")
			policies := map[string]admin.Table{
				"default": pair, "operator": pair,
				"failure": withKey(pair, "ha-promote-on-failure", "always"), "shutdown": withKey(pair, "ha-promote-on-shutdown", "always"),
			}
			for queue, definition := range policies {
				c.mirrorOne(queue, definition)
				master.declareFilled(queue, 10)
			}
			c.fail(mirror)
			client := c.member("n1").client()
			for queue := range policies {
				client.send("", queue, numbered(10))
			}
			if event == "shutdown" {
				check(master.service.HandOver(t.Context()))
			}
			c.fail(master)
			mirror.revive()
			c.awaitPlace(event, "n3")
			c.awaitMasters(map[string]int{"n3": 1})

			equal(t, "a move with no force is refused", errors.Is(c.mirroring().MoveQueue(t.Context(), "/", "operator", "n3", false), admin.ErrRefused), true)
			check(c.mirroring().MoveQueue(t.Context(), "/", "operator", "n3", true))
			if event == "shutdown" {
				c.mirrorOne("operator", onNodes("n3"))
				c.awaitPlace("operator", "n3")
			} else { // its volume is then gone before the old master returns
				c.mirrorOne("operator", admin.Table{"max-length": 100})
				c.awaitHome("operator")
			}
			master.revive()
			// One is a tail of a copy that it keeps, and the other a copy that it is no longer to have.
			eventually(t, "both forced queues' last messages are set aside", func() bool { return len(master.broker.SetAside()) == 2 })
			for queue := range policies {
				if queue == event || queue == "operator" {
					client.wantNumbers(queue, 10)
				} else {
					client.wantNumbers(queue, 11)
				}
			}
		})
	}
}

func TestAQueueWithTooFewCopiesResumesWithItsPolicy(t *testing.T) {
	c := startActiveActive(t, 4, traits{})
	c.mirror(onNodes("n2", "n3", "n4"))
	c.member("n2").declareFilled("ha", 10)
	c.fail(c.member("n3"))
	c.awaitPlace("ha", "n2", "n4")
	c.fail(c.member("n2"))
	eventually(t, "n4 is appointed", func() bool { return c.queue("ha").Node == "n4" })
	equal(t, "state", c.queue("ha").State, "starting")
	c.mirror(onNodes("n4"))
	c.awaitPlace("ha", "n4")
	c.member("n1").client().wantNumbers("ha", 10)
}

func TestLocatorsPlaceTheFirstMaster(t *testing.T) {
	t.Parallel()
	for _, locator := range []string{"client-local", "min-masters", "random"} {
		t.Run(locator, func(t *testing.T) {
			c := startActiveActive(t, 3, traits{tune: func(cfg *broker.Config) { cfg.MasterLocator = locator }})
			client := c.member("n2").client()
			// Of the three nodes, n3 alone has no master.
			locates := func(source, locator string, definition admin.Table, arguments amqp.Table) {
				c.mirror(definition)
				want := map[string][]string{"client-local": {"n2"}, "min-masters": {"n3"}, "balanced": {"n3"}, "random": {"n1", "n2", "n3"}}[locator]
				seen := map[string]bool{}
				for try := 0; try < 2 || len(seen) < len(want) && try < 100; try++ {
					must(client.QueueDeclare("ha", true, false, false, false, arguments))
					seen[c.queue("ha").Node] = true
					must(client.QueueDelete("ha", false, false, false))
				}
				equal(t, "masters by the "+source, fmt.Sprint(slices.Sorted(maps.Keys(seen))), fmt.Sprint(want))
			}
			for _, node := range []string{"n1", "n2"} {
				c.mirrorOne(node, onNodes(node))
				client.declare(node)
			}
			other := map[string]string{"client-local": "min-masters", "min-masters": "random", "random": "client-local"}[locator]
			policy := withKey(exactly(1), "queue-master-locator", other)
			locates("setting", locator, exactly(1), nil)
			locates("policy", other, policy, nil)
			locates("argument", locator, policy, amqp.Table{"x-queue-master-locator": locator})
			if locator == "client-local" {
				locates("newer argument", "balanced", exactly(1), amqp.Table{"x-queue-type": "quorum", "x-queue-leader-locator": "balanced"})
			}
		})
	}
}

func TestAMigrationKeepsItsConsumersAndItsCopies(t *testing.T) {
	t.Parallel()
	c := startActiveActive(t, 4, traits{cramped: true})
	c.mirror(onNodes("n1", "n2"))
	c.member("n1").client().declare("ha")
	s := startStream(t, c.member("n2"), c.member("n1"), "ha")
	s.flows()
	c.mirror(onNodes("n3", "n4"))
	eventually(t, "the master has moved", func() bool {
		q := c.queue("ha")
		on := append(slices.Clone(q.SynchronisedMirrors), q.Node)
		if arrived := slices.Contains(on, "n3") && slices.Contains(on, "n4"); !arrived && (q.Node != "n1" || !slices.Contains(on, "n2")) {
			t.Fatalf("the queue is on %v, with %s as its master", on, q.Node)
		}
		return q.Node != "n1"
	})
	c.awaitPlace("ha", "", "n3", "n4")
	s.flows()
	s.stop()
	for _, m := range c.members[:2] {
		eventually(t, "the old copies are deleted", func() bool { return !m.broker.HasLeftovers() })
	}
}

func TestMastersMoveWhenAsked(t *testing.T) {
	t.Parallel()
	c := startActiveActive(t, 3, traits{})
	n1, n2, n3 := c.members[0], c.members[1], c.members[2]
	c.mirror(exactly(2))
	queues := []string{"ha1", "ha2", "ha3", "ha4", "ha5", "ha6"}
	for _, queue := range queues {
		n1.declareFilled(queue, 10)
	}

	c.awaitPlace("ha1", "n1", "n2")
	check(c.mirroring().MoveQueue(t.Context(), "/", "ha1", "n3", false))
	c.awaitPlace("ha1", "n3", "n1")
	equal(t, "an unknown node is refused", errors.Is(c.mirroring().MoveQueue(t.Context(), "/", "ha1", "n9", false), admin.ErrNotFound), true)
	equal(t, "needless force is refused", errors.Is(c.mirroring().MoveQueue(t.Context(), "/", "ha1", "n2", true), admin.ErrRefused), true)

	equal(t, "moves of a dry run", len(must(c.mirroring().Rebalance(t.Context(), "", true))), 3)
	c.awaitMasters(map[string]int{"n1": 5, "n3": 1})
	equal(t, "moves", len(must(c.mirroring().Rebalance(t.Context(), "", false))), 3)
	c.awaitMasters(map[string]int{"n1": 2, "n2": 2, "n3": 2})

	c.change(func() { n2.standby = true })
	eventually(t, "the node on standby is no master", func() bool {
		state := must(c.mirroring().Mode(t.Context()))
		return state.Masters["n2"] == 0 && state.Moving == 0
	})
	check(n3.service.HandOver(t.Context()))
	equal(t, "masters after the handover", must(c.mirroring().Mode(t.Context())).Masters["n1"], len(queues))
	client := n1.client()
	for _, queue := range queues {
		client.wantNumbers(queue, 10)
	}
}

func TestADryRunListsTheQueuesThatWouldHaveFewerCopies(t *testing.T) {
	c := startCluster(t, 3, traits{})
	c.mirrorOne("all", everywhere)
	c.mirrorOne("two", exactly(2))
	c.mirrorOne("one", onNodes("n3", "unknown"))
	c.member("n1").client().declare("all", "two", "one", "plain")
	fewer := must(c.mirroring().SetMode(t.Context(), admin.ActiveActive, true))
	equal(t, "fewer copies", fmt.Sprint(fewer), "[{/ one one 3 1} {/ two two 3 2}]")
	equal(t, "mode", must(c.mirroring().Mode(t.Context())).Mode, admin.ActivePassive)
}

func TestForcingHomeForcesEveryVolume(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	n1, n2, n3 := c.members[0], c.members[1], c.members[2]
	c.mirror(everywhere)
	n1.declareFilled("ha", 10)
	c.fail(n3)
	n1.client().send("", "ha", numbered(10))
	n1.declareFilled("ha-forgotten", 10)
	n2.crash()
	n1.crash()

	n3.boot()
	c.change(func() { c.record = c.record.Forced(n3.self) })
	n3.takeOver()
	c.awaitPlace("ha", "n3")
	client := n3.client()
	equal(t, "the queue that n3 never heard of exists", client.exists("ha-forgotten"), false)

	n1.boot()
	awaitDone(t, "n1 has set its home's tail aside", n1.volume.Done())
	n1.crash()
	n1.revive()
	c.awaitPlace("ha", "n3", "n1")
	eventually(t, "a tail and a whole volume are set aside", func() bool { return len(n1.broker.SetAside()) == 2 })
	client.wantNumbers("ha", 10)
}
