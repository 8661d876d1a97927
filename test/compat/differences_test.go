package compat

import (
	"regexp"
	"testing"

	"github.com/warrenmq/warren/test/compat/internal/differential"
)

// A knownDifference has a row in docs/compatibility.md. It is hidden as narrowly as
// it can be: by rewriting what one broker or both sent, or else by leaving out steps.
type knownDifference struct {
	rabbitMQ, warren, both rewrite
	avoid                  string
}

type rewrite struct{ pattern, replacement string }

// deliberate is where Warren parts from every RabbitMQ.
var deliberate = []knownDifference{
	// A quorum queue counts as a consumer whoever holds one of its messages.
	{both: rewrite{`^(queue "quorum" has \d+ ready), \d+ consumers`, "$1"}},
	// Warren keeps an integer argument's value, and not its width.
	{both: rewrite{`(reply-text=.*type(?: '| |,|_in_header,\S+,))(?:un)?(?:signed)?(?:int|byte|short|long)\b`, "${1}integer"}},
	// Tables and arrays are not quoted in Erlang's notation.
	{both: rewrite{`'[^']*[\[{][^']*'( of type| but current)`, "'*'$1"}},
	// RabbitMQ calls a type unknown if its name happens to be an Erlang atom, and else invalid.
	{rabbitMQ: rewrite{`invalid exchange type`, "unknown exchange type"}},
	// RabbitMQ gives each direct reply the same delivery tag.
	{rabbitMQ: rewrite{`delivery-tag=\d+, (routing-key="amq.rabbitmq.reply-to)`, "$1"}},
}

// refusedTransactions leaves out the queue that refuses a part of a transaction. In
// active-active, that gives back the deliveries which the transaction has settled.
var refusedTransactions = regexp.MustCompile(`^A1 queue.declare queue="b".*\{x-max-length=1, x-overflow="reject`)

var bySeries = map[string][]knownDifference{
	"3.13": {
		// Error texts turn names into Latin-1.
		{avoid: `queue="é"`},
		// An expiration is rewritten in its shortest form.
		{avoid: `expiration="\+`},
		// A dead letter keeps its CC header despite x-dead-letter-routing-key.
		{both: rewrite{`CC=\[[^]]*\], (.*x-death)`, "$1"}},
	},
	// Warren follows 3.13.
	"3.10": {
		// There are no x-last-death headers. Two of the three repeat the newest x-death entry.
		{
			rabbitMQ: rewrite{
				`(x-death=\[\{[^}]*(queue="\w*"), (reason="\w*").*x-first-death-reason="\w*")`,
				"$1, x-last-death-$2, x-last-death-$3",
			},
			warren: rewrite{`, x-last-death-exchange="\w*"`, ""},
		},
		// A headers exchange takes 1.0 for 1.
		{avoid: `h=1\.0`},
		// Cancelling a single active consumer can cancel the next one too.
		{avoid: `^S\d basic.cancel`},
		// A quorum queue's first delivery has a count.
		{rabbitMQ: rewrite{`, properties=\{headers=\{x-delivery-count=0\}\}|, headers=\{x-delivery-count=0\}|, x-delivery-count=0`, ""}},
		// A message that reaches its delivery limit raises its consumer's prefetch.
		{avoid: `^Q1 .*requeue=true`},
		// A refusal does not name the permission.
		{warren: rewrite{`ACCESS_REFUSED - (?:configure|write|read) access`, "ACCESS_REFUSED - access"}},
		// An unknown exchange type closes the connection.
		{avoid: `exchange.declare .*type="(|x-unknown|Direct)"`},
	},
}

func (b *brokers) allowKnownDifferences(t *testing.T, series string) {
	t.Helper()
	if bySeries[series] == nil {
		t.Fatalf("this test knows RabbitMQ 3.10 and 3.13, not %s", series)
	}
	for _, known := range append(bySeries[series], deliberate...) {
		addRewrites(&b.Reference, known.rabbitMQ, known.both)
		addRewrites(&b.Subject, known.warren, known.both)
		if known.avoid != "" {
			b.avoided = append(b.avoided, regexp.MustCompile(known.avoid))
		}
	}
}

func addRewrites(broker *differential.Broker, rewrites ...rewrite) {
	for _, r := range rewrites {
		if r.pattern != "" {
			broker.Rewrites = append(broker.Rewrites, differential.Rewrite{Pattern: regexp.MustCompile(r.pattern), Replacement: r.replacement})
		}
	}
}
