package checkpoint

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestShelvesBehaveLikeMaps(t *testing.T) {
	for seed, command := range [][]string{nil, childCommand()} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, dir := rand.New(rand.NewPCG(uint64(seed), 0)), t.TempDir()
			db := open(t, dir, command)
			names := []string{"a", "ab"}
			models := map[string]map[string][]byte{"a": {}, "ab": {}}
			sizes := []int{0, 1, 30, 30, 30, 30, 500, 500, 8 << 10, 8 << 10, maxValueBytes}
			anyKey := func() string { return fmt.Sprint(random.IntN(40)) }
			for step := range 1000 {
				name := names[random.IntN(len(names))]
				shelf, model := db.Shelf(name), models[name]
				switch roll := random.IntN(200); {
				case roll < 40:
					changes := map[string][]byte{}
					for range random.IntN(6) {
						key := anyKey()
						if random.IntN(3) == 0 {
							changes[key] = nil
							delete(model, key)
						} else {
							changes[key] = bytes.Repeat([]byte{byte(step)}, sizes[random.IntN(len(sizes))])
							model[key] = changes[key]
						}
					}
					shelf.Put(changes)
				case roll < 80:
					shelf.Prefetch(anyKey())
				case roll < 170:
					key := anyKey()
					got := getPatiently(t, shelf, key)
					if want, present := model[key]; !bytes.Equal(got, want) || (got != nil) != present {
						t.Fatalf("step %d: key %s has %d bytes, not %d", step, key, len(got), len(want))
					}
				case roll < 180:
					prefix, want := anyKey()[:random.IntN(2)], maps.Clone(model)
					maps.DeleteFunc(want, func(key string, _ []byte) bool { return !strings.HasPrefix(key, prefix) })
					if !maps.EqualFunc(contents(t, shelf, prefix), want, bytes.Equal) {
						t.Fatalf("step %d: the scan for %q differs", step, prefix)
					}
				case roll < 182:
					db.Drop(name)
					clear(model)
					shelf.Put(filled("", 1, 1, 'x'))
					if got := contents(t, shelf, ""); len(got) > 0 {
						t.Fatalf("step %d: a dropped shelf has %d keys", step, len(got))
					}
				case roll < 196:
					flush(t, shelf)
				case roll < 198:
					shelf.Clear()
					clear(model)
				case roll < 199 && command != nil && db.supervisor.served.Load():
					db.kill()
				default:
					for _, name := range names {
						flush(t, db.Shelf(name))
					}
					db.Close()
					db = open(t, dir, command)
				}
			}
		})
	}
}
