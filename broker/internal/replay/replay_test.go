package replay_test

import (
	"log/slog"
	"slices"
	"testing"

	"github.com/warrenmq/warren/broker/internal/replay"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// These are corners that the simulation in package sweep seldom gets into.

// volume has nil for a block that is lost.
type volume struct {
	blocks [][]byte
	base   replicate.Base
}

func (v *volume) Base() replicate.Base                    { return v.base }
func (v *volume) Stamp(uint64) (replicate.Stamp, error)   { return replicate.Stamp{}, nil }
func (v *volume) Trim(replicate.Base, ...replicate.Range) {}

func (v *volume) Read(block uint64) ([]byte, error) {
	if v.blocks[block-1] == nil {
		return nil, replicate.ErrLost
	}
	return v.blocks[block-1], nil
}

func (v *volume) replay(t *testing.T) *store.Store {
	t.Helper()
	r := replay.Replay{Volume: v, Log: slog.New(slog.DiscardHandler)}
	if err := r.Through(t.Context(), uint64(len(v.blocks))); err != nil {
		t.Fatal(err)
	}
	return r.Store()
}

func (v *volume) trim(t *testing.T, first uint64) {
	t.Helper()
	snapshot, anchor := v.replay(t).Snapshot(), uint64(len(v.blocks)+1)
	trim := store.Trim{First: first, AsOf: anchor - 1, Snapshot: store.Chunks{Blocks: []uint64{anchor}}, SnapshotBytes: uint64(len(snapshot))}
	v.blocks = append(v.blocks, store.AppendTrim(append(store.AppendChunk(nil, 0, 0, len(snapshot)), snapshot...), trim))
	v.base = replicate.Base{First: first, Anchor: anchor}
}

var first = []store.Target{{Queue: 1}}

func withQueue(blocks ...[]byte) *volume {
	return &volume{slices.Insert(blocks, 0, store.AppendQueue(nil, store.QueueDefinition{ID: 1})), replicate.Base{First: 1}}
}

func enqueue() []byte { return store.AppendEnqueue(nil, first, &store.Message{}) }

func tornGroup() []byte {
	entry := enqueue()
	store.Stage(entry)
	return append(store.AppendBegin(nil), entry...)
}

func TestANewEpochEndsATornGroup(t *testing.T) {
	if withQueue(tornGroup(), []byte{}).replay(t).InGroup() {
		t.Error("the group is still open, which holds up sweeps and checkpoints")
	}
}

func TestATornMessageDoesNotStandInForALostOne(t *testing.T) {
	v := withQueue(tornGroup(), []byte{}, enqueue())
	v.trim(t, 2)
	v.blocks[3] = nil
	if ref, found := v.replay(t).Find(1, 0); !found || ref.Block != 0 {
		t.Errorf("got %+v, found %t, want a message that lies nowhere", ref, found)
	}
}

func TestASalvagedStoreIsNotRefilledByALateMove(t *testing.T) {
	move := store.AppendMove(nil, first, &store.Message{})
	v := withQueue(enqueue(), move)
	v.trim(t, 3)
	v.blocks[3] = nil
	if _, found := v.replay(t).Find(1, 0); !found {
		t.Fatal("the message was not salvaged")
	}
	v.blocks = append(v.blocks, store.AppendRemove(nil, 1, []store.Span{{To: 1}}), move)
	if ref, found := v.replay(t).Find(1, 0); found {
		t.Errorf("the message is back, at %+v", ref)
	}
}
