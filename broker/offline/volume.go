package offline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/replay"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// archiveVolume is an archive as a replay needs it.
type archiveVolume struct{ *replicate.Archive }

func (archiveVolume) Stamp(uint64) (replicate.Stamp, error) {
	return replicate.Stamp{}, errors.ErrUnsupported
}
func (archiveVolume) Trim(replicate.Base, ...replicate.Range) {}

// Read has the blocks that an incomplete copy lacks passed over like damaged ones.
func (s archiveVolume) Read(block uint64) ([]byte, error) {
	if block > s.End() {
		return nil, fmt.Errorf("block %d %w", block, replicate.ErrLost)
	}
	return s.Archive.Read(block)
}

// exportVolume exports what is still queued in the copy in dir, which no process may be writing.
func (e Export) exportVolume(ctx context.Context, dir string) (admin.Exported, error) {
	x := e.start(ctx)
	_, err := x.writeVolume(dir, nil)
	return x.end(err)
}

// writeVolume leaves out what home, which may be nil, has too.
func (x *exporter) writeVolume(dir string, home *store.Store) (*store.Store, error) {
	archive, err := replicate.OpenArchive(dir)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	volume, committed := archiveVolume{archive}, min(archive.Committed(), archive.End())
	r := replay.Replay{Volume: volume, Log: slog.New(slog.DiscardHandler)}
	if err := r.Through(x.ctx, committed); err != nil {
		return nil, err
	}
	ends := laneEnds(r.Store())
	if err := r.Through(x.ctx, max(archive.End(), archive.Base().Anchor)); err != nil {
		return nil, err
	}

	s := r.Store()
	s.Mend()
	x.warnOfBlocks(s.Skipped)
	err = x.writeQueues(s, volume, home, func(queue store.QueueID, item store.Item) bool {
		// An old message that has only been copied to the end is committed all the same.
		return item.Ref.Block > committed && item.Seq >= ends[laneID{queue, item.Seq.Priority()}]
	})
	return s, err
}

type laneID struct {
	queue    store.QueueID
	priority uint8
}

func laneEnds(s *store.Store) map[laneID]store.Seq {
	if s == nil {
		return nil
	}
	ends := map[laneID]store.Seq{}
	for id, q := range s.Queues {
		for priority := range q.Index.Lanes() {
			ends[laneID{id, uint8(priority)}] = q.Index.Lane(uint8(priority)).End()
		}
	}
	return ends
}
