package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
)

// maxCatalogEntryBytes keeps a user, a policy or a grantee's topic permissions well within a block.
const maxCatalogEntryBytes = 256 << 10

var errNotServing = errors.New("this node is no longer active: ask the one that is")

// operator is the engine as an operator sees it.
type operator struct{ *Engine }

// Admin returns the operator's operations.
func (e *Engine) Admin() admin.Broker { return operator{e} }

// do runs an operation under the lock, and returns once its outcome, a refusal too, is sure to stand.
func (o operator) do(ctx context.Context, operation func() error) error {
	return o.confirm(ctx, o.locked(operation))
}

func (o operator) locked(operation func() error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.phase != serving || o.role != leader {
		return errNotServing
	}
	o.flush()
	defer o.flush()
	return operation()
}

// beginAmending takes the amending lock, unless the caller gives up first.
func (o operator) beginAmending(ctx context.Context) error {
	select {
	case o.amending <- struct{}{}:
		return nil
	case <-ctx.Done():
		return admin.ErrRefused.Errorf("an import or a change of policy is still under way; try again")
	}
}

func (o operator) endAmending() { <-o.amending }

// confirm returns the outcome once it is sure to stand.
func (o operator) confirm(ctx context.Context, outcome error) error {
	if errors.Is(outcome, errNotServing) {
		return outcome
	}
	return cmp.Or(o.Confirm(ctx), outcome)
}

// Confirm waits until all so far is committed, and this node has shown that it was still the primary.
func (e *Engine) Confirm(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.commitOn(ctx, e.home); err != nil {
		return fmt.Errorf("wait for the commit: %w", err)
	}
	return nil
}

// ConfirmVhost fails as a list of that virtual host would, or of all for "".
func (e *Engine) ConfirmVhost(ctx context.Context, vhost string) error {
	_, err := list(ctx, operator{e}, vhost, func(func(string) bool) []int { return nil }, cmp.Compare)
	return err
}

// amend changes the catalog, ahead of the commit.
func (o operator) amend(entries []byte) error {
	if err := checkCatalogEntry(entries); err != nil {
		return err
	}
	o.catalog.ApplyAhead(entries)
	o.append(o.home, entries, nil)
	o.relink()
	return nil
}

func checkCatalogEntry(entries []byte) error {
	if len(entries) > maxCatalogEntryBytes {
		return admin.ErrInvalid.Errorf("that takes %d bytes to store, and the limit is %d", len(entries), maxCatalogEntryBytes)
	}
	return nil
}

// awaitRelease lets go of the lock until the sessions have given up their
// deliveries and their exclusive queues.
func (e *Engine) awaitRelease(ctx context.Context, sessions []*Session) error {
	return e.await(ctx, func() bool {
		sessions = slices.DeleteFunc(sessions, func(s *Session) bool { _, open := e.sessions[s]; return !open })
		return len(sessions) == 0
	})
}

func (o operator) findVhost(name string) (*vhost, error) {
	if v := o.vhosts[name]; v != nil {
		return v, nil
	}
	return nil, admin.ErrNotFound.Errorf("no vhost '%s'", name)
}

// list gathers rows from one virtual host, or from all for "". It sorts with no lock held.
func list[Row any](ctx context.Context, o operator, vhost string, gather func(in func(vhost string) bool) []Row, order func(a, b Row) int) ([]Row, error) {
	rows := []Row{}
	err := o.do(ctx, func() error {
		if _, err := o.findVhost(vhost); vhost != "" && err != nil {
			return err
		}
		rows = append(rows, gather(func(name string) bool { return vhost == "" || name == vhost })...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(rows, order)
	return rows, nil
}
