package engine

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/backup"
	"github.com/warrenmq/warren/replicate"
)

// heldBlocks are those that each running backup has yet to read.
type heldBlocks map[*backup.Source]replicate.Range

// Backup writes home's store as it is committed now, and takes the lock only for its snapshot.
func (e *Engine) Backup(ctx context.Context, out io.Writer, header backup.Header) (admin.Backup, error) {
	ctx, cancel := e.during(ctx)
	defer cancel()
	// This shows that no successor has confirmed more. But a cluster that cannot commit needs its backup most.
	if e.home.Blocks.Status().Waiting == "" {
		if err := e.Confirm(ctx); err != nil {
			return admin.Backup{}, err
		}
	}
	source, err := e.hold(header)
	if err != nil {
		return admin.Backup{}, err
	}
	release := func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.held, source)
	}
	defer release()
	defer context.AfterFunc(ctx, release)() // a write may block for longer
	return backup.Write(ctx, out, *source)
}

// during returns a context that also ends with the engine.
func (e *Engine) during(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(e.life, func() { cancel(e.ended()) })
	return ctx, func() { stop(); cancel(nil) }
}

func (e *Engine) ended() error {
	return fmt.Errorf("the node is no longer active (%w)", context.Cause(e.life))
}

// hold may fall in the middle of a group, which has had no effect on the store yet.
func (e *Engine) hold(header backup.Header) (*backup.Source, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.phase != serving {
		return nil, errNotServing
	}
	s := e.home.Store
	if err := s.Err(); err != nil {
		return nil, err
	}
	header.Taken, header.Block = time.Now().UTC().Truncate(time.Millisecond), s.Applied
	for _, v := range e.vhosts {
		for _, q := range v.queues {
			if q.volume == e.scratch {
				header.TransientQueues++
				header.TransientMessages += uint64(q.Ready() + q.unacked)
			}
		}
	}
	blocks := replicate.Range{From: max(s.Oldest(), s.Base.First), Through: s.Applied}
	source := &backup.Source{Header: header, Snapshot: s.Snapshot(), Volume: e.home.Blocks, Held: blocks}
	if e.held == nil {
		e.held = heldBlocks{}
	}
	e.held[source] = blocks
	return source, nil
}

// heldBefore lists the blocks of a volume that backups need, though they are to be trimmed.
func (e *Engine) heldBefore(v *volume, before uint64) []replicate.Range {
	if v != e.home {
		return nil
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(e.held)), func(r replicate.Range) bool { return r.From >= before || r.From > r.Through })
}
