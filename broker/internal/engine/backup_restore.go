package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/backup"
	"github.com/warrenmq/warren/replicate"
)

const restoring = "a backup is being restored"

// Restore follows Vacate. The file takes effect with its last entry, when the next engine starts.
func (e *Engine) Restore(ctx context.Context, file *backup.Reader) (admin.Backup, error) {
	ctx, cancel := e.whileAlive(ctx)
	defer cancel()
	if e.sharing() { // a node that misses this closes its clients when it replays the last entry
		askNodes[bool](ctx, e, "Evict", restoring)
	}
	trim, loaded, err := e.loadBackup(ctx, file)
	if err == nil {
		_, err = e.appendRestored(ctx, trim, nil)
	}
	if err != nil {
		if ended := e.home.Writer.Err(); ended != nil {
			err = fmt.Errorf("the node is no longer active (%w)", ended)
		}
		return admin.Backup{}, fmt.Errorf("the restore was abandoned, and the cluster is still blank: %w", err)
	}
	// It is too late for the caller to call it off.
	if _, err := e.commitAll(e.life); err != nil {
		return admin.Backup{}, fmt.Errorf("the last step was not confirmed (%w), so the cluster is either blank or wholly restored; see agentctl list_queues", err)
	}
	return loaded, nil
}

func (e *Engine) loadBackup(ctx context.Context, file *backup.Reader) (trim []byte, loaded admin.Backup, err error) {
	// What the blank store has written about its own queues must stay out of the blocks that are kept.
	last, err := e.commitAll(ctx)
	if err != nil {
		return nil, loaded, err
	}
	return file.Load(backup.Destination{
		First: last + 1, LastQueueID: e.home.lastQueueID, ActiveActive: e.ModeState().Mode == admin.ActiveActive,
		Append: func(entry, tail []byte) (uint64, error) { return e.appendRestored(ctx, entry, tail) },
	})
}

// commitAll returns the last block.
func (e *Engine) commitAll(ctx context.Context) (uint64, error) {
	w := e.home.Writer
	for all, reached := w.Barrier(), (replicate.Mark{}); ; {
		var err error
		if reached, err = w.Wait(ctx, reached); err != nil || reached.Covers(all) {
			return all.Block, err
		}
	}
}

// appendRestored holds the lock so that nothing is appended once Stop has returned, when the writer may be another engine's.
func (e *Engine) appendRestored(ctx context.Context, entry, tail []byte) (uint64, error) {
	if alarm := e.Alarm(); alarm != nil {
		return 0, errors.New("it takes no more messages (" + alarm.Reason + ")")
	}
	if err := e.home.Writer.Throttle(ctx); err != nil {
		return 0, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.life.Err() != nil:
		return 0, e.errEnded()
	case ctx.Err() != nil:
		return 0, context.Cause(ctx)
	}
	return e.home.Writer.AppendLazily(entry, tail).Block, nil
}
