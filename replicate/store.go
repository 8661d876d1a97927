package replicate

import (
	"errors"
	"slices"
	"time"

	"github.com/warrenmq/warren/replicate/internal/protocol"
)

const (
	// A log is settled once it has had no write for a whole settleInterval.
	settleInterval = 500 * time.Millisecond
	// maxSettleTicks of those is how long other volumes may put that off.
	maxSettleTicks = 10
)

// offerDiskWork is called with mu held.
func (v *Volume) offerDiskWork() {
	v.diskWork.raise()
	v.startStoring()
}

// storeWrites is the group commit. Each pass seals what was appended during the
// commit before, which also ships it, and stores it with one sync.
func (v *Volume) storeWrites() {
	var batch []protocol.Write
	ticker := time.NewTicker(settleInterval)
	defer ticker.Stop()
	var settling semaphore // nil until a settle is due
	for idleTicks := 1; ; {
		select {
		case <-v.diskWork:
			idleTicks, settling = 0, nil
		case <-ticker.C:
			if idleTicks++; idleTicks > maxSettleTicks || idleTicks > 1 && !v.shared.busy() {
				settling = v.shared.settles
			}
			continue
		case settling <- struct{}{}:
			settled := v.settle()
			settling.release()
			if settling = nil; v.mayRest && v.rest(settled) {
				return
			}
			continue
		case <-v.life.Done():
			v.finishSettingAside()
			v.settle()
			return
		}
		var err error
		if batch, err = v.storeBatch(batch); err != nil {
			return
		}
	}
}

// storeBatch stores the writes that are waiting. It swaps their slice for spare,
// and returns it for reuse.
func (v *Volume) storeBatch(spare []protocol.Write) (batch []protocol.Write, err error) {
	v.shared.beginStore()
	v.mu.Lock()
	if w := v.writer; w != nil && w.readyToSeal() {
		w.seal()
	}
	batch, v.writes = v.writes, spare[:0]
	v.mu.Unlock()
	if len(batch) == 0 {
		v.shared.stores.release()
		return batch, nil
	}

	err = v.store(batch)
	v.shared.stores.release()
	v.step(func(m *protocol.Machine) {
		if err != nil {
			m.Fail(err)
		} else {
			m.Stored(len(batch))
			v.tidyIfDue()
		}
	})
	clear(batch)
	return batch, err
}

// store logs an error that comes too late to be the reason why the volume ended.
func (v *Volume) store(batch []protocol.Write) error {
	err := v.local.Store(batch)
	if err != nil && v.displaced() {
		v.log.Error("the displaced blocks could not be set aside, and stay in the volume", "error", err)
	}
	return err
}

// settle leaves a mark of the commit point on the disk, so that a bad block in
// the last batch is known for damage. Once blocks are displaced, or while a
// restart waits, that point may belong to another log than the stored one.
func (v *Volume) settle() (committed uint64) {
	v.mu.Lock()
	committed, ended := v.progress.Committed, v.Err()
	restarting := slices.ContainsFunc(v.writes, func(w protocol.Write) bool { return w.Restart != nil })
	v.mu.Unlock()
	if restarting || ended != nil && !errors.Is(ended, errClosed) {
		return 0
	}
	if err := v.local.Journal.Settle(committed); err != nil {
		v.log.Warn("cannot record the volume's commit point", "error", err)
		v.step(func(m *protocol.Machine) { m.Fail(err) })
	}
	return committed
}

// finishSettingAside stores the last writes of a volume that has ended so that
// nobody reads their blocks as the ones that they replace.
func (v *Volume) finishSettingAside() {
	if v.displaced() {
		_ = v.store(v.writes)
	}
}

func (v *Volume) displaced() bool { return v.life.Err() != nil && errors.Is(v.Err(), ErrSetAside) }
