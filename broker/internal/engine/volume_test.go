package engine

import (
	"testing"

	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
	"github.com/warrenmq/warren/replicate"
)

// The test is the pump here, since a client cannot choose where a block ends.
func TestARequeueIsDeliveredWhenItsGroupEndsInALaterBlock(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	blocks, writer, err := replicate.OpenScratch(t.TempDir())
	check(err)
	defer blocks.Close()
	e := &Engine{scratch: &volume{Volume: Volume{Store: store.New(nil, 0)}}, limits: Limits{ConsumerTimeout: settings.Forever}, reminders: map[*reminder]struct{}{}}
	defer e.cancelReminder(&e.sampler)
	home := &volume{Volume: Volume{blocks, writer, store.New(nil, 0)}, upkeep: newUpkeep()}
	e.home = home
	commit := func() replicate.Mark {
		for all, reached := writer.Barrier(), writer.Reached(); ; check(err) {
			if reached.Covers(all) {
				return reached
			}
			reached, err = writer.Wait(t.Context(), reached)
		}
	}
	replay := func(through replicate.Mark) {
		for home.Store.Applied < through.Block {
			payload, err := blocks.Read(home.Store.Applied + 1)
			check(err)
			check(home.Store.Apply(payload))
		}
		e.advance(home, through)
	}

	q := e.privateQueue(&vhost{}, home, store.QueueDefinition{})
	q.settings.Quorum = true
	s := &Session{engine: e, vhost: &vhost{}}
	s.Outbox.session = s
	ch := &channel{session: s, engine: e, byTag: map[string]*consumer{}}
	ch.subscribe(q, &wire.BasicConsume{NoWait: true}, settings.Consumer{Timeout: settings.Forever})
	e.deposit(&publication{ttl: settings.Forever}, []*liveQueue{q})
	replay(commit())

	var partway replicate.Mark
	e.atomically(func() {
		ch.concludeAll(ch.unacked.deliveries, requeued)
		e.appendOutcomes(q)
		partway = commit()
	})
	replay(partway)
	replay(commit())
	if sent := s.Outbox.ready; len(sent) != 2 || sent[1].Returns != 1 {
		t.Errorf("got the deliveries %+v, want the message twice", sent)
	}
}
