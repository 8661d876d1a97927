// Package engine is the broker while its node serves: the live topology, channels
// and consumers, above stores that only commits may change.
//
// # Where to start
//
// Read the Engine type in engine.go, and then follow one message:
//
//	Session.Method, Session.Content  session.go           its frames come in
//	channel.publish                  publish.go           it is routed
//	Engine.deposit                   publish_enqueue.go   it is appended to a volume
//	Outbox.push                      session_outbox.go    its confirm waits with a ticket
//	Engine.pump                      volume.go            the commit releases that confirm
//	Engine.dispatch                  consume_dispatch.go  it goes to a consumer
//	channel.settle                   consume_acks.go      it is acknowledged, and removed
//
// # The files
//
// The first word of a file's name is its topic. These are a whole broker on one node:
//
//	engine      starting, stopping, draining, alarms, timers, and waiting under the lock
//	session     a connection: its channels, permissions, limits, transactions and outbox
//	topology    virtual hosts, exchanges, bindings and policies; declare, bind and delete
//	queue       a queue's state, its life, and the expiry of it and of its messages
//	publish     from frames to an enqueue entry
//	consume     consumers, get, prefetch, dispatch and acks
//	deadletter  moving dead messages to their exchange
//	volume      appending, replaying, checkpoints, sweeping and damage
//
// These add the other nodes of an active-active cluster:
//
//	cluster     sharing the definitions, and the calls between nodes
//	remote      publishing to and consuming from a queue on another engine
//	transit     dead letters and spooled messages on their way to another volume
//	mirror      placing mirrored queues, their masters, and moving them
//
// And these are for operators and for other packages:
//
//	admin       the operations of package admin
//	import      importing definitions
//	backup      backup and restore
//	stats       counters, rates and totals
//	links       what shovels and federation need to know
//	dedupstore  the writes of the Redis-speaking deduplication store
//
// # The lock
//
// One mutex guards each engine. As a rule, exported methods take it, and the others expect
// it to be held. One that takes a context may let go of it while it waits, so what was read
// before such a call must be checked again. The only I/O under the lock is for a page of
// a deep queue's index, which has usually been fetched ahead, and for a duplicate's key.
// A front may take a master's lock while it holds its own, and never the other way round.
//
// Work is done in batches: a change touches its queue, and the next flush dispatches it.
//
// # Words
//
//	home     the volume that holds the definitions; to a master, its queue's own volume
//	scratch  the volume of queues that are not durable, which is never synced
//	front    the one engine of a node that clients reach
//	leader   the active's front, which leads home; any other front is a follower
//	master   an engine that serves one mirrored queue, or the spool
//	away     said of a queue whose messages another engine has
//	site     the address of an engine
//	lane     a stream on which a front publishes to another engine
//	tap      a stream on which a front does all else with one queue there
//	guest    the session at the far end of a lane or a tap
//	barrier  a mark that is reached once all before it is committed, with this node still primary
//	ticket   the commits that an output waits for
//	letter   a dead message on its way to the dead-letter exchange
//	courier  the goroutine that empties a transit queue
//
// docs/broker.md says what clients can rely on, and why.
package engine
