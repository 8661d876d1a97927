// Package redis is the deduplication store: as much of the Redis protocol as Beetle
// and the usual clients need, on the active's home volume.
//
// Commands run one at a time, on a table that is ahead of the commit, and what each
// changes is appended in one piece. A reply is held back until all that its command
// saw or wrote is committed, and the in-sync set has shown that this node was still the primary.
//
// Start at [Store.Serve], and at the table in commands.go.
package redis
