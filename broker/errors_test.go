package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warrenmq/warren/broker/internal/wire"
)

func TestRefusals(t *testing.T) {
	t.Parallel()
	n := start(t)
	owner := n.client()
	owner.declare("q", "busy")
	owner.fill("q", 1)
	must(owner.QueueDeclare("private", false, false, true, false, nil))
	must(owner.Consume("busy", "", false, true, false, false, nil))
	check(owner.ExchangeDeclare("x", "direct", true, false, false, false, nil))
	check(owner.QueueBind("q", "", "x", false, nil))

	for _, c := range []struct {
		method wire.Method
		want   string
	}{
		{&wire.QueueDeclare{Queue: "none", Passive: true}, "404 NOT_FOUND - no queue 'none' in vhost '/'"},
		{&wire.QueueDeclare{Queue: "q"}, "406 PRECONDITION_FAILED - inequivalent arg 'durable' for queue 'q' in vhost '/': received 'false' but current is 'true'"},
		{&wire.QueueDeclare{Queue: "q", Durable: true, Arguments: wire.Table{"x-queue-type": "quorum"}}, "406 PRECONDITION_FAILED - inequivalent arg 'x-queue-type' for queue 'q'"},
		{&wire.QueueDeclare{Queue: "amq.mine"}, "403 ACCESS_REFUSED - queue name 'amq.mine' contains reserved prefix 'amq.*'"},
		{&wire.QueueDeclare{Queue: "private", Exclusive: true}, "405 RESOURCE_LOCKED - cannot obtain exclusive access to locked queue 'private' in vhost '/'"},
		{&wire.QueueDeclare{Arguments: wire.Table{"x-queue-type": "stream"}}, "540 NOT_IMPLEMENTED - Warren does not support streams"},
		{&wire.QueueDelete{Queue: "q", IfEmpty: true}, "406 PRECONDITION_FAILED - queue 'q' in vhost '/' not empty"},
		{&wire.QueueDelete{Queue: "busy", IfUnused: true}, "406 PRECONDITION_FAILED - queue 'busy' in vhost '/' in use"},
		{&wire.QueueDeclare{Passive: true}, "404 NOT_FOUND - no queue '' in vhost '/'"},
		{&wire.QueueBind{}, "404 NOT_FOUND - no previously declared queue"},
		{&wire.QueuePurge{}, "404 NOT_FOUND - no previously declared queue"},
		{&wire.QueueBind{Queue: "q"}, "403 ACCESS_REFUSED - operation not permitted on the default exchange"},
		{&wire.QueueBind{Queue: "q", Exchange: "none"}, "404 NOT_FOUND - no exchange 'none' in vhost '/'"},
		{&wire.ExchangeDeclare{Exchange: "x", Type: "topic"}, "406 PRECONDITION_FAILED - inequivalent arg 'type' for exchange 'x' in vhost '/': received 'topic' but current is 'direct'"},
		{&wire.ExchangeDeclare{Exchange: "y", Type: "odd"}, "406 PRECONDITION_FAILED - unknown exchange type 'odd'"},
		{&wire.ExchangeDelete{Exchange: "x", IfUnused: true}, "406 PRECONDITION_FAILED - exchange 'x' in vhost '/' in use"},
		{&wire.ExchangeDelete{Exchange: "amq.topic"}, "403 ACCESS_REFUSED - deletion of system exchange 'amq.topic' in vhost '/' not allowed"},
		{&wire.QueueDeclare{Queue: "q", Durable: true, Arguments: wire.Table{"x-message-ttl": int64(1)}}, "406 PRECONDITION_FAILED - inequivalent arg 'x-message-ttl' for queue 'q'"},
		{&wire.QueueDeclare{Queue: "new", Arguments: wire.Table{"x-expires": int64(0)}}, "406 PRECONDITION_FAILED - invalid arg 'x-expires' for queue 'new' in vhost '/': {value_zero,0}"},
		{&wire.QueueDeclare{Queue: "amq.rabbitmq.reply-to.gone"}, "404 NOT_FOUND - no queue 'amq.rabbitmq.reply-to.gone'"},
		{&wire.QueueBind{Queue: "q", Exchange: "amq.headers", Arguments: wire.Table{"x-match": "few"}}, `406 PRECONDITION_FAILED - Invalid x-match field value <<"few">>`},
		{&wire.ExchangeDeclare{Exchange: "x", Type: "direct", Durable: true, Arguments: wire.Table{"alternate-exchange": "y"}}, "406 PRECONDITION_FAILED - inequivalent arg 'alternate-exchange'"},
		{&wire.ExchangeBind{Source: "x"}, "403 ACCESS_REFUSED - operation not permitted on the default exchange"},
		{&wire.ExchangeBind{Source: "x", Destination: "none"}, "404 NOT_FOUND - no exchange 'none'"},
		{&wire.TxCommit{}, "406 PRECONDITION_FAILED - channel is not transactional"},
		{&wire.TxRollback{}, "406 PRECONDITION_FAILED - channel is not transactional"},
		{&wire.BasicConsume{Queue: "amq.rabbitmq.reply-to"}, "406 PRECONDITION_FAILED - reply consumer cannot acknowledge"},
		{&wire.BasicConsume{Queue: "q", Arguments: wire.Table{"x-priority": "high"}}, "406 PRECONDITION_FAILED - invalid arg 'x-priority'"},
		{&wire.BasicGet{Queue: "private"}, "405 RESOURCE_LOCKED"},
		{&wire.BasicConsume{Queue: "busy"}, "403 ACCESS_REFUSED - queue 'busy' in vhost '/' in exclusive use"},
		{&wire.BasicAck{DeliveryTag: 82}, "406 PRECONDITION_FAILED - unknown delivery tag 82"},
		{&wire.BasicQos{PrefetchSize: 1}, "540 NOT_IMPLEMENTED - prefetch_size!=0 (1)"},
		{&wire.BasicRecover{}, "540 NOT_IMPLEMENTED - requeue=false"},
		{&wire.BasicPublish{Immediate: true}, "540 NOT_IMPLEMENTED - immediate=true"},
		{&wire.ChannelOpen{}, "504 CHANNEL_ERROR - second 'channel.open' seen"},
		{&wire.BasicDeliver{}, "503 COMMAND_INVALID"},
	} {
		r := n.raw(0)
		r.out.Method(1, c.method)
		equal(t, "the cause", r.refusedWith(c.want), wire.IDOf(c.method))
	}
}

