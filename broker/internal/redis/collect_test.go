package redis

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warrenmq/warren/broker/internal/keyspace"
)

// unreplicated is records that are on no volume.
type unreplicated struct{ table keyspace.Table }

func (u *unreplicated) Table() *keyspace.Table    { return &u.table }
func (u *unreplicated) Put(r keyspace.Record)     { u.table.Put(r) }
func (u *unreplicated) Delete(name keyspace.Name) { u.table.Delete(name) }

func TestWhichBeetleKeysAreCollected(t *testing.T) {
	const written, day = 1000, 24 * 60 * 60 // in seconds
	for name, c := range map[string]struct {
		keys string // one that ends in ! has a deadline, far off
		now  int64
		left string
	}{
		"not expired":             {"status=incomplete expires=2000", 2000, "expires status"},
		"just expired":            {"status=incomplete expires=2000", 2060, "expires status"},
		"expired":                 {"status=incomplete timeout=0 delay=1 attempts=1 exceptions=1 mutex=1 ack_count=1 expires=2000", 2061, ""},
		"expired in its handler":  {"status=incomplete timeout=3000 expires=2000", 3060, "expires status timeout"},
		"and then timed out":      {"status=incomplete timeout=3000 expires=2000", 3061, ""},
		"a status that is kept":   {"status=completed! expires=2000", 3000, "status"},
		"an unreadable time":      {"status=completed expires=soon", 3000, "expires status"},
		"a copy is still to come": {"status=completed ack_count=1 expires=999999", 5 * day, "ack_count expires status"},
		"acknowledged unfinished": {"status=incomplete ack_count=2 expires=999999", 3000, "ack_count expires status"},
		"just finished":           {"status=completed ack_count=2 expires=999999", written + 60, "ack_count expires status"},
		"finished":                {"status=completed ack_count=2 expires=999999", written + 61, ""},
		"young orphans":           {"status=completed ack_count=1", written + day, "ack_count status"},
		"old orphans":             {"status=completed ack_count=1 other=1", written + day + 1, "other"},
	} {
		t.Run(name, func(t *testing.T) {
			const prefix = "msgid:a:queue:id:"
			tx := transaction{records: &unreplicated{}, now: c.now * second}
			for key := range strings.FieldsSeq(c.keys) {
				suffix, value, _ := strings.Cut(key, "=")
				r := keyspace.Record{Name: keyspace.NameOf(4, []byte(prefix+suffix)), Value: strings.TrimSuffix(value, "!"), Written: written * second}
				if r.Value != value {
					r.Deadline = 1 << 50
				}
				tx.Put(r)
				r.Name = keyspace.NameOf(4, []byte("other:"+suffix))
				tx.Put(r)
			}
			for i := range collectBatch {
				tx.Put(keyspace.Record{Name: keyspace.NameOf(0, []byte(strconv.Itoa(i))), Deadline: 1})
			}
			for cursor := tx.collect(0); cursor != 0; {
				cursor = tx.collect(cursor)
			}
			var left []string
			for _, r := range tx.Table().From(0) {
				if suffix, ours := strings.CutPrefix(r.Name.Key(), prefix); ours {
					left = append(left, suffix)
				}
			}
			slices.Sort(left)
			if got := strings.Join(left, " "); got != c.left {
				t.Errorf("%q are left, want %q", got, c.left)
			}
			if others, want := tx.Table().Len()-len(left), len(strings.Fields(c.keys)); others != want {
				t.Errorf("%d other keys are left, want %d", others, want)
			}
		})
	}
}
