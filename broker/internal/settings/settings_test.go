package settings

import (
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker/internal/wire"
)

func detail(err *wire.Exception) string {
	if err == nil {
		return ""
	}
	return err.Detail
}

func TestQueueArgumentsAreChecked(t *testing.T) {
	for _, c := range []struct {
		arguments wire.Table
		want      string
	}{
		{wire.Table{"x-message-ttl": int64(0), "x-queue-mode": "lazy", "unknown": true}, ""},
		{wire.Table{"x-queue-type": "quorum", "x-delivery-limit": int64(0)}, ""},
		{wire.Table{"x-message-ttl": "60"}, `invalid arg 'x-message-ttl' for Q: "expected integer, got longstr"`},
		{wire.Table{"x-message-ttl": int64(-1)}, "invalid arg 'x-message-ttl' for Q: {value_negative,-1}"},
		{wire.Table{"x-expires": int64(315360000001)}, "invalid arg 'x-expires' for Q: {value_too_large,315360000001}"},
		{wire.Table{"x-max-priority": int64(256)}, "invalid arg 'x-max-priority' for Q: {max_value_exceeded,256}"},
		{wire.Table{"x-overflow": "spill"}, "invalid arg 'x-overflow' for Q: invalid_overflow"},
		{wire.Table{"x-queue-type": "other"}, `invalid arg 'x-queue-type' for Q: "unsupported queue type 'other'"`},
		{wire.Table{"x-single-active-consumer": "yes"}, "invalid arg 'x-single-active-consumer' for Q: {unacceptable_type,longstr}"},
		{wire.Table{"x-dead-letter-exchange": true}, "invalid type 'bool' for arg 'x-dead-letter-exchange' in Q"},
		{wire.Table{"x-dead-letter-exchange": strings.Repeat("x", 256)}, `invalid arg 'x-dead-letter-exchange' for Q: "longer than 255 bytes"`},
		{wire.Table{"x-dead-letter-routing-key": "k"}, "invalid arg 'x-dead-letter-routing-key' for Q: routing_key_but_no_dlx_defined"},
		{wire.Table{"x-delivery-limit": int64(1)}, "invalid arg 'x-delivery-limit' for Q of queue type rabbit_classic_queue"},
		{wire.Table{"x-queue-type": "quorum", "x-max-priority": int64(1)}, "invalid arg 'x-max-priority' for Q of queue type rabbit_quorum_queue"},
	} {
		if got := detail(CheckQueue(&wire.QueueDeclare{Queue: "q", Durable: true, Arguments: c.arguments}, "Q")); got != c.want {
			t.Errorf("%v: got %q, want %q", c.arguments, got, c.want)
		}
	}
}

type named string

func (n named) String() string { return string(n) }

func TestEquivalence(t *testing.T) {
	current := wire.Table{"x-max-length": int64(2), "unknown": "a"}
	for _, c := range []struct {
		received wire.Table
		want     string
	}{
		{wire.Table{"x-max-length": int64(2), "x-queue-type": "classic", "x-delivery-limit": int64(1)}, ""},
		{wire.Table{"x-max-length": int64(3)}, "inequivalent arg 'x-max-length' for Q: received '3' but current is '2'"},
		{nil, "inequivalent arg 'x-max-length' for Q: received none but current is the value '2' of type 'signedint'"},
		{wire.Table{"x-max-length": int64(2), "x-queue-type": "quorum"}, "inequivalent arg 'x-queue-type' for Q: received the value 'quorum' of type 'longstr' but current is none"},
	} {
		same := Equivalence{Of: named("Q")}
		if same.QueueArguments(c.received, current); detail(same.Err) != c.want {
			t.Errorf("%v: got %q, want %q", c.received, detail(same.Err), c.want)
		}
	}
}

func TestArgumentsAndPoliciesMerge(t *testing.T) {
	arguments := wire.Table{"x-max-length": int64(5), "x-message-ttl": int64(10), "x-overflow": RejectPublish, "x-dead-letter-exchange": ""}
	policy := wire.Table{
		"max-length": int64(3), "message-ttl": int64(20), "expires": int64(Unlimited - 1), "delivery-limit": int64(2),
		"overflow": DropHead, "dead-letter-exchange": "x", "dead-letter-routing-key": "k",
	}
	q := ForQueue(arguments, policy)
	letters := q.DeadLetter
	q.DeadLetter = nil
	want := Queue{Overflow: RejectPublish, MaxLength: 3, MaxBytes: Unlimited, DeliveryLimit: Unlimited, MessageTTL: 10 * time.Millisecond, Expires: Forever, ConsumerTimeout: Forever}
	if q != want || letters.Exchange != "" || *letters.Key != "k" {
		t.Errorf("classic: %+v, %+v", q, letters)
	}
	arguments["x-queue-type"] = quorum
	if q := ForQueue(arguments, policy); q.Overflow != DropHead || q.DeliveryLimit != 2 {
		t.Errorf("quorum: %+v", q)
	}
}

func TestExpiration(t *testing.T) {
	for text, want := range map[string]string{
		"+5": "", "": "no_integer", "-": "no_integer", "x5": "no_integer", "1.5": `{leftover_string,".5"}`,
		"-1": "{value_negative,-1}", "99999999999999999999": "{value_too_large,99999999999999999999}",
	} {
		ttl, err := Expiration([]byte(text))
		if want == "" && ttl != 5*time.Millisecond || want != "" && detail(err) != "invalid expiration '"+text+"': "+want {
			t.Errorf("%q: got %v, %v", text, ttl, err)
		}
	}
}
