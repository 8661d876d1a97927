// Package replicate keeps a volume, an append-only run of checksummed blocks,
// the same on several disks. A block that has been reported committed is on
// stable storage on every member of the volume's in-sync set.
//
// The package knows nothing of what the blocks mean, of how nodes find each
// other, or of who should be primary. Its caller supplies connections to peers
// and a store for the volume's record, and calls Lead after winning that record.
//
// Start with [Volume] and [Writer]. This package is only a shell: step.go gives each
// event to the state machine in internal/protocol, which decides everything, and
// hands its output to the goroutines that store (store.go), read (load.go) and
// send (link.go). internal/journal keeps the files, and internal/sim tests the
// machine and the journal together under faults.
package replicate
