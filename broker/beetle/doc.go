// Package beetle sends messages through several independent AMQP brokers, and
// handles each message once. It shares its headers and its keys in the store
// with XING's Ruby gem of that name, so the two can serve the same queues.
//
// A plain message goes to one server, and to another if that fails. A redundant
// one goes to two. Subscribers read from all servers, and agree on who handles
// a message through a store, which is Warren's or a Redis.
//
// Start at [New], [Client.Publish] and [Client.Subscribe]. The manual is docs/beetle.md.
package beetle
