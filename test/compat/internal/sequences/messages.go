package sequences

const quorumType = `x-queue-type="quorum"`

// properties passes every property and field type, and bodies of many frames, through a dead-letter move.
func properties(w *writer) []move {
	w.watch("dead")
	w.step("A1", "queue.declare", `queue="a"`, w.flag(50, "durable"), `arguments={x-dead-letter-exchange="", x-dead-letter-routing-key="dead"}`)
	publish := func(fields ...string) {
		w.step("P1", "basic.publish", w.text("routing-key", "a", "a", "a", "nowhere"), "mandatory=true", join(fields))
	}
	return []move{
		{6, func() {
			publish(w.maybe(90, w.body()), w.maybe(20, w.number("repeat", 2044, 2045, 100000)), table("properties",
				w.maybe(30, `content-type="text/plain"`, `content-type=""`), w.maybe(30, `content-encoding="gzip"`),
				w.maybe(50, w.number("delivery-mode", 1, 2)), w.maybe(30, w.number("priority", 0, 9, 255)),
				w.maybe(30, `correlation-id="é"`), w.maybe(30, `reply-to="b"`), w.maybe(30, w.text("expiration", longTTL)),
				w.maybe(30, `message-id="id"`), w.maybe(30, "timestamp=1700000000"), w.maybe(30, `type="t"`),
				w.maybe(30, `user-id="app"`), w.maybe(30, `app-id="app"`), w.maybe(10, `cluster-id="c"`),
				w.maybe(70, "headers={}", `headers={a=true, b=-1, c=1.5, d="", e=[1, "two", [3]], f={g={h=1}}}`,
					"headers={a={int8=255}, b={uint8=255}, c={int16=7}, d={uint16=7}, e={int32=7}, f={uint32=7}}",
					`headers={a={float32=1069547520}, b={decimal=8589934715}, c={timestamp=1}, d={void=0}, e={bytes="x"}}`)))
		}},
		{2, func() {
			publish(w.body(), table("properties", w.oneOf(`user-id="other"`, `user-id=""`,
				w.text("expiration", "", "soon", "-1", "1.5", "100 ", "+"+longTTL, "315360000001"), `headers={CC="a"}`, "headers={BCC=1}")))
		}},
		{1, func() { w.step("P1", "confirm.select", w.flag(30, "no-wait")) }},
		{5, func() {
			w.get("A1", "a")
			w.settle("A1")
		}},
	}
}

// limits fills a queue past its length, with and without priorities.
func limits(w *writer) []move {
	w.watch("dead")
	w.step("A1", "queue.declare", `queue="a"`, w.flag(50, "durable"), table("arguments",
		w.maybe(70, w.number("x-max-length", 0, 1, 2, 3)), w.maybe(30, w.number("x-max-length-bytes", 0, 5, 9)),
		w.maybe(70, w.overflow("x-overflow")), w.maybe(40, w.number("x-max-priority", 1, 3)), w.maybe(15, `x-queue-mode="lazy"`),
		w.maybe(70, `x-dead-letter-exchange="", x-dead-letter-routing-key="dead"`)))
	w.step("P1", "confirm.select")
	w.step("A1", "basic.qos", w.number("prefetch-count", 1, 2))
	return []move{
		{14, func() { w.publishTo("a", w.maybe(70, w.number("priority", 0, 1, 2, 3, 9))) }},
		{1, func() { w.publishTo("a", `headers={CC=["dead"]}`) }},
		{5, func() { w.get("A1", "a") }},
		{5, func() { w.settle("A1") }},
		{1, func() { w.consume("A1", "a") }},
		{2, w.cancel},
		{1, func() { w.step("A1", "queue.purge", `queue="a"`) }},
	}
}

// deadLetters passes messages round a ring of queues, by rejection, TTL 0 and overflow.
func deadLetters(w *writer) []move {
	w.step("A1", "exchange.declare", `exchange="x"`, `type="direct"`)
	w.watch("dead")
	w.step("A1", "queue.bind", `queue="dead"`, `exchange="x"`, w.text("routing-key", "a", "b", "dead"))
	for _, name := range []string{"a", "b"} {
		w.step("A1", "queue.declare", w.text("queue", name), w.flag(50, "durable"), table("arguments",
			w.text("x-dead-letter-exchange", "", "", "x", "x", "x", "missing"), w.maybe(70, w.text("x-dead-letter-routing-key", "a", "b", "dead")),
			w.maybe(35, "x-message-ttl=0", "x-message-ttl="+longTTL), w.maybe(25, w.number("x-max-length", 0, 2))))
		w.step("A1", "queue.bind", w.text("queue", name), `exchange="x"`, w.text("routing-key", name))
	}
	w.step("P1", "confirm.select")
	return []move{
		{8, func() {
			w.publishTo(w.oneOf("a", "b"), w.maybe(25, w.text("expiration", "0", longTTL)),
				table("headers", w.maybe(20, "h=1"), w.maybe(15, `CC=["dead"]`, `CC=["other"]`), w.maybe(15, `BCC=["dead"]`, `BCC=["other"]`)))
		}},
		{8, func() {
			w.get("A1", "a", "b")
			w.step("A1", "basic.reject", "held=0", w.flag(15, "requeue"))
		}},
		{1, func() { w.step("A1", "queue.purge", w.text("queue", "a", "b")) }},
	}
}
