//go:build race

package simulation

// mostSeeds is low because the race detector is slow, and has nothing to find on one goroutine.
const mostSeeds = 8
