// Package bench puts load on any AMQP 0-9-1 broker and measures it. It speaks
// the protocol itself, in batches, so that it is seldom the bottleneck.
//
// Change what you need of [Defaults], and pass that to [Run].
package bench
