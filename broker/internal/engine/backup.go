package engine

import (
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/backup"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// heldBlocks are those that each running backup has yet to read.
type heldBlocks map[*backup.Source]replicate.Range

// Backup writes what is committed now on home and on every lasting queue's volume. It takes the lock only for its snapshot.
func (e *Engine) Backup(ctx context.Context, out io.Writer, header backup.Header, options admin.BackupOptions) (admin.Backup, error) {
	ctx, cancel := e.whileAlive(ctx)
	defer cancel()
	if err := e.confirmIfAble(ctx); err != nil {
		return admin.Backup{}, err
	}
	if err := e.awaitSpools(ctx); err != nil {
		return admin.Backup{}, err
	}
	header.TransientQueues, header.TransientMessages = e.countTransient(ctx)
	source, err := e.snapshotVolumes(ctx, header, options)
	if err != nil {
		return admin.Backup{}, err
	}
	return backup.Write(ctx, out, *source)
}

// confirmIfAble shows that no successor has confirmed more. But a volume that cannot commit needs its backup most.
func (e *Engine) confirmIfAble(ctx context.Context) error {
	e.mu.Lock()
	role, blocks := e.role, e.home.Blocks
	e.mu.Unlock()
	switch {
	case role == follower:
		return errNotServing
	case blocks.Status().Waiting != "":
		return nil
	}
	return e.Confirm(ctx)
}

// awaitSpools gives the nodes that are in reach some time to pass on what they have confirmed in a minority.
func (e *Engine) awaitSpools(ctx context.Context) error {
	for began := time.Now(); e.sharing() || e.spoolingNode() != ""; pause(ctx, backupRetry) {
		switch node := slices.Max(append(askNodes[string](ctx, e, "Spooling", struct{}{}), e.spoolingNode())); {
		case node == "" || ctx.Err() != nil:
			return context.Cause(ctx)
		case time.Since(began) > backupPatience:
			return admin.ErrRefused.Errorf("%s is still passing on messages that it confirmed in a minority; try again when agentctl status shows no spool", node)
		}
	}
	return nil
}

// Spooling gives this node's name if it has a spool.
func (r nodeService) Spooling(_ struct{}, node *string) error {
	*node = r.engine.spoolingNode()
	return nil
}

func (e *Engine) spoolingNode() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.spoolNeeded {
		return ""
	}
	return e.self.Node
}

func (e *Engine) countTransient(ctx context.Context) (queues int, messages uint64) {
	away := e.holdings(ctx, 0).Queues
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, v := range e.vhosts {
		for _, q := range v.queues {
			if q.Lasting() {
				continue
			}
			state := away[q.ID]
			if !q.away {
				state = QueueState{Ready: q.Ready(), Unacked: q.unacked}
			}
			queues, messages = queues+1, messages+uint64(state.Ready+state.Unacked)
		}
	}
	return queues, messages
}

// holdSnapshot takes a snapshot, and keeps its blocks until ctx ends. It may fall in the middle of a group, which has had no effect on the store yet.
func (e *Engine) holdSnapshot(ctx context.Context, header backup.Header) (*backup.Source, error) {
	if e.phase != serving {
		return nil, errNotServing
	}
	s := e.home.Store
	if err := s.Err(); err != nil {
		return nil, err
	}
	header.Taken, header.Block = time.Now().UTC().Truncate(time.Millisecond), s.Applied
	blocks := replicate.Range{From: max(s.Oldest(), s.Base.First), Through: s.Applied}
	source := &backup.Source{Header: header, Snapshot: s.Snapshot(), Volume: e.home.Blocks, Held: blocks}
	if !s.Founded { // a queue's volume that has lost its start to damage
		source.Snapshot = append(store.AppendFormat(nil), source.Snapshot...)
	}
	if e.held == nil {
		e.held = heldBlocks{}
	}
	e.held[source] = blocks
	context.AfterFunc(ctx, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.held, source)
	})
	return source, nil
}

// heldBefore lists the blocks of a volume that backups need, though they are to be trimmed.
func (e *Engine) heldBefore(v *volume, before uint64) []replicate.Range {
	if v != e.home {
		return nil
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(e.held)), func(r replicate.Range) bool { return r.From >= before || r.From > r.Through })
}
