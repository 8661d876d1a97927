package sequences

// declarations names things that are missing, reserved, or declared otherwise.
func declarations(w *writer) []move {
	queue := func() string { return w.text("queue", "a", "a", "a", "b", "b", "", "amq.a", "amq.gen-1", "a\nb", "é") }
	exchange := func(field string) string { return w.text(field, "x", "x", "x", "y", "y", "", "amq.direct", "amq.x") }
	key := func() string { return w.text("routing-key", "", "k", "a") }
	noWait := func() string { return w.flag(8, "no-wait") }
	return []move{
		{8, func() {
			w.step("A1", "queue.declare", queue(), w.flag(15, "passive"), w.flag(25, "durable"),
				w.flag(15, "exclusive"), w.flag(15, "auto-delete"))
		}},
		{8, func() {
			w.step("A1", "exchange.declare", exchange("exchange"), w.text("type", "direct", "direct", "direct", "fanout", "topic", "headers"),
				w.flag(15, "passive"), w.flag(25, "durable"), w.flag(15, "auto-delete"), w.flag(15, "internal"), noWait(),
				table("arguments", w.maybe(20, `alternate-exchange="y"`, `alternate-exchange="z"`, "alternate-exchange=1", "other=1")))
		}},
		{1, func() {
			w.step("A1", "exchange.declare", "passive=true",
				w.text("exchange", "amq.fanout", "amq.topic", "amq.headers", "amq.match", "amq.rabbitmq.trace"))
		}},
		{1, func() {
			w.step("A1", "exchange.declare", exchange("exchange"), w.text("type", "", "x-unknown", "Direct"))
		}},
		{4, func() { w.step("A1", "queue.bind", queue(), exchange("exchange"), key(), noWait()) }},
		{2, func() { w.step("A1", "queue.unbind", queue(), exchange("exchange"), key()) }},
		{3, func() {
			w.step("A1", w.oneOf("exchange.bind", "exchange.unbind"), exchange("source"), w.text("destination", "x", "y", ""), key(), noWait())
		}},
		{2, func() { w.step("A1", "exchange.delete", exchange("exchange"), w.flag(50, "if-unused"), noWait()) }},
		{2, func() {
			w.step("A1", "queue.delete", queue(), w.flag(30, "if-unused"), w.flag(40, "if-empty"), noWait())
		}},
		{1, func() { w.step("A1", "queue.purge", queue(), noWait()) }},
		{1, func() { w.step("A1", "basic.get", queue()) }},
		{1, func() { w.step("A1", "basic.consume", queue(), "no-ack=true", w.maybe(50, `consumer-tag="c"`)) }},
		{4, func() { w.step("A1", "basic.publish", exchange("exchange"), key(), w.flag(50, "mandatory"), w.body()) }},
		{1, func() {
			w.step("A1", w.oneOf("channel.flow active=true", "channel.flow", "basic.recover", "basic.qos prefetch-size=1",
				"basic.publish immediate=true", "tx.commit", "tx.rollback", "basic.ack delivery-tag=99", "basic.ack",
				"basic.nack delivery-tag=99, multiple=true", "basic.reject delivery-tag=99", `basic.cancel consumer-tag="none"`))
		}},
	}
}

