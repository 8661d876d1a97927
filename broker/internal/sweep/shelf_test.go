package sweep_test

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// shelf keeps a checkpoint, and every Put that led to it. A nil Put is a Clear.
type shelf struct {
	keys map[string][]byte
	puts []map[string][]byte
	// corrupt excuses a checkpoint that turns out to be of no use.
	corrupt bool
}

func newShelf() *shelf { return &shelf{keys: map[string][]byte{}} }

func (s *shelf) Get(key string) ([]byte, error) { return s.keys[key], nil }
func (s *shelf) Prefetch(string)                {}
func (s *shelf) Clear()                         { s.Put(nil) }

func (s *shelf) Scan(prefix string, each func(key string, value []byte)) error {
	for _, key := range s.sorted(prefix) {
		each(key, s.keys[key])
	}
	return nil
}

func (s *shelf) sorted(prefix string) (keys []string) {
	for key := range s.keys {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (s *shelf) Put(changes map[string][]byte) {
	if s.puts = append(s.puts, changes); changes == nil {
		clear(s.keys)
		s.corrupt = false
	}
	for key, value := range changes {
		if s.keys[key] = value; value == nil {
			delete(s.keys, key)
		}
	}
}

// crash returns what has become of the checkpoint.
func (s *shelf) crash(random *rand.Rand) string {
	switch random.IntN(12) {
	case 0, 1:
		s.Clear()
		return "wiped"
	case 2:
		s.rewind(random.IntN(len(s.puts) + 1))
		return "stale"
	case 3:
		s.harm(random)
		return "corrupt"
	case 4:
		foreign := store.New(s, 0)
		for range 1 + random.IntN(30) {
			_ = foreign.Apply(store.AppendFormat(nil))
		}
		foreign.Save(replicate.Stamp{Epoch: 1 << 40})
		return "of another log"
	}
	s.rewind(max(0, len(s.puts)-random.IntN(3)))
	return "recent"
}

func (s *shelf) rewind(kept int) {
	puts := s.puts[:kept]
	*s = *newShelf()
	for _, changes := range puts {
		s.Put(changes)
	}
}

// harm deletes one key, flips a bit of it, or gives it a value that it once had.
func (s *shelf) harm(random *rand.Rand) {
	if len(s.keys) == 0 {
		return
	}
	key := pick(random, slices.Sorted(maps.Keys(s.keys)))
	value := bytes.Clone(pick(random, s.puts)[key])
	if len(s.keys[key]) > 0 && random.IntN(2) == 0 {
		value = bytes.Clone(s.keys[key])
		value[random.IntN(len(value))] ^= 1 << random.IntN(8)
	}
	if s.keys[key], s.corrupt = value, true; value == nil {
		delete(s.keys, key)
	}
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
