package keyspace

import "iter"

// Table is not safe for concurrent use. The zero value is empty. A key keeps its
// place for as long as it exists, so a walk that is made in steps misses none.
type Table struct {
	records []Record // one with no name is vacant
	places  map[Name]int32
	vacant  []int32
	bytes   int64
	counts  [Databases]Count
}

// Count is a database's keys, and how many of them have a deadline.
type Count struct{ Keys, Expiring int }

// Len counts the keys of all databases.
func (t *Table) Len() int { return len(t.places) }

// Bytes adds up those of the records.
func (t *Table) Bytes() int64 { return t.bytes }

// Count includes the keys that have expired but are not deleted yet.
func (t *Table) Count(database uint8) Count { return t.counts[database] }

// Get finds a record, even one that has expired.
func (t *Table) Get(name Name) (_ Record, found bool) {
	if place, found := t.places[name]; found {
		return t.records[place], true
	}
	return Record{}, false
}

// Put returns the record's place, and the number of the one that it replaces or else zero.
func (t *Table) Put(r Record) (place int32, replaced uint64) {
	place, found := t.places[r.Name]
	if found {
		old := &t.records[place]
		r.Name, replaced = old.Name, old.Number // the map shares that name's memory
		t.account(old, -1)
	} else {
		place = t.claim(r.Name)
	}
	t.records[place] = r
	t.account(&r, +1)
	return place, replaced
}

func (t *Table) claim(name Name) (place int32) {
	if t.places == nil {
		t.places = map[Name]int32{}
	}
	if last := len(t.vacant) - 1; last >= 0 {
		place, t.vacant = t.vacant[last], t.vacant[:last]
	} else {
		place, t.records = int32(len(t.records)), append(t.records, Record{})
	}
	t.places[name] = place
	return place
}

// Delete returns the number of the record, or zero if there was none.
func (t *Table) Delete(name Name) (number uint64) {
	if place, found := t.places[name]; found {
		number = t.records[place].Number
		t.Vacate(place)
	}
	return number
}

// Vacate deletes the record that Put has given a place.
func (t *Table) Vacate(place int32) {
	r := &t.records[place]
	t.account(r, -1)
	delete(t.places, r.Name)
	*r, t.vacant = Record{}, append(t.vacant, place)
	if len(t.places) == 0 && len(t.records) > keptPlaces {
		*t = Table{}
	}
}

// keptPlaces is as many as an empty table keeps the memory for.
const keptPlaces = 4096

func (t *Table) account(r *Record, sign int) {
	t.bytes += int64(sign) * r.Bytes()
	count := &t.counts[r.Name.Database()]
	if count.Keys += sign; r.Deadline != 0 {
		count.Expiring += sign
	}
}

// From yields the records from a place on, with their places. The table may be changed meanwhile.
func (t *Table) From(first int) iter.Seq2[int, Record] {
	return func(yield func(int, Record) bool) {
		for place := first; place < len(t.records); place++ {
			if r := t.records[place]; r.Name != "" && !yield(place, r) {
				return
			}
		}
	}
}
