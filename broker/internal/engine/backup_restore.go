package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/backup"
	"github.com/warrenmq/warren/replicate"
)

const restoring = "a backup is being restored"

// Vacate makes a blank engine fall silent, so that nothing but Restore adds to
// home. If it returns nil, the engine is of no other use, and must be ended.
func (e *Engine) Vacate(defaultUser string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch contents, alarm := e.contents(defaultUser), e.Alarm(); {
	case e.phase != serving || e.role != leader:
		return errNotServing
	case len(contents) > 0:
		return admin.ErrExists.Errorf("a backup can only be restored into a blank cluster, and this one has %s; delete that, or found a new cluster", strings.Join(contents, "; "))
	case e.home.Store.Salvaged():
		return admin.ErrRefused.Errorf("this cluster has lost its definitions to damage; restore into one with new data directories")
	case alarm != nil:
		return admin.ErrRefused.Errorf("this cluster takes no messages just now (%s); see agentctl status", alarm.Reason)
	}
	e.evict(restoring, func(*Session) bool { return true })
	e.phase = stopped
	return nil
}

// contents describes all that is there beyond what a cluster is founded with.
// What other nodes' clients have declared is among it, exclusive or not, since they declare through home's primary.
func (e *Engine) contents(defaultUser string) (found []string) {
	names := map[string][]string{}
	add := func(kind, name string, counts bool) {
		if counts {
			names[kind] = append(names[kind], fmt.Sprintf("%.60q", name))
		}
	}
	for _, v := range e.vhosts {
		add("vhosts", v.name, v.name != "/")
		for name := range v.queues {
			add("queues", name, true)
		}
		for name, x := range v.exchanges {
			_, system := systemExchanges[name]
			add("exchanges", name, !system)
			add("bindings from", name, system && len(x.bound) > 0)
		}
	}
	for name := range e.catalog.Users {
		add("users", name, name != defaultUser)
	}
	for policy := range e.catalog.Policies {
		add("policies", policy.Name, true)
	}
	for grantee := range e.catalog.TopicPermissions {
		add("topic permissions for", grantee.User, true)
	}

	for parameter := range e.catalog.Parameters {
		add("parameters", parameter.Name, true)
	}
	for holder := range e.catalog.Limits {
		add("limits for", holder.Vhost+holder.User, true)
	}
	const examples = 3
	for kind, all := range names {
		slices.Sort(all)
		text := kind + " " + strings.Join(all[:min(len(all), examples)], ", ")
		if len(all) > examples {
			text += fmt.Sprintf(" and %d more", len(all)-examples)
		}
		found = append(found, text)
	}
	if e.role == leader && e.hasValues() {
		found = append(found, "keys in the deduplication store")
	}
	slices.Sort(found)
	return found
}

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

// Evict disconnects all of this node's clients.
func (r nodeService) Evict(reason string, _ *bool) error {
	r.engine.mu.Lock()
	defer r.engine.mu.Unlock()
	r.engine.evict(reason, func(s *Session) bool { return s.guest == nil })
	return nil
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
