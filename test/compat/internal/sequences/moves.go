package sequences

import "fmt"

const (
	longTTL = "3600000"
	durable = "durable=true"
)

type consumerTag struct{ channel, field string }

// publishTo publishes through the default exchange, on a channel that confirms.
func (w *writer) publishTo(queue string, properties ...string) {
	w.step("P1", "basic.publish", w.text("routing-key", queue), w.body(), table("properties", properties...))
}

func (w *writer) get(channel string, queues ...string) {
	w.step(channel, "basic.get", w.text("queue", queues...), w.flag(20, "no-ack"))
}

func (w *writer) consume(channel, queue string, fields ...string) {
	tag := consumerTag{channel, w.text("consumer-tag", fmt.Sprint("c", len(w.tags)))}
	w.tags = append(w.tags, tag)
	w.step(channel, "basic.consume", w.text("queue", queue), tag.field, join(fields))
}

func (w *writer) cancel() {
	if len(w.tags) > 0 {
		tag := w.tags[w.IntN(len(w.tags))]
		w.step(tag.channel, "basic.cancel", tag.field, w.flag(10, "no-wait"))
	}
}

// settle covers several deliveries at once that many times in a hundred.
func (w *writer) settle(channel string, multiplePercent int) {
	held, multiple := w.number("held", 0, 0, 1, 2, 3), w.flag(multiplePercent, "multiple")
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
	w.step(channel, w.oneOf("basic.recover requeue=true", "basic.recover-async requeue=true",
		"basic.nack multiple=true, requeue=true", "channel.close", "channel.close"))
}

// watch makes a queue whose messages show as they arrive.
func (w *writer) watch(queue string) {
	w.step("W1", "queue.declare", w.text("queue", queue), w.flag(50, "durable"))
	w.step("W1", "basic.consume", w.text("queue", queue), w.text("consumer-tag", queue), "no-ack=true")
}

func (w *writer) overflow(name string) string {
	return w.text(name, "drop-head", "reject-publish", "reject-publish-dlx")
}
