package replicate

import "time"

// tidyRetry is how soon a chore that has failed is tried again.
const tidyRetry = time.Second

// tidyIfDue is called with mu held.
func (v *Volume) tidyIfDue() {
	if !v.tidying && v.life.Err() == nil && v.local.Journal.Untidy() {
		v.tidying = true
		v.workers.Go(v.tidy)
	}
}

// tidy does the journal's slow chores, out of the way of commits.
func (v *Volume) tidy() {
	for failing := false; v.life.Err() == nil; {
		err := v.local.Journal.Tidy()
		if err == nil {
			break
		}
		if !failing {
			v.log.Warn("cannot free or set up the volume's spare space", "error", err)
		}
		failing = true
		select {
		case <-time.After(tidyRetry):
		case <-v.life.Done():
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.tidying = false
	v.tidyIfDue()
}
