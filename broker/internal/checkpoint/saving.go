package checkpoint

import (
	"cmp"
	"time"
)

// queue has a shelf saved soon.
func (db *DB) queue(shelves ...*Shelf) {
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, s := range shelves {
		if !s.queued {
			s.queued, db.unsaved = true, append(db.unsaved, s)
		}
	}
	signalOn(db.changed)
}

func (db *DB) takeQueued() []*Shelf {
	db.mu.Lock()
	defer db.mu.Unlock()
	shelves := db.unsaved
	db.unsaved = nil
	for _, s := range shelves {
		s.queued = false
	}
	return shelves
}

func (db *DB) keepSaving() {
	var retry <-chan time.Time
	changed, wait := db.changed, firstRetryWait
	for {
		select {
		case <-changed:
		case <-retry:
		case <-db.life.Done():
			return
		}
		trouble := db.save(db.takeQueued())
		if db.life.Err() != nil {
			return
		}
		db.report(trouble)
		if trouble == nil {
			changed, retry, wait = db.changed, nil, firstRetryWait
		} else {
			changed, retry, wait = nil, time.After(wait), min(2*wait, maxRetryWait)
		}
	}
}

// bundle is the whole saves of several shelves, which share a transaction and its sync.
type bundle struct {
	shelves []*Shelf
	parts   []Part
	bytes   int64
}

func (db *DB) save(shelves []*Shelf) (trouble error) {
	conclude := func(err error, shelves ...*Shelf) {
		if trouble = cmp.Or(trouble, err); err != nil {
			db.queue(shelves...)
			return
		}
		for _, s := range shelves {
			s.endSave()
			db.forgetIfUnused(s)
		}
	}
	var small bundle
	sendSmall := func() {
		if len(small.parts) > 0 {
			conclude(db.send("SaveWhole", small.parts), small.shelves...)
		}
		small = bundle{}
	}
	for _, s := range shelves {
		if !s.beginSave() {
			continue
		}
		parts, err := s.saving.split(s.name)
		if err != nil || len(parts) > 1 {
			sendSmall()
			for i := 0; i < len(parts) && err == nil; i++ {
				err = db.send("Save", parts[i])
			}
			conclude(err, s)
			continue
		}
		// A save may also write the shelf's id and the count of waste.
		bytes := parts[0].TotalBytes + int64(len(s.name)) + 2*entryOverheadBytes
		if small.bytes+bytes > maxPartBytes {
			sendSmall()
		}
		small = bundle{append(small.shelves, s), append(small.parts, parts[0]), small.bytes + bytes}
	}
	sendSmall()
	return trouble
}

func (db *DB) report(trouble error) {
	db.mu.Lock()
	before := db.trouble
	db.trouble = trouble
	db.mu.Unlock()
	if trouble != nil && before == nil {
		db.log.Warn("the checkpoint cannot be saved for now", "reason", trouble)
	} else if trouble == nil && before != nil {
		db.log.Info("the checkpoint is being saved again")
	}
}

func (db *DB) send(method string, args any) error {
	db.setSentAt(time.Now())
	defer db.setSentAt(time.Time{})
	return db.supervisor.save(db.life, method, args)
}

func (db *DB) setSentAt(at time.Time) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.sentAt = at
}