// queueArguments has, for each argument, good values and then bad ones.
var queueArguments = []struct {
	name      string
	good, bad []string
}{
	{"x-message-ttl", []string{"0", longTTL, "{int32=" + longTTL + "}"}, []string{"-1", `"60"`, "1.5", "true", "315360000001"}},
	{"x-expires", []string{longTTL, "{uint32=" + longTTL + "}", "7200000"}, []string{"0", "-1", `"60"`, "315360000001"}},
	{"x-max-length", []string{"0", "2", "{int8=2}", "{int16=3}", "{uint8=3}", "{uint16=3}"}, []string{"-1", `"2"`, "[1]"}},
	{"x-max-length-bytes", []string{"0", "10", "{int32=10}"}, []string{"-5", `"10"`, "{a=1}"}},
	{"x-overflow", []string{`"drop-head"`, `"reject-publish"`}, []string{`"other"`, "1"}},
	{"x-dead-letter-exchange", []string{`""`, `"x"`}, []string{"1", "false"}},
	{"x-dead-letter-routing-key", []string{`"k"`, `""`}, []string{"1"}},
	{"x-max-priority", []string{"0", "1", "{int8=5}", "5", "255"}, []string{"256", "-1", `"5"`}},
	{"x-single-active-consumer", []string{"true", "false"}, []string{"1", `"true"`}},
	{"x-queue-mode", []string{`"lazy"`, `"default"`}, []string{`"other"`, "1"}},
	{"x-queue-type", []string{`"classic"`, `"quorum"`}, []string{`"other"`, "1"}},
	{"x-queue-version", []string{"1", "2"}, []string{"3", `"2"`}},
	{"x-delivery-limit", []string{"0", "3"}, []string{"-1", `"3"`}},
	{"x-unknown", []string{"1", `"text"`}, []string{"{void=0}"}},
}

// arguments declares queues twice over, with good, bad and inequivalent arguments.
func arguments(w *writer) []move {
	declare := func(fields ...string) { w.step("A1", "queue.declare", `queue="a"`, join(fields)) }
	fresh := func() { w.step("A1", "queue.delete", `queue="a"`) }
	return []move{
		{6, func() {
			a := queueArguments[w.IntN(len(queueArguments))]
			some := func() string { return table("arguments", w.maybe(80, a.name+"="+w.oneOf(a.good...))) }
			fresh()
			declare(durable, some())
			declare(durable, some())
			declare(durable, table("arguments", a.name+"="+w.oneOf(a.bad...)))
		}},
		{3, func() {
			a := queueArguments[w.IntN(len(queueArguments))]
			fresh()
			declare(table("arguments", a.name+"="+w.oneOf(a.bad...)))
		}},
		{3, func() {
			var other string
			if a := queueArguments[w.IntN(len(queueArguments))]; a.name != "x-queue-type" {
				other = w.maybe(60, a.name+"="+w.oneOf(a.good...))
			}
			fresh()
			declare(w.flag(80, "durable"), w.flag(15, "exclusive"), w.flag(15, "auto-delete"), table("arguments", quorumType, other))
			declare(durable, table("arguments", w.maybe(50, quorumType), other))
		}},
		{1, func() {
			fresh()
			declare()
			w.consume("A1", "a", table("arguments", w.oneOf("x-priority=1", `x-priority="1"`, "x-priority=-3",
				"x-cancel-on-ha-failover=true", "x-cancel-on-ha-failover=1", "x-unknown=1")))
		}},
		{1, func() {
			fresh()
			declare()
			w.step("A1", "queue.bind", `queue="a"`, `exchange="amq.headers"`,
				table("arguments", w.oneOf(`x-match="any"`, `x-match="all-with-x"`, `x-match="some"`, "x-match=1")))
		}},
	}
}

