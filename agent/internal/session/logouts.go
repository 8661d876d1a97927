package session

import (
	"slices"
	"time"
)

const (
	maxLogoutsEach = 32
	// clockSlack keeps a logout for the sake of a node whose clock is behind.
	clockSlack = time.Hour
)

// Logouts has the beginnings of each user's sessions that were ended early, in order. A full
// list also ends every session that began before its first. They are never changed in place.
type Logouts map[string][]int64

// Logout ends one session.
func Logout(t Token) Logouts { return Logouts{t.User: {t.Began}} }

// Ended reports whether the session has been logged out of.
func (l Logouts) Ended(t Token) bool {
	ended := l[t.User]
	return slices.Contains(ended, t.Began) || len(ended) >= maxLogoutsEach && t.Began < ended[0]
}

// Merge returns those of both, less the ones that have expired anyway.
func (l Logouts) Merge(now time.Time, others Logouts) Logouts {
	merged := Logouts{}
	for _, logouts := range []Logouts{l, others} {
		for user, ended := range logouts {
			all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(merged[user], ended))))
			all = slices.DeleteFunc(all, func(began int64) bool { return now.After(Token{Began: began}.Expires().Add(clockSlack)) })
			if len(all) > 0 {
				merged[user] = all[max(len(all)-maxLogoutsEach, 0):]
			}
		}
	}
	return merged
}
