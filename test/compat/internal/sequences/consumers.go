package sequences

// consumers shares one queue among consumers on three channels.
func consumers(w *writer) []move { return sharedQueue(w, "", "A1", "A2", "B1") }

func singleActive(w *writer) []move {
	return sharedQueue(w, "x-single-active-consumer=true", "S1", "S2", "S3")
}

func sharedQueue(w *writer, argument string, channels ...string) []move {
	declare := join([]string{`queue="a"`, w.flag(50, "durable"), table("arguments", argument,
		w.maybe(15, "x-max-priority=2"), w.maybe(10, "x-message-ttl=0"))})
	w.step("A1", "queue.declare", declare)
	channel := func() string { return w.oneOf(channels...) }
	return []move{
		{16, func() { w.publishTo("a", w.maybe(30, w.number("priority", 1, 2))) }},
		{6, func() {
			on := channel()
			w.step(on, "basic.qos", w.number("prefetch-count", 0, 1, 1, 2))
			w.consume(on, "a", w.flag(10, "no-ack"), w.flag(5, "exclusive"), w.flag(10, "no-wait"), w.flag(10, "no-local"),
				table("arguments", w.maybe(30, w.number("x-priority", -1, 0, 5))))
		}},
		{3, func() {
			if argument != "" { // RabbitMQ's next active consumer would not start on a backlog
				w.step("A1", "queue.purge", `queue="a"`)
			}
			w.cancel()
		}},
		{12, func() { w.settle(channel()) }},
		{2, func() { w.get(channel(), "a") }},
		{2, func() { w.giveBack(channel()) }},
		{1, func() { w.step(channel(), "queue.purge", `queue="a"`) }},
		{1, func() {
			w.step(channel(), "queue.delete", `queue="a"`)
			w.settle(channel())
			for _, name := range channels { // RabbitMQ would take an old tag for one of the new queue's
				w.step(name, "channel.close")
			}
			clear(w.sources)
			w.step("A1", "queue.declare", declare)
		}},
	}
}

// prefetch changes both kinds of limit under a running consumer.
func prefetch(w *writer) []move {
	w.step("A1", "queue.declare", `queue="a"`, w.flag(50, "durable"))
	for range 6 {
		w.publishTo("a")
	}
	// RabbitMQ's shared limit can hold back no-ack consumers and count gets, so a sequence has it or them.
	globalPercent, noAckPercent, getWeight := 50, 0, 0
	if w.IntN(3) == 0 {
		globalPercent, noAckPercent, getWeight = 0, 20, 2
	}
	qos := func() {
		w.step("A1", "basic.qos", w.number("prefetch-count", 0, 1, 1, 2, 3), w.flag(globalPercent, "global"))
	}
	qos()
	w.consume("A1", "a")
	return []move{
		{10, func() { w.publishTo("a") }},
		{6, qos},
		{8, func() { w.settle("A1") }},
		{getWeight, func() { w.get("A1", "a") }},
		{w.IntN(3), func() {
			w.step("A1", "basic.cancel", w.tags[len(w.tags)-1].field)
			w.consume("A1", "a", w.flag(noAckPercent, "no-ack"))
		}},
		{2, func() {
			if w.giveBack("A1"); w.sources["A1"] == nil {
				qos()
				w.consume("A1", "a")
			}
		}},
	}
}

