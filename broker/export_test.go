package broker

import "github.com/warrenmq/warren/broker/admin"

// WithCountLimit lowers the limits on queues, exchanges, bindings and consumers to one that a test can reach.
func (c Config) WithCountLimit(limit int) Config {
	c.countLimit = limit
	return c
}

// WithBudgets sets how many slots of the index stay in memory, and how much a trim must free.
func (c Config) WithBudgets(indexSlots int, sweepStepBytes int64) Config {
	c.indexSlots, c.sweepStepBytes = indexSlots, sweepStepBytes
	return c
}

// WithMoveStep has step called before each step of a queue's move.
func (c Config) WithMoveStep(step func(name string)) Config {
	c.moveStep = step
	return c
}

// Checkpoint saves one now. The broker must be idle.
func (b *Broker) Checkpoint() { b.replay.Save() }

// FirstMirrorEpoch returns the epoch of the node's first copy of a mirrored queue.
func (b *Broker) FirstMirrorEpoch() uint64 { return b.mirrorCopies()[0].Record.Epoch }

// Totals are this service's own, without those of the services before it.
func (s *Service) Totals() admin.NodeTotals { return s.engine.Totals() }
