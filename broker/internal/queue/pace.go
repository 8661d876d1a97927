package queue

import "time"

// paceWindow is longer than a commit takes under load.
const paceWindow = 25 * time.Millisecond

// Pace estimates how many messages consumers get through while a mark commits.
type Pace struct {
	since             time.Time
	current, previous int
}

// Add counts one consumed message.
func (p *Pace) Add(now time.Time) {
	p.roll(now)
	p.current++
}

// Recent returns the count of the present window or the last, whichever is higher.
func (p *Pace) Recent(now time.Time) int {
	p.roll(now)
	return max(p.current, p.previous)
}

func (p *Pace) roll(now time.Time) {
	switch age := now.Sub(p.since); {
	case age >= 2*paceWindow:
		*p = Pace{since: now}
	case age >= paceWindow:
		*p = Pace{since: now, previous: p.current}
	}
}
