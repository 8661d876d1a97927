package ledger

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	// maxAttempts holds each of a book's three bitmaps to 128 MiB.
	maxAttempts = 1 << 30
	// newMessage stands in for the number of a message that has none yet.
	newMessage = 0
	// maxLostListed bounds Report.FirstLost.
	maxLostListed = 10
)

// book is a run's bookkeeping. It reads no clock and knows no network.
type book struct {
	run uint64

	issued   uint64
	attempts uint64
	// unconfirmed is no larger than the window. Every other issued number is confirmed.
	unconfirmed map[uint64]bool
	nacked      bitmap

	received         bitmap
	receivedAttempts bitmap
	highestReceived  uint64

	lastConfirm time.Time
	recentGap   time.Duration
	totals      Report
}

func newBook(run uint64) *book {
	return &book{run: run, unconfirmed: map[uint64]bool{}}
}

// publish stamps an unconfirmed message for another attempt, or a newMessage.
func (b *book) publish(number uint64) (stamp, error) {
	if b.attempts == maxAttempts {
		return stamp{}, fmt.Errorf("a run is limited to %d publishes; set a rate, or finish sooner", maxAttempts)
	}
	if number == newMessage {
		b.issued++
		number = b.issued
		b.unconfirmed[number] = true
	}
	b.attempts++
	return stamp{run: b.run, number: number, attempt: b.attempts}, nil
}

func (b *book) toResend() []uint64 {
	return slices.Sorted(maps.Keys(b.unconfirmed))
}

func (b *book) confirm(number uint64, now time.Time) {
	delete(b.unconfirmed, number)
	b.totals.Confirmed = b.issued - uint64(len(b.unconfirmed))
	if !b.lastConfirm.IsZero() {
		b.recentGap = max(b.recentGap, now.Sub(b.lastConfirm))
		b.totals.LongestGap = max(b.totals.LongestGap, b.recentGap)
	}
	b.lastConfirm = now
}

func (b *book) nack(number uint64) {
	b.totals.Nacks++
	b.nacked.add(number)
}

func (b *book) takeGap() time.Duration {
	gap := b.recentGap
	b.recentGap = 0
	return gap
}

func (b *book) receive(body []byte, redelivered bool) {
	s, intact := readStamp(body)
	if !intact || s.run != b.run || s.number == 0 || s.number > b.issued || s.attempt > b.attempts {
		b.totals.Corrupted++
		return
	}
	if b.receivedAttempts.has(s.attempt) && !redelivered {
		b.totals.UnflaggedRepeats++
	}
	b.receivedAttempts.add(s.attempt)

	if b.received.has(s.number) {
		b.totals.Duplicates++
		return
	}
	b.received.add(s.number)
	b.totals.Received++
	// A message that the broker refused was sent again behind later ones.
	if s.number < b.highestReceived && !b.nacked.has(s.number) {
		b.totals.OutOfOrder++
	}
	b.highestReceived = max(b.highestReceived, s.number)
}

func (b *book) report() Report {
	report := b.totals
	for number := uint64(1); number <= b.issued; number++ {
		if !b.received.has(number) && !b.unconfirmed[number] {
			report.Lost++
			if len(report.FirstLost) < maxLostListed {
				report.FirstLost = append(report.FirstLost, number)
			}
		}
	}
	return report
}

type bitmap []uint64

func (m bitmap) has(n uint64) bool {
	return n/64 < uint64(len(m)) && m[n/64]&(1<<(n%64)) != 0
}

func (m *bitmap) add(n uint64) {
	for uint64(len(*m)) <= n/64 {
		*m = append(*m, 0)
	}
	(*m)[n/64] |= 1 << (n % 64)
}