// transactions publishes and settles between commits and rollbacks.
func transactions(w *writer) []move {
	w.watch("dead")
	w.step("A1", "queue.declare", `queue="a"`, w.flag(50, "durable"), table("arguments",
		w.maybe(50, `x-dead-letter-exchange="", x-dead-letter-routing-key="dead"`)))
	w.step("A1", "queue.declare", `queue="b"`, w.flag(50, "durable"), table("arguments", "x-max-length=1", w.maybe(30, w.overflow("x-overflow"))))
	for range 4 {
		w.publishTo("a")
	}
	w.step("A1", "tx.select")
	return []move{
		{10, func() {
			w.step("A1", "basic.publish", w.text("routing-key", "a", "a", "a", "b", "nowhere"), w.flag(50, "mandatory"), w.body())
		}},
		{8, func() { w.get("A1", "a") }},
		{8, func() { w.settle("A1") }},
		{6, func() { w.step("A1", "tx.commit") }},
		{3, func() { w.step("A1", "tx.rollback") }},
		{1, func() { w.step("A1", w.oneOf("queue.bind", "queue.unbind"), `queue="a"`, `exchange="amq.fanout"`) }},
		{2, func() { w.step("A1", "basic.publish", `exchange="amq.fanout"`, "mandatory=true", w.body()) }},
		{2, func() {
			w.step("A1", w.oneOf("channel.close", "confirm.select", "basic.ack delivery-tag=99", `basic.publish exchange="missing"`, "basic.recover requeue=true"))
			w.step("A1", "tx.select")
		}},
		{1, func() {
			w.step("B1", "confirm.select")
			w.step("B1", "tx.select")
		}},
	}
}

// quorum returns messages to a quorum queue until they reach its delivery limit.
// It always has a limit and holds one message at a time, because otherwise
// RabbitMQ does not put a returned message back in its place.
func quorum(w *writer) []move {
	const queue = `queue="quorum"`
	w.watch("dead")
	w.step("A1", "queue.declare", queue, durable, table("arguments", quorumType, w.number("x-delivery-limit", 0, 1, 2, 20),
		w.maybe(70, `x-dead-letter-exchange="", x-dead-letter-routing-key="dead"`), w.maybe(20, "x-max-length=3")))
	w.step("P1", "confirm.select")
	return []move{
		{12, func() { w.publishTo("quorum", w.maybe(20, "headers={h=1}"), w.maybe(50, "delivery-mode=2")) }},
		{8, func() {
			w.get("A1", "quorum")
			w.step("A1", w.oneOf("basic.nack held=0, requeue=true", "basic.reject held=0, requeue=true", "channel.close", "socket.close"))
		}},
		{3, func() {
			w.get("A1", "quorum")
			w.settle("A1")
		}},
		{2, func() {
			w.step("Q1", "basic.qos", "prefetch-count=1")
			w.consume("Q1", "quorum")
			w.step("Q1", "basic.nack", "held=0", "requeue=true")
			w.settle("Q1")
			w.step("Q1", "channel.close")
		}},
		{1, func() {
			w.step("B1", "basic.qos", "prefetch-count=1", "global=true")
			w.consume("B1", "quorum")
		}},
		{1, func() { w.step("A1", "queue.purge", queue) }},
	}
}

// replyTo plays both ends of direct reply-to, in and out of turn.
func replyTo(w *writer) []move {
	const pseudoQueue = "amq.rabbitmq.reply-to"
	w.watch("requests")
	address := func(field string) string {
		return w.text(field, pseudoQueue+".1", pseudoQueue+".1", pseudoQueue+".2", pseudoQueue)
	}
	return []move{
		{4, func() { w.consume("A1", pseudoQueue, w.flag(90, "no-ack")) }},
		{8, func() {
			w.step(w.oneOf("A1", "A1", "A1", "A2"), "basic.publish", `routing-key="requests"`, w.body(), table("properties", w.text("reply-to", pseudoQueue)))
		}},
		{8, func() { w.step("B1", "basic.publish", address("routing-key"), w.flag(30, "mandatory"), w.body()) }},
		{1, func() { w.step("B1", "confirm.select") }},
		{3, func() { w.step("B2", "queue.declare", address("queue"), w.flag(50, "passive")) }},
		{1, func() { w.step("B2", w.oneOf("basic.get", "queue.delete", "queue.purge"), address("queue")) }},
		{2, w.cancel},
		{1, func() { w.step("A1", "channel.close") }},
	}
}
