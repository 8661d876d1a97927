// Package protocol is the volume protocol as a state machine: primary-backup
// replication over an in-sync set that is kept in an outside record.
//
// A Machine reads no clock, starts no goroutine and does no I/O. Its caller
// feeds it events, one at a time, and carries out the Output. It keeps one
// invariant: every member of the record's set has, on stable storage, every
// committed block from its base on, and the anchor of that base is among them.
// A block that has gone bad since is fetched again from a peer.
// docs/architecture.md lists the rules that the comments cite.
//
// Start with machine.go and message.go. Then, by role:
//
//	primary.go    commits (rules 1 and 5)
//	takeover.go   picks the log that a new primary inherits (rule 2)
//	shipping.go   sends blocks, and resync.go paces a copy that catches up
//	insync.go     lets members leave and join (rules 4 and 6)
//	replica.go    promises and acknowledges (rule 3)
//	splice.go     puts a peer's blocks in the local log (rules 3 and 10)
//	repair.go     has bad blocks mended, each run by an inquiry (rule 8)
package protocol
