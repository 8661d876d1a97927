package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

var errIdle = errors.New("nothing has been sent for a while")

// laneWriter turns entries into frames.
type laneWriter struct {
	*lane
	conn    net.Conn
	out     wire.Encoder
	label   peer.Label
	encoded []byte
	publish wire.BasicPublish
	batch   []labelled
}

// labelled is a publish, and where its label ends among those of its batch.
type labelled struct {
	*remotePublish
	labelEnd int
}

func (w *laneWriter) run(ctx context.Context) error {
	idle := time.NewTimer(laneIdleness)
	defer idle.Stop()
	for {
		unanswered, err := w.take(ctx)
		if err == nil && len(w.batch) > 0 {
			err = w.write()
		} else if err == nil {
			idle.Reset(laneIdleness)
			select {
			case <-w.wake:
			case <-idle.C:
				if !unanswered {
					err = errIdle
				}
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		if err != nil {
			return err
		}
	}
}

// take labels the next entries, and reports whether any is unanswered.
func (w *laneWriter) take(ctx context.Context) (bool, error) {
	e := w.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	w.batch, w.encoded = emptied(w.batch), w.encoded[:0]
	for bytes := 0; w.sent < len(w.entries) && bytes < laneBatchBytes; w.sent++ {
		s := w.entries[w.sent]
		w.encoded, bytes = w.labelOf(s).Append(w.encoded), bytes+len(s.Properties)+int(s.BodyBytes)+len(s.to)
		w.batch = append(w.batch, labelled{s.remotePublish, len(w.encoded)})
	}
	for _, p := range w.batch {
		if err := e.await(ctx, func() bool { return p.from == nil || p.from.reached.Covers(p.readable) }); err != nil {
			return true, err
		}
	}
	return len(w.entries) > 0, nil
}

func (w *laneWriter) labelOf(s laneEntry) *peer.Label {
	label := &w.label
	label.Stream, label.Insistent, label.SecondHand, label.BCC, label.Targets = s.stream, s.insistent, s.secondHand, s.BCC, label.Targets[:0]
	label.Injected, label.Vhost = s.injection != nil, append(label.Vhost[:0], s.vhost...)
	for _, to := range s.to {
		t := peer.Target{Queue: to.queue.ID, Number: to.number, Floor: s.floor}
		if s.session != nil {
			t.Floor = to.queue.remote.floor
		}
		if t.Queue == 0 || w.site.Spool {
			t.Name = []byte(to.queue.Name)
		}
		label.Targets = append(label.Targets, t)
	}
	return label
}

func (w *laneWriter) write() error {
	labelStart := 0
	for _, p := range w.batch {
		w.publish = wire.BasicPublish{Exchange: p.Exchange, RoutingKey: p.RoutingKey}
		w.out.Body(peer.Channel, w.encoded[labelStart:p.labelEnd], peer.MaxFrameBytes)
		w.out.Method(peer.Channel, &w.publish)
		w.out.Header(peer.Channel, wire.ContentHeader{BodySize: p.BodyBytes, Properties: p.Properties})
		if err := w.writeBody(p.remotePublish); err != nil {
			return err
		}
		labelStart = p.labelEnd
	}
	return w.out.Flush(w.conn)
}

func (w *laneWriter) writeBody(p *remotePublish) error {
	if p.from == nil {
		for piece := range slices.Chunk(p.Body, chunkBytes) {
			if err := w.writePiece(piece); err != nil {
				return err
			}
		}
		return nil
	}
	for piece, err := range new(store.Reader).Pieces(p.from.Blocks, p.Chunks, p.BodyBytes) {
		if err != nil && w.life.Err() == nil { // or the publish may have arrived another way, and let go of its blocks
			w.engine.Fail(fmt.Errorf("read a message that is for another node: %w", err))
		}
		if err == nil {
			err = w.writePiece(piece)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *laneWriter) writePiece(piece []byte) error {
	if w.out.Body(peer.Channel, piece, peer.MaxFrameBytes); w.out.Len() < 2*laneBatchBytes {
		return nil
	}
	return w.out.Flush(w.conn)
}
