// Package migrate moves a live RabbitMQ to Warren: it reports what carries over, copies the definitions, and drains the queues.
//
// It reads definitions and lists from both brokers' management APIs. Messages and exact counts go over AMQP.
// It changes nothing on RabbitMQ, except that it acknowledges the messages which Warren has confirmed.
//
// Start at [Open], and then call [Migration.Survey] and [Migration.Drain].
package migrate
