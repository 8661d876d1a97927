package death

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker/internal/wire"
)

func headersOf(t *testing.T, p *wire.Properties) wire.Table {
	t.Helper()
	table, err := wire.DecodeTable(p.Headers)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestRecord(t *testing.T) {
	foreign := []byte("\x01zs\x00\x07\x01aL\x00\x00\x00\x00\x00\x00\x00\x09") // types that encoding would change, out of order
	p := &wire.Properties{Headers: wire.NewField("CC", []any{"cc"}).Append(foreign), Expiration: []byte("60")}
	Record(p, Death{"work", Rejected, time.Unix(1, 0), "x", "key"})
	Record(p, Death{"wait", Expired, time.Unix(2, 0), "", "wait"})
	Record(p, Death{"work", Rejected, time.Unix(3, 0), "again", "work"})

	want := wire.Table{
		"z": int64(7), "a": int64(9), "CC": []any{"cc"},
		"x-death": []any{
			wire.Table{"queue": "work", "reason": "rejected", "count": int64(2), "time": wire.Timestamp(1), "exchange": "x", "routing-keys": []any{"key", "cc"}, "original-expiration": "60"},
			wire.Table{"queue": "wait", "reason": "expired", "count": int64(1), "time": wire.Timestamp(2), "exchange": "", "routing-keys": []any{"wait", "cc"}},
		},
		"x-first-death-queue": "work", "x-first-death-reason": "rejected", "x-first-death-exchange": "x",
		"x-last-death-queue": "work", "x-last-death-reason": "rejected", "x-last-death-exchange": "again",
	}
	if got := headersOf(t, p); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
	if !bytes.HasPrefix(p.Headers, foreign) || p.Expiration != nil {
		t.Errorf("headers %q, expiration %q", p.Headers, p.Expiration)
	}
}

func TestAClientsOwnHistoryIsTolerated(t *testing.T) {
	for _, c := range []struct {
		history any
		entries int
		count   int64
	}{
		{"not an array", 1, 1},
		{[]any{"not a table", wire.Table{"queue": int64(1)}}, 3, 1},
		{[]any{wire.Table{"queue": "q", "reason": "expired"}}, 1, 2},
		{[]any{wire.Table{"queue": "q", "reason": "expired", "count": int64(41)}}, 1, 42},
	} {
		p := &wire.Properties{Headers: wire.NewField("x-death", c.history).Append(nil)}
		Record(p, Death{Queue: "q", Reason: Expired})
		if got := headersOf(t, p)["x-death"].([]any); len(got) != c.entries || got[0].(wire.Table)["count"] != c.count {
			t.Errorf("%v became %v", c.history, got)
		}
	}
}

func TestCycles(t *testing.T) {
	var p wire.Properties
	for _, d := range []Death{{Queue: "a", Reason: Expired}, {Queue: "b", Reason: Rejected}, {Queue: "c", Reason: MaxLength}, {Queue: "d", Reason: Expired}} {
		Record(&p, d)
	}
	for queue, want := range map[string]bool{"a": false, "b": false, "c": true, "d": true, "e": false} {
		if Trail(p.Headers)[queue] != want {
			t.Errorf("to %s: want %v", queue, want)
		}
	}
}
