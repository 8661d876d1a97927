package sequences

import "fmt"

// policies changes the settings of queues and an exchange while they are in use.
func policies(w *writer) []move {
	w.watch("dead")
	w.step("A1", "exchange.declare", `exchange="x"`, `type="direct"`, table("arguments", w.maybe(20, `alternate-exchange="missing"`)))
	w.step("A1", "exchange.declare", `exchange="y"`, `type="fanout"`)
	w.step("A1", "queue.bind", `queue="dead"`, `exchange="y"`)
	w.step("A1", "queue.declare", `queue="a"`, w.flag(50, "durable"), table("arguments",
		w.maybe(30, "x-max-length=2"), w.maybe(20, `x-dead-letter-exchange="missing"`), w.maybe(20, w.overflow("x-overflow"))))
	w.step("P1", "confirm.select")
	// RabbitMQ drops the head of a queue that gets a limit and a refusing overflow together.
	overflow := w.maybe(40, w.overflow("overflow"))
	admin := func(command string, fields ...string) {
		if overflow != "" {
			w.step("A1", "queue.purge", `queue="a"`)
		}
		w.step("admin", command, fields...)
	}
	scope := func() string {
		return join([]string{w.text("pattern", "^a$", "^(?!dead|y)", "a$|x", "^b"), w.text("apply-to", "all", "all", "queues", "exchanges")})
	}
	return []move{
		{3, func() {
			priority := w.IntN(2) // a tie has no defined winner
			admin("set_policy", w.text("name", fmt.Sprint("p", priority)), w.number("priority", priority), scope(), table("definition",
				w.oneOf(w.number("max-length", 0, 1, 3), "max-length-bytes=6", "message-ttl="+longTTL),
				w.maybe(60, `dead-letter-exchange="y"`), w.maybe(30, `dead-letter-routing-key="k"`),
				w.maybe(60, overflow), w.maybe(50, `alternate-exchange="y"`)))
		}},
		{1, func() {
			admin("set_operator_policy", `name="o"`, w.text("pattern", "^a$", "^b"), `apply-to="queues"`, "priority=0",
				table("definition", w.oneOf(w.number("max-length", 1, 4), "max-length-bytes=9", `dead-letter-exchange="y"`)))
		}},
		{1, func() {
			admin("set_policy", `name="bad"`, scope(), "priority=9",
				table("definition", w.oneOf("max-length=-1", `max-length="1"`, "unknown=1", `overflow="other"`, "expires=0", "max-priority=3")))
		}},
		{1, func() {
			admin(w.oneOf(`clear_policy name="p0"`, `clear_policy name="p1"`, `clear_operator_policy name="o"`))
		}},
		{14, func() { w.publishTo("a") }},
		{3, func() { w.step("P1", "basic.publish", `exchange="x"`, "mandatory=true", w.body()) }},
		{4, func() {
			w.get("A1", "a")
			w.settle("A1")
		}},
	}
}

// permissions grants them first, because RabbitMQ's channels remember what they were allowed.
func permissions(w *writer) []move {
	pattern := func(field string) string {
		return w.text(field, ".*", "", "^(a|x)$", "^(a|b)$", "^(?!b|y)", "amq.default|x")
	}
	w.step("admin", "set_permissions", pattern("configure"), pattern("write"), pattern("read"))
	deletable := []string{"x", "y"}
	if w.IntN(2) == 0 {
		deletable = deletable[1:] // Warren applies a topic permission even if its exchange is missing
		w.step("admin", "set_topic_permissions", `exchange="x"`, w.text("write", "^k", "^{username}$", ""), w.text("read", "^k", "^{username}$", ".*"))
	}
	w.step("A1", "queue.declare", `queue="a"`)
	w.step("A1", "exchange.declare", `exchange="x"`, `type="topic"`)
	w.step("A1", "queue.bind", `queue="a"`, `exchange="x"`, `routing-key="#"`)
	queue := func() string { return w.text("queue", "a", "a", "b") }
	exchange := func(field string) string { return w.text(field, "x", "x", "y") }
	key := func() string { return w.text("routing-key", "k", "restricted", "a") }
	return []move{
		{3, func() {
			w.step("U1", "queue.declare", w.text("queue", "a", "b", "b", ""), w.flag(20, "passive"),
				table("arguments", w.maybe(40, w.text("x-dead-letter-exchange", "x", "y", ""))))
		}},
		{3, func() {
			w.step("U1", "exchange.declare", exchange("exchange"), `type="topic"`, w.flag(20, "passive"),
				table("arguments", w.maybe(40, exchange("alternate-exchange"))))
		}},
		{4, func() { w.step("U1", w.oneOf("queue.bind", "queue.unbind"), queue(), exchange("exchange"), key()) }},
		{3, func() {
			w.step("U1", w.oneOf("exchange.bind", "exchange.unbind"), exchange("source"), exchange("destination"), key())
		}},
		{6, func() {
			w.step("U1", "basic.publish", w.text("exchange", "x", "x", "y", ""), key(), w.body(),
				table("properties", w.maybe(20, w.text("user-id", "app", "restricted"))))
		}},
		{4, func() { w.step("U1", w.oneOf("basic.get", "queue.purge", "basic.consume"), queue()) }},
		{1, func() { w.step("U1", "queue.delete", queue()) }},
		{1, func() { w.step("U1", "exchange.delete", w.text("exchange", deletable...)) }},
	}
}
