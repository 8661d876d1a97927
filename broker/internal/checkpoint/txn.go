package checkpoint

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/dgraph-io/badger/v4"
)

// The package comment draws the keys.
const (
	shelfTag = "s"
	dataTag  = "k"
	wasteKey = "w"
	idBytes  = 8

	maxPageBytes = 256 << 10
)

// valueOf returns nil for an absent key only.
func valueOf(txn *badger.Txn, key []byte) ([]byte, error) {
	item, err := txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	value, err := item.ValueCopy(nil)
	return Entry{Value: value}.value(), err
}

func shelfID(txn *badger.Txn, shelf string) ([]byte, error) {
	return valueOf(txn, []byte(shelfTag+shelf))
}

func dataKey(id []byte, key string) []byte {
	return slices.Concat([]byte(dataTag), id, []byte(key))
}

func get(txn *badger.Txn, id []byte, query Query, page *Page) error {
	value, err := valueOf(txn, dataKey(id, query.Key))
	if value != nil {
		page.Entries = []Entry{{Value: value}}
	}
	return err
}

func scan(txn *badger.Txn, id []byte, query Query, page *Page) error {
	it := txn.NewIterator(badger.IteratorOptions{Prefix: dataKey(id, query.Prefix)})
	defer it.Close()
	size := 0
	for it.Seek(dataKey(id, query.Key)); it.Valid(); it.Next() {
		key := string(it.Item().Key()[len(dataTag)+len(id):])
		if size >= maxPageBytes {
			page.Next = key
			break
		}
		value, err := it.Item().ValueCopy(nil)
		if err != nil {
			return err
		}
		page.Entries = append(page.Entries, Entry{Key: key, Value: value})
		size += len(key) + len(value) + entryOverheadBytes
	}
	return nil
}

// apply returns the id that a Clear has taken from the shelf, if any.
func apply(txn *badger.Txn, part Part) (retired []byte, err error) {
	id, err := shelfID(txn, part.Shelf)
	if err != nil {
		return nil, err
	}
	if part.Clear {
		id, retired = nil, id
	}
	switch name := []byte(shelfTag + part.Shelf); {
	case id == nil && len(part.Entries) > 0:
		// A counter could go back with damaged files, and bring old keys to life.
		id = make([]byte, idBytes)
		rand.Read(id)
		err = txn.Set(name, id)
	case retired != nil:
		err = txn.Delete(name)
	}
	if err != nil {
		return nil, err
	}
	return retired, put(txn, id, part.Entries)
}

func put(txn *badger.Txn, id []byte, entries []Entry) (err error) {
	var wasted int64
	for _, entry := range entries {
		key := dataKey(id, entry.Key)
		if old, err := txn.Get(key); err == nil {
			wasted += storedBytes(old)
		}
		if entry.Absent {
			err = txn.Delete(key)
		} else {
			err = txn.Set(key, entry.Value)
		}
		if err != nil {
			return err
		}
	}
	return addWaste(txn, wasted)
}

// purge deletes a transaction's worth of the keys of retired ids, each from the
// given key on. It returns where to go on.
func purge(txn *badger.Txn, retired [][]byte) (left [][]byte, err error) {
	it := txn.NewIterator(badger.IteratorOptions{Prefix: []byte(dataTag)})
	defer it.Close()
	var wasted int64
	size := 0
	for i, from := range retired {
		for it.Seek(from); it.ValidForPrefix(from[:len(dataTag)+idBytes]); it.Next() {
			key := it.Item().KeyCopy(nil)
			if size += len(key) + entryOverheadBytes; size > maxPartBytes {
				return append([][]byte{key}, retired[i+1:]...), addWaste(txn, wasted)
			}
			if err := txn.Delete(key); err != nil {
				return retired, err
			}
			wasted += storedBytes(it.Item())
		}
	}
	return nil, addWaste(txn, wasted)
}

// sweep deletes a transaction's worth of the keys that no shelf has. It
// returns the key at which to go on, or nil at the end.
func sweep(txn *badger.Txn, from []byte) (next []byte, err error) {
	live, err := liveIDs(txn)
	if err != nil {
		return from, err
	}
	it := txn.NewIterator(badger.IteratorOptions{Prefix: []byte(dataTag)})
	defer it.Close()
	var wasted int64
	size := 0
	for it.Seek(from); it.Valid(); {
		key := it.Item().KeyCopy(nil)
		if id := key[len(dataTag):min(len(key), len(dataTag)+idBytes)]; live[string(id)] {
			it.Seek(append(dataKey(id, ""), bytes.Repeat([]byte{0xff}, maxKeyBytes+1)...))
			continue
		}
		if size += len(key) + entryOverheadBytes; size > maxPartBytes {
			next = key
			break
		}
		if err := txn.Delete(key); err != nil {
			return from, err
		}
		wasted += storedBytes(it.Item())
		it.Next()
	}
	return next, addWaste(txn, wasted)
}

func liveIDs(txn *badger.Txn) (map[string]bool, error) {
	it := txn.NewIterator(badger.IteratorOptions{Prefix: []byte(shelfTag)})
	defer it.Close()
	live := map[string]bool{}
	for it.Rewind(); it.Valid(); it.Next() {
		id, err := it.Item().ValueCopy(nil)
		if err != nil {
			return nil, err
		}
		live[string(id)] = true
	}
	return live, nil
}

// storedBytes is about what an item and its tombstone take in their tables.
func storedBytes(item *badger.Item) int64 { return item.EstimatedSize() + item.KeySize() + 40 }

func waste(txn *badger.Txn) (int64, error) {
	value, err := valueOf(txn, []byte(wasteKey))
	total, _ := binary.Varint(value)
	return total, err
}

func addWaste(txn *badger.Txn, more int64) error {
	total, err := waste(txn)
	if err != nil || more == 0 {
		return err
	}
	return txn.Set([]byte(wasteKey), binary.AppendVarint(nil, total+more))
}
