package audit

import (
	"context"
	"maps"
	"slices"
)

const (
	maxRecordsSent = 1000
	// MaxMessageBytes has room for so many, however their texts are escaped.
	MaxMessageBytes = 32 << 20
)

// Message is a question or an answer between two trails.
type Message struct {
	// Has is what the sender has had, and Assumes is what it takes the receiver to have had.
	Has     marks    `json:"has"`
	Assumes marks    `json:"assumes"`
	Records []record `json:"records"`
}

// compose sends nothing while it is not known what the other has.
func (t *Trail) compose(theirs marks) Message {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := Message{Has: maps.Clone(t.marks), Assumes: theirs}
	if theirs == nil || covers(theirs, t.marks) {
		return m
	}
	for _, r := range t.records {
		if r.Number > theirs[r.Run] {
			m.Records = append(m.Records, r)
		}
	}
	slices.SortFunc(m.Records, byNumber)
	m.Records = m.Records[:min(len(m.Records), maxRecordsSent)]
	return m
}

func covers(these, those marks) bool {
	for run, number := range those {
		if these[run] < number {
			return false
		}
	}
	return true
}

// absorb takes nothing that would leave a gap, as when this disk has been replaced since the sender last asked.
func (t *Trail) absorb(m Message) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if covers(t.marks, m.Assumes) {
		for _, r := range m.Records {
			t.take(r)
		}
	}
}

// Answer returns once what the question brought is on the disk.
func (t *Trail) Answer(ctx context.Context, question Message) (Message, error) {
	if t.absorb(question); len(question.Records) > 0 {
		if err := t.Flush(ctx); err != nil {
			return Message{}, err
		}
	}
	return t.compose(question.Has), nil
}

// Link keeps a trail in step with one other. It is safe for concurrent use.
type Link struct {
	trail *Trail
	ask   func(context.Context, Message) (Message, error)
	// theirs holds what the other was last known to have, or nil, while no exchange is under way.
	theirs chan marks
}

// Link takes a function that gets the other trail's Answer.
func (t *Trail) Link(ask func(context.Context, Message) (Message, error)) *Link {
	l := &Link{t, ask, make(chan marks, 1)}
	l.theirs <- nil
	return l
}

// Push returns once the other has all that this trail had. It asks nothing if that is known already.
func (l *Link) Push(ctx context.Context) error { return l.exchange(ctx, false) }

// Pull is like Push, but always asks, and so also brings all that the other has.
func (l *Link) Pull(ctx context.Context) error { return l.exchange(ctx, true) }

func (l *Link) exchange(ctx context.Context, mustAsk bool) error {
	var theirs marks
	select {
	case theirs = <-l.theirs:
		defer func() { l.theirs <- theirs }()
	case <-ctx.Done():
		return ctx.Err()
	}
	question := l.trail.compose(theirs)
	for owed := question.Has; mustAsk || theirs == nil || len(question.Records) > 0 && !covers(theirs, owed); {
		answer, err := l.ask(ctx, question)
		if err != nil {
			return err
		}
		l.trail.absorb(answer)
		theirs, mustAsk = marks{}, len(answer.Records) == maxRecordsSent
		maps.Copy(theirs, answer.Has)
		question = l.trail.compose(theirs)
	}
	return nil
}
