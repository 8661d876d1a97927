package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// comparePatience is how long a node may take to give the stamps of its copies.
const comparePatience = 10 * time.Second

// Damage says what bad blocks have done to the queues so far. Each node knows of the volumes that it leads, and of none without a Service.
func (b *Broker) Damage() admin.Damage {
	if s := b.currentService(); s != nil {
		return s.engine.Damage()
	}
	return admin.Damage{Losses: []admin.Loss{}}
}

// Inspect returns once Damage names every message in the blocks that the volumes
// which this node leads have found to be lost. A Service does that unasked too, within seconds.
func (b *Broker) Inspect(ctx context.Context) error {
	if s := b.currentService(); s != nil {
		return s.engine.Inspect(ctx)
	}
	return nil
}

type checkedMirror struct {
	mirrorCopy
	admin.MirrorTrouble
}

// VerifyMirrors reads this node's copy of each mirrored queue from the disk, mends what it
// can, and compares the copy with the master's. It calls progress with counts of bytes.
func (b *Broker) VerifyMirrors(ctx context.Context, progress func(done, total int64)) (admin.MirrorsCheck, error) {
	found, checked := admin.MirrorsCheck{Troubled: []admin.MirrorTrouble{}}, map[uint64]*checkedMirror{}
	mirrors, total := b.mirrorCopies(), int64(0)
	for _, m := range mirrors {
		total += m.Volume.Bytes(m.Volume.Base().First)
	}
	for _, m := range mirrors {
		verdict, err := m.Volume.Verify(ctx, func(done, _ int64) { progress(min(found.Bytes+done, total), total) })
		if ctx.Err() != nil {
			return found, context.Cause(ctx)
		}
		c := &checkedMirror{m, admin.MirrorTrouble{
			Vhost: m.Vhost, Queue: m.Queue,
			RepairedBlocks: countBlocks(verdict.Repaired), DamagedBlocks: countBlocks(verdict.Damaged), LostBlocks: countBlocks(verdict.Lost),
		}}
		if err != nil {
			c.Problem = fmt.Sprint("it cannot be read: ", err)
		}
		checked[m.ID], found.Bytes = c, found.Bytes+verdict.Bytes
	}
	for _, node := range b.counterparts() {
		b.compareWith(ctx, node, checked)
	}
	for _, c := range checked {
		if c.Volume.Err() != nil && !b.copies.Keeps(store.VolumeID(c.ID)) { // its queue has moved on
			continue
		}
		if found.Copies++; !c.Sound() {
			found.Unsound++
		}
		if !c.Sound() || c.RepairedBlocks > 0 {
			found.Troubled = append(found.Troubled, c.MirrorTrouble)
		}
	}
	for _, duty := range b.copies.OutOfService() {
		if checked[uint64(duty.Volume)] == nil {
			found.Copies, found.Unsound = found.Copies+1, found.Unsound+1
			found.Troubled = append(found.Troubled, admin.MirrorTrouble{Vhost: duty.Definition.Vhost, Queue: duty.Definition.Name, Problem: "it is not open: see this node's log"})
		}
	}
	slices.SortFunc(found.Troubled, func(a, b admin.MirrorTrouble) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Queue, b.Queue))
	})
	return found, context.Cause(ctx)
}

func countBlocks(ranges []replicate.Range) (count uint64) {
	for _, r := range ranges {
		count += r.Through - r.From + 1
	}
	return count
}

// counterparts are the other nodes that are, or last were, masters of this node's copies.
func (b *Broker) counterparts() (nodes []string) {
	for _, m := range b.mirrorCopies() {
		if node := m.Record.Primary.Node; node != b.cfg.Node && !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// compareWith makes one call for all of a master's volumes. A block's checksum is chained
// to all before it, so two copies that are whole and agree on one block agree up to there.
func (b *Broker) compareWith(ctx context.Context, master string, checked map[uint64]*checkedMirror) {
	blocks, own := map[uint64]uint64{}, map[uint64]replicate.Stamp{}
	for _, m := range b.mirrorCopies() {
		c := checked[m.ID]
		if c == nil || c.Problem != "" || m.Record.Primary.Node != master {
			continue
		}
		block := m.Volume.Status().Committed
		if block < m.Volume.Base().First { // it has yet to get any
			continue
		}
		if stamp, err := m.Volume.Stamp(block); err == nil {
			blocks[m.ID], own[m.ID] = block, stamp
		} else if c.Sound() {
			c.Problem = fmt.Sprint("it cannot be compared: ", err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, comparePatience)
	defer cancel()
	greeting := peer.Greeting{Purpose: peer.Compare, To: peer.Site{Host: store.Host{Node: master}}}
	theirs, err := peer.Ask[map[uint64]stampOrReason](ctx, b.dial, greeting, "Stamps", blocks)
	for id, block := range blocks {
		switch c, answer := checked[id], theirs[id]; {
		case err != nil:
			c.Problem = fmt.Sprintf("it cannot be compared, since %s does not answer", master)
		case answer.Reason != "":
			c.Problem = fmt.Sprintf("it cannot be compared with that of %s: %s", master, answer.Reason)
		case answer.Stamp != own[id]:
			c.Problem = fmt.Sprintf("its block %d differs from that of %s, so a disk has gone back in time or a takeover was forced", block, master)
		}
	}
}

type stampOrReason struct {
	Stamp  replicate.Stamp
	Reason string
}

// stamper answers compareWith.
type stamper struct{ broker *Broker }

// Stamps takes a block for each volume.
func (s stamper) Stamps(blocks map[uint64]uint64, stamps *map[uint64]stampOrReason) error {
	for id := range blocks {
		(*stamps)[id] = stampOrReason{Reason: "it has no copy open"}
	}
	for _, m := range s.broker.mirrorCopies() {
		block, asked := blocks[m.ID]
		if !asked {
			continue
		}
		stamp, err := m.Volume.Stamp(block)
		if (*stamps)[m.ID] = (stampOrReason{Stamp: stamp}); err != nil {
			(*stamps)[m.ID] = stampOrReason{Reason: err.Error()}
		}
	}
	return nil
}

// mirrorCopy is this node's copy of a mirrored queue.
type mirrorCopy struct {
	Vhost, Queue string
	// ID is the same on every node, and no other volume has it.
	ID     uint64
	Volume *replicate.Volume
	// Record is the last that this node has learnt of.
	Record replicate.Record
}

// mirrorCopies returns the copies that are open, in no order. Any may be closed at any time.
func (b *Broker) mirrorCopies() (mirrors []mirrorCopy) {
	for _, c := range b.copies.All() {
		mirrors = append(mirrors, mirrorCopy{Vhost: c.Definition.Vhost, Queue: c.Definition.Name, ID: uint64(c.Volume), Volume: c.Blocks, Record: c.Record})
	}
	return mirrors
}
