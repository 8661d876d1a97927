package settings

import (
	"cmp"
	"time"
)

const (
	defaultWindow = 10 * time.Minute
	// DefaultCacheSize is how many keys a queue remembers unless it is told otherwise.
	DefaultCacheSize = 16_000_000
	// maxCacheSize is the most that it can be told.
	maxCacheSize = 1_000_000_000

	byHeader    = "header"
	byMessageID = "message_id"
)

// KeySource is the part of a message that names it.
type KeySource uint8

// The sources, and their count.
const (
	ByHeader KeySource = iota
	ByMessageID
	KeySources
)

// Deduplication says which publishes a queue drops as repeats.
type Deduplication struct {
	By     KeySource
	Window time.Duration
	// Keys is how many it remembers at least, within the window.
	Keys int64
}

// deduplication lets an argument override the policy.
func (s sources) deduplication() *Deduplication {
	if !firstOf[bool](s, "message-deduplication") {
		return nil
	}
	d := &Deduplication{
		Window: cmp.Or(time.Duration(min(firstOf[int64](s, "cache-ttl"), maxMilliseconds))*time.Millisecond, defaultWindow),
		Keys:   cmp.Or(min(firstOf[int64](s, "cache-size"), maxCacheSize), DefaultCacheSize),
	}
	if firstOf[string](s, "deduplication-key") == byMessageID {
		d.By = ByMessageID
	}
	return d
}

func firstOf[T any](s sources, key string) T {
	value, given := s.arguments["x-"+key].(T)
	if !given {
		value, _ = s.policy[key].(T)
	}
	return value
}
