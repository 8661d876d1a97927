package store

import (
	"slices"
	"testing"
)

func TestAGroupTakesEffectWholeOrNotAtAll(t *testing.T) {
	stage := func(entry []byte) []byte { Stage(entry); return entry }
	enqueue := func(seq Seq, body string) []byte {
		return append(AppendEnqueue(nil, []Target{{Queue: 1, Seq: seq}}, &Message{RoutingKey: []byte("key"), BodyBytes: uint64(len(body)), Body: []byte(body)}), body...)
	}
	group := [][]byte{AppendBegin(nil), stage(enqueue(1, "a")), stage(AppendRemove(nil, 1, []Span{{0, 1}})), stage(enqueue(2, "b")), AppendCommit(nil)}
	for survivors := range len(group) + 1 {
		// What the successor writes first must not bring the rest of a torn group to life.
		for _, next := range [][]byte{enqueue(3, "next"), slices.Concat(AppendBegin(nil), stage(enqueue(3, "next")), AppendCommit(nil))} {
			v, s := &volume{blocks: [][]byte{nil}}, New(nil, 0)
			v.add(AppendQueue(nil, QueueDefinition{ID: 1}), enqueue(0, "old"))
			for _, entry := range append(group[:survivors:survivors], next) {
				v.add(entry)
				v.commit(t, s)
			}
			got := bodies(t, v, s.Queues[1].Index.Lane(0))
			want := "old--next"
			if survivors == len(group) {
				want = "-ab-next"
			}
			if summary := got[0] + "-" + got[1] + got[2] + "-" + got[3]; summary != want {
				t.Errorf("with %d entries of the group: got %s, want %s", survivors, summary, want)
			}
		}
	}
}
