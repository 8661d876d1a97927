package differential

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const pollEvery = 2 * time.Millisecond

// pace says how long a step gets to take effect. RabbitMQ's queues and channels
// work concurrently, so no one answer proves that a step is over.
type pace struct {
	// agreements is how many looks in a row must find the brokers alike.
	agreements int
	// patience is how long they may differ.
	patience time.Duration
}

var (
	brisk   = pace{agreements: 2, patience: 100 * time.Millisecond}
	careful = pace{agreements: 6, patience: time.Second}
)

// confirmations is how many careful runs must all differ before a difference counts.
const confirmations = 3

// Pair is a broker and the one that it should behave like.
type Pair struct{ Reference, Subject Broker }

// Difference is a sequence whose last step the brokers answered differently.
type Difference struct {
	Steps              []string
	Reference, Subject []string

	pair Pair
}

func (d *Difference) String() string {
	indent := func(lines []string) string { return "\n    " + strings.Join(lines, "\n    ") }
	return fmt.Sprintf("after%s\n%s:%s\n%s:%s", indent(d.Steps),
		d.pair.Reference.Name, indent(d.Reference), d.pair.Subject.Name, indent(d.Subject))
}

// Compare returns nil if the brokers agree on every step. A sequence on which
// they differ is played again, in case one of RabbitMQ's races was the cause.
func (p Pair) Compare(ctx context.Context, steps []string) (*Difference, error) {
	found, err := p.play(ctx, steps, brisk)
	if found == nil || err != nil {
		return nil, err
	}
	for range confirmations {
		if found, err = p.play(ctx, steps, careful); found == nil || err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Shrink drops the steps that a difference does not need.
func (p Pair) Shrink(ctx context.Context, whole *Difference) (*Difference, error) {
	steps := whole.Steps
	for size := len(steps) / 2; size > 0; size /= 2 {
		for start := len(steps) - 1 - size; start >= 0; start = min(start, len(steps)-1) - size {
			found, err := p.play(ctx, slices.Concat(steps[:start], steps[start+size:]), brisk)
			if err != nil {
				return whole, err
			}
			if found != nil && found.Steps[len(found.Steps)-1] == steps[len(steps)-1] {
				steps = found.Steps
			}
		}
	}
	shrunk, err := p.play(ctx, steps, careful)
	if shrunk == nil {
		return whole, err
	}
	return shrunk, err
}

func (p Pair) play(ctx context.Context, steps []string, pace pace) (_ *Difference, err error) {
	sessions := [2]*session{newSession(p.Reference), newSession(p.Subject)}
	defer func() { err = errors.Join(err, sessions[0].end(ctx), sessions[1].end(ctx)) }()
	for i, line := range steps {
		seen, err := playStep(ctx, sessions, line, pace)
		if err != nil {
			return nil, fmt.Errorf("%w, after\n    %s", err, strings.Join(steps[:i+1], "\n    "))
		}
		if !slices.Equal(seen[0], seen[1]) {
			return &Difference{Steps: steps[:i+1], Reference: seen[0], Subject: seen[1], pair: p}, nil
		}
	}
	return nil, nil
}

func playStep(ctx context.Context, sessions [2]*session, line string, pace pace) (seen [2][]string, err error) {
	for _, s := range sessions {
		if err := s.play(ctx, line); err != nil {
			return seen, fmt.Errorf("%s: %w", s.Name, err)
		}
	}
	deadline := time.Now().Add(pace.patience)
	for agreed := 0; agreed < pace.agreements; {
		overdue := time.Now().After(deadline)
		for i, s := range sessions {
			if seen[i], err = s.observe(ctx); err != nil {
				return seen, fmt.Errorf("%s: %w", s.Name, err)
			}
		}
		switch {
		case slices.Equal(seen[0], seen[1]):
			agreed++
		case overdue:
			return seen, nil
		default:
			agreed = 0
			time.Sleep(pollEvery)
		}
	}
	return seen, nil
}