// refusedWith demands a close of the right scope, and that the rest still works.
func (r *raw) refusedWith(want string) (cause wire.MethodID) {
	r.t.Helper()
	var got string
	if want[0] == '5' {
		m := await[*wire.ConnectionClose](r)
		got, cause = fmt.Sprint(uint16(m.ReplyCode), " ", m.ReplyText), m.Cause
	} else {
		m := await[*wire.ChannelClose](r)
		got, cause = fmt.Sprint(uint16(m.ReplyCode), " ", m.ReplyText), m.Cause
		r.out.Method(1, &wire.ChannelCloseOk{})
		call[*wire.ChannelOpenOk](r, &wire.ChannelOpen{})
	}
	if !strings.HasPrefix(got, want) {
		r.t.Errorf("got %q, want %q", got, want)
	}
	return cause
}

func TestBadContent(t *testing.T) {
	n := start(t)
	header := func(r *raw, size uint64, p wire.Properties) {
		r.out.Method(1, &wire.BasicPublish{})
		r.out.Header(1, wire.ContentHeader{BodySize: size, Properties: must(p.Append(nil))})
	}
	for want, send := range map[string]func(r *raw){
		"404 NOT_FOUND - no exchange 'none'": func(r *raw) { r.publish(&wire.BasicPublish{Exchange: []byte("none")}, nil) },
		"404 NOT_FOUND - no exchange 'big'":  func(r *raw) { r.publish(&wire.BasicPublish{Exchange: []byte("big")}, make([]byte, 1<<20)) },
		"403 ACCESS_REFUSED - cannot publish to internal exchange": func(r *raw) {
			r.publish(&wire.BasicPublish{Exchange: []byte("amq.rabbitmq.trace")}, nil)
		},
		"406 PRECONDITION_FAILED - message size 134217729 is larger": func(r *raw) { header(r, 128<<20+1, wire.Properties{}) },
		"406 PRECONDITION_FAILED - user_id property set to 'root'":   func(r *raw) { header(r, 0, wire.Properties{UserID: []byte("root")}) },
		"501 FRAME_ERROR - cannot decode message properties":         func(r *raw) { header(r, 0, wire.Properties{Headers: []byte("\x01a?")}) },
		"406 PRECONDITION_FAILED - invalid expiration 'soon'":        func(r *raw) { header(r, 0, wire.Properties{Expiration: []byte("soon")}) },
		"406 PRECONDITION_FAILED - fast reply consumer does not exist": func(r *raw) {
			header(r, 0, wire.Properties{ReplyTo: []byte("amq.rabbitmq.reply-to")})
		},
		`406 PRECONDITION_FAILED - invalid message: {unacceptable_type_in_header,"CC",longstr}`: func(r *raw) {
			header(r, 0, wire.Properties{Headers: must(wire.EncodeTable(wire.Table{"CC": "q"}))})
		},
		"406 PRECONDITION_FAILED - the BCC header has 1025 routing keys": func(r *raw) {
			header(r, 0, wire.Properties{Headers: must(wire.EncodeTable(wire.Table{"BCC": make([]any, 1025)}))})
		},
		"501 FRAME_ERROR - the body is longer": func(r *raw) {
			header(r, 1, wire.Properties{})
			r.out.Body(1, []byte("two"), rawFrameMax)
		},
		"505 UNEXPECTED_FRAME - expected content body": func(r *raw) {
			header(r, 1, wire.Properties{})
			r.out.Method(1, &wire.BasicQos{})
		},
		"505 UNEXPECTED_FRAME - expected method frame": func(r *raw) { r.out.Body(1, []byte("x"), rawFrameMax) },
		"504 CHANNEL_ERROR - expected 'channel.open'":  func(r *raw) { r.out.Method(2, &wire.BasicQos{}) },
		"530 NOT_ALLOWED - channel number 2048":        func(r *raw) { r.out.Method(2048, &wire.ChannelOpen{}) },
		"501 FRAME_ERROR - type 3: {frame_too_large":   func(r *raw) { r.out.Body(1, make([]byte, 2*rawFrameMax), 4*rawFrameMax) },
	} {
		r := n.raw(0)
		send(r)
		r.refusedWith(want)
	}
}
