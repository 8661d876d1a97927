// Package wire encodes and decodes AMQP 0-9-1 as RabbitMQ speaks it, for
// servers and clients alike. Publishes, deliveries and acknowledgements pass
// through it without allocating.
//
// A frame is:
//
//	type (1) | channel (2) | size (4) | payload (size) | 0xCE
//
// A [Reader] splits a stream into frames, a [Decoder] turns one into a [Method], and an [Encoder]
// does the reverse of both. The methods are in a file for each AMQP class, such as basic.go.
package wire
