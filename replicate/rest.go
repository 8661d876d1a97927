package replicate

// A volume with MayRest has goroutines only while it has work for them. Its clock
// stops as soon as the machine rests (tick.go). Its storing goroutine stays until
// the log is settled, and gives up the buffers as it goes.

// startStoring makes sure that the storing goroutine runs. The caller holds mu.
func (v *Volume) startStoring() {
	if !v.storing && v.life.Err() == nil {
		v.storing = true
		v.workers.Go(v.storeWrites)
	}
}

// noteRead follows a read of the disk, whose buffers are to be given up in time.
func (v *Volume) noteRead() {
	if v.mayRest {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.reading = true
		v.startStoring()
	}
}

// rest reports whether the storing goroutine, which calls it, is to end. The log
// has been settled at the given commit point.
func (v *Volume) rest(settled uint64) bool {
	quiet := func() bool {
		return !v.reading && len(v.diskWork) == 0 && v.progress.Committed == settled && v.life.Err() == nil && v.machine.Resting()
	}
	v.mu.Lock()
	wasQuiet := quiet()
	v.reading = false
	v.mu.Unlock()
	if !wasQuiet {
		return false
	}
	v.local.Rest() // it may wait for the disk, so not under the lock

	v.mu.Lock()
	defer v.mu.Unlock()
	if !quiet() {
		return false
	}
	v.storing, v.writes = false, nil
	v.cache.Load().Clear()
	v.machine.ReleaseBuffers()
	if w := v.writer; w != nil && len(w.open) == 0 {
		w.open = nil
	}
	for _, l := range v.links {
		l.pending.raise() // for its goroutine to see that it may end
	}
	v.tidyIfDue()
	return true
}
