package ledger

import (
	"reflect"
	"slices"
	"testing"
	"time"
)

const testRun = 7

func bodyOf(s stamp) []byte {
	body := make([]byte, 64)
	s.write(body)
	return body
}

func mustPublish(t *testing.T, b *book, number uint64) []byte {
	t.Helper()
	s, err := b.publish(number)
	if err != nil {
		t.Fatal(err)
	}
	return bodyOf(s)
}

func TestVerdicts(t *testing.T) {
	// Each story starts with messages 1 to 3 published, and ends with all confirmed.
	receive := func(b *book, bodies ...[]byte) {
		for _, body := range bodies {
			b.receive(body, false)
		}
	}
	for name, test := range map[string]struct {
		story func(b *book, m [][]byte)
		want  Report
		fails bool
	}{
		"clean": {func(b *book, m [][]byte) { receive(b, m...) }, Report{Received: 3}, false},
		"lost in the middle": {
			func(b *book, m [][]byte) { receive(b, m[0], m[2]) },
			Report{Received: 2, Lost: 1, FirstLost: []uint64{2}}, true,
		},
		"lost at the end": {
			func(b *book, m [][]byte) { receive(b, m[0]) },
			Report{Received: 1, Lost: 2, FirstLost: []uint64{2, 3}}, true,
		},
		"out of order": {
			func(b *book, m [][]byte) { receive(b, m[0], m[2], m[1]) },
			Report{Received: 3, OutOfOrder: 1}, true,
		},
		"late after a nack": {
			func(b *book, m [][]byte) { b.nack(2); receive(b, m[0], m[2], mustPublish(t, b, 2)) },
			Report{Received: 3, Nacks: 1}, false,
		},
		"flagged repeat": {
			func(b *book, m [][]byte) { receive(b, m...); b.receive(m[0], true) },
			Report{Received: 3, Duplicates: 1}, false,
		},
		"unflagged repeat": {
			func(b *book, m [][]byte) { receive(b, append(m, m[0])...) },
			Report{Received: 3, Duplicates: 1, UnflaggedRepeats: 1}, true,
		},
		"resend": {
			func(b *book, m [][]byte) { receive(b, append(m, mustPublish(t, b, 2))...) },
			Report{Received: 3, Duplicates: 1}, false,
		},
		"unflagged repeat of a resend": {
			func(b *book, m [][]byte) { again := mustPublish(t, b, 2); receive(b, append(m, again, again)...) },
			Report{Received: 3, Duplicates: 2, UnflaggedRepeats: 1}, true,
		},
		"invented": {
			func(b *book, m [][]byte) {
				receive(b, append(m, nil, bodyOf(stamp{testRun + 1, 1, 1}), bodyOf(stamp{testRun, 0, 1}),
					bodyOf(stamp{testRun, 1 << 60, 1}), bodyOf(stamp{testRun, 1, 1 << 60}))...)
			},
			Report{Received: 3, Corrupted: 5}, true,
		},
		"cut short or spliced": {
			func(b *book, m [][]byte) {
				receive(b, append(m, m[0][:63], slices.Concat(m[0][:32], m[1][32:48], m[0][48:]))...)
			},
			Report{Received: 3, Corrupted: 2}, true,
		},
	} {
		b := newBook(testRun)
		test.story(b, [][]byte{mustPublish(t, b, newMessage), mustPublish(t, b, newMessage), mustPublish(t, b, newMessage)})
		for _, number := range b.toResend() {
			b.confirm(number, time.Time{})
		}
		got := b.report()
		got.Drained, test.want.Drained, test.want.Confirmed = true, true, 3
		if !reflect.DeepEqual(got, test.want) || (got.Err() != nil) != test.fails {
			t.Errorf("%s:\n got %+v (%v)\nwant %+v", name, got, got.Err(), test.want)
		}
	}
}

func TestEveryFlippedBitIsNoticed(t *testing.T) {
	for bit := range 64 * 8 {
		body := bodyOf(stamp{testRun, 1, 1})
		body[bit/8] ^= 1 << (bit % 8)
		if _, intact := readStamp(body); intact {
			t.Errorf("bit %d", bit)
		}
	}
}

func TestARunThatShowsNothingFails(t *testing.T) {
	for _, report := range []Report{{Drained: true}, {Confirmed: 1, Received: 1}} {
		if report.Err() == nil {
			t.Errorf("%+v passed", report)
		}
	}
}

func TestUnconfirmedIsResentInOrderAndNotLost(t *testing.T) {
	b := newBook(testRun)
	for range 5 {
		mustPublish(t, b, newMessage)
	}
	b.confirm(3, time.Time{})
	if got := b.toResend(); !slices.Equal(got, []uint64{1, 2, 4, 5}) {
		t.Errorf("resends %v", got)
	}
	if got := b.report(); got.Confirmed != 1 || got.Lost != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestGaps(t *testing.T) {
	b := newBook(testRun)
	confirmAt := func(seconds ...int64) {
		for _, second := range seconds {
			mustPublish(t, b, newMessage)
			b.confirm(b.issued, time.Unix(second, 0))
		}
	}
	confirmAt(100, 101, 106, 107)
	first := b.takeGap()
	confirmAt(110, 111)
	got := []time.Duration{first, b.takeGap(), b.takeGap(), b.report().LongestGap}
	if want := []time.Duration{5 * time.Second, 3 * time.Second, 0, 5 * time.Second}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPublishesAreLimited(t *testing.T) {
	b := newBook(testRun)
	b.attempts = maxAttempts
	if _, err := b.publish(newMessage); err == nil {
		t.Error("published past the limit")
	}
}