// routing sends messages through a random graph of exchanges of every type.
func routing(w *writer) []move {
	exchanges := []string{"x", "y", "z"}
	declare := func(name string) {
		w.step("A1", "exchange.declare", w.text("exchange", name), w.text("type", "direct", "fanout", "topic", "topic", "headers"),
			w.flag(50, "durable"), w.flag(5, "internal"), table("arguments", w.maybe(35, w.text("alternate-exchange", "x", "y", "z", "missing", ""))))
	}
	for _, name := range exchanges {
		declare(name)
	}
	w.watch("a")
	w.watch("b")
	w.step("P1", "confirm.select")
	headers := func() string {
		return join([]string{w.maybe(50, "h=1", "h={int8=1}", `h="1"`, "h=2", "h={void=0}", "h=1.0"), w.maybe(40, `i="v"`, `i={bytes="v"}`, "i=true"), w.maybe(20, "x-h=1")})
	}
	var bindings [][2]string
	bind := func(kind, ends string) {
		fields := join([]string{ends, w.text("routing-key", "a", "b", "a.b", "", "#", "*", "a.*", "a.#", "#.b", "*.*", "#.#", "a.#.b", "*.#"),
			table("arguments", headers(), w.maybe(60, w.text("x-match", "all", "any", "any", "all-with-x", "any-with-x")))})
		bindings = append(bindings, [2]string{kind, fields})
		w.step("A1", kind+".bind", fields)
	}
	return []move{
		{6, func() { bind("queue", join([]string{w.text("queue", "a", "b"), w.text("exchange", exchanges...)})) }},
		{3, func() {
			bind("exchange", join([]string{w.text("source", exchanges...), w.text("destination", exchanges...)}))
		}},
		{2, func() {
			if len(bindings) > 0 {
				b := bindings[w.IntN(len(bindings))]
				w.step("A1", b[0]+".unbind", b[1])
			}
		}},
		{1, func() {
			name := w.oneOf(exchanges...)
			w.step("A1", "exchange.delete", w.text("exchange", name))
			declare(name)
		}},
		{16, func() {
			w.step("P1", "basic.publish", w.text("exchange", "x", "y", "z", "x", "y", "z", ""),
				w.text("routing-key", "a", "b", "a.b", "", "a.c.b", ".", "a.", "*", "#"), w.flag(60, "mandatory"), w.body(),
				table("properties", table("headers", headers(), w.maybe(15, `CC=["a"]`, `CC=["b", "a.b"]`, "CC=[]"), w.maybe(15, `BCC=["b"]`, `BCC=["a", 1]`))))
		}},
	}
}

// lifetimes has exclusive and auto-delete things, and two connections that come and go.
func lifetimes(w *writer) []move {
	channel := func() string { return w.oneOf("A1", "A1", "A2", "B1") }
	queue := func() string { return w.text("queue", "a", "b") }
	kinds := map[string]string{"a": w.oneOf("exclusive=true", "exclusive=true, auto-delete=true", "exclusive=true, durable=true"),
		"b": w.oneOf("auto-delete=true", "auto-delete=true, durable=true")}
	exchange := func(field string) string { return w.text(field, "x", "y") }
	return []move{
		{8, func() {
			name := w.oneOf("a", "b")
			w.step(channel(), "queue.declare", w.text("queue", name), w.maybe(90, kinds[name]), w.flag(10, "passive"))
		}},
		{5, func() {
			w.step(channel(), "exchange.declare", exchange("exchange"), `type="fanout"`, "auto-delete=true")
		}},
		{4, func() {
			w.step(channel(), w.oneOf("queue.bind", "queue.bind", "queue.unbind"), queue(), exchange("exchange"))
		}},
		{2, func() {
			w.step(channel(), w.oneOf("exchange.bind", "exchange.unbind"), exchange("source"), exchange("destination"))
		}},
		{4, func() { w.step("C1", "exchange.declare", exchange("exchange"), "passive=true") }},
		{1, func() { w.step(channel(), "exchange.delete", exchange("exchange"), w.flag(50, "if-unused")) }},
		{4, func() { w.consume(channel(), w.oneOf("a", "b"), "no-ack=true", w.flag(20, "exclusive")) }},
		{3, w.cancel},
		{2, func() { w.step(channel(), w.oneOf("basic.get", "queue.purge"), queue()) }},
		{2, func() { w.step(channel(), "queue.delete", queue(), w.flag(30, "if-unused"), w.flag(30, "if-empty")) }},
		{2, func() { w.publishTo(w.oneOf("a", "b")) }},
		{2, func() { w.step(channel(), w.oneOf("channel.close", "connection.close", "socket.close")) }},
	}
}
