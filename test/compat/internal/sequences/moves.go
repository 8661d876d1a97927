package sequences

import (
	"fmt"
	"slices"
)

const (
	longTTL = "3600000"
	durable = "durable=true"
)

type consumerTag struct{ channel, field string }

// publishTo publishes through the default exchange, on a channel that confirms.
func (w *writer) publishTo(queue string, properties ...string) {
	w.step("P1", "basic.publish", w.text("routing-key", queue), w.body(), table("properties", properties...))
}

// fedBy notes where a channel's deliveries may come from: a consumer, or basic.get.
func (w *writer) fedBy(channel, source string) {
	if !slices.Contains(w.sources[channel], source) {
		w.sources[channel] = append(w.sources[channel], source)
	}
}

// settlesAtOnce reports whether RabbitMQ would settle several of the channel's
// deliveries as one. It takes each source in turn, and delivers in between.
func (w *writer) settlesAtOnce(channel string) bool { return len(w.sources[channel]) <= 1 }

func (w *writer) get(channel string, queues ...string) {
	w.fedBy(channel, "get")
	w.step(channel, "basic.get", w.text("queue", queues...), w.flag(20, "no-ack"))
}

func (w *writer) consume(channel, queue string, fields ...string) {
	tag := consumerTag{channel, w.text("consumer-tag", fmt.Sprint("c", len(w.tags)))}
	w.tags = append(w.tags, tag)
	w.fedBy(channel, tag.field)
	w.step(channel, "basic.consume", w.text("queue", queue), tag.field, join(fields))
}

func (w *writer) cancel() {
	if len(w.tags) > 0 {
		tag := w.tags[w.IntN(len(w.tags))]
		w.step(tag.channel, "basic.cancel", tag.field, w.flag(10, "no-wait"))
	}
}

func (w *writer) settle(channel string) {
	held, multiple := w.number("held", 0, 0, 1, 2, 3), ""
	if w.settlesAtOnce(channel) {
		multiple = w.flag(40, "multiple")
	}
	switch w.IntN(3) {
	case 0:
		w.step(channel, "basic.ack", held, multiple)
	case 1:
		w.step(channel, "basic.nack", held, multiple, w.flag(50, "requeue"))
	default:
		w.step(channel, "basic.reject", held, w.flag(50, "requeue"))
	}
}

// giveBack returns all of a channel's deliveries, in one of the ways that there are.
func (w *writer) giveBack(channel string) {
	if w.settlesAtOnce(channel) && w.IntN(4) > 0 {
		w.step(channel, w.oneOf("basic.recover requeue=true", "basic.recover-async requeue=true", "basic.nack multiple=true, requeue=true"))
		return
	}
	w.step(channel, "channel.close")
	delete(w.sources, channel)
}

// watch makes a queue whose messages show as they arrive.
func (w *writer) watch(queue string) {
	w.step("W1", "queue.declare", w.text("queue", queue), w.flag(50, "durable"))
	w.step("W1", "basic.consume", w.text("queue", queue), w.text("consumer-tag", queue), "no-ack=true")
}

func (w *writer) overflow(name string) string {
	return w.text(name, "drop-head", "reject-publish", "reject-publish-dlx")
}
