// Package compat checks that applications written for RabbitMQ run on Warren
// unchanged. It runs real warrend processes against a real RabbitMQ, client
// libraries' own tests, Celery and the Java client. See docs/compatibility.md.
package compat
