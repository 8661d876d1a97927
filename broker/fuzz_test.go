package broker_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/wire"
)

func framed(channel uint16, methods ...wire.Method) []byte {
	var frames wire.Encoder
	for _, m := range methods {
		frames.Method(channel, m)
	}
	return flushed(&frames)
}

func framedMessage(exchange, key string, p wire.Properties) []byte {
	var frames wire.Encoder
	frames.Method(1, &wire.BasicPublish{Exchange: []byte(exchange), RoutingKey: []byte(key), Mandatory: true})
	frames.Header(1, wire.ContentHeader{BodySize: 2, Properties: must(p.Append(nil))})
	frames.Body(1, []byte("hi"), rawFrameMax)
	frames.Heartbeat()
	return flushed(&frames)
}

func flushed(frames *wire.Encoder) []byte {
	var stream bytes.Buffer
	check(frames.Flush(&stream))
	return stream.Bytes()
}

func fuzzLogin(mechanism, response string) []byte {
	return slices.Concat([]byte(wire.ProtocolHeader),
		framed(0, &wire.ConnectionStartOk{Mechanism: mechanism, Response: response, ClientProperties: wire.Table{"capabilities": wire.Table{"consumer_cancel_notify": true}}},
			&wire.ConnectionTuneOk{FrameMax: wire.MinFrameBytes}, &wire.ConnectionOpen{VirtualHost: "fuzz"}),
		framed(1, &wire.ChannelOpen{}))
}

func fuzzConversations() [][]byte {
	headers := must(wire.EncodeTable(wire.Table{"CC": []any{"q"}, "BCC": []any{"dead"}, "k": "v", "x-death": []any{wire.Table{"queue": "q", "reason": "expired", "count": int64(1)}}}))
	message := framedMessage("x", "a.b", wire.Properties{Headers: headers, Priority: 1, Expiration: []byte("1"), UserID: []byte("app")})
	topology := func(exchangeType string, arguments wire.Table) []byte {
		return framed(1, &wire.ExchangeDeclare{Exchange: "x", Type: exchangeType, Arguments: wire.Table{"alternate-exchange": "amq.fanout"}},
			&wire.ExchangeBind{Destination: "amq.fanout", Source: "x", RoutingKey: "#"}, &wire.QueueDeclare{Queue: "dead"},
			&wire.QueueDeclare{Queue: "q", Durable: true, Arguments: arguments},
			&wire.QueueBind{Exchange: "x", RoutingKey: "a.*", Arguments: wire.Table{"x-match": "any", "k": "v"}})
	}
	return [][]byte{
		slices.Concat(topology("topic", wire.Table{"x-max-length": int64(1), "x-dead-letter-exchange": "x", "x-max-priority": int64(2)}),
			framed(1, &wire.ConfirmSelect{}), message, message,
			framed(1, &wire.BasicGet{}, &wire.BasicReject{DeliveryTag: 1}, &wire.QueuePurge{}, &wire.QueueDelete{}, &wire.ExchangeDelete{Exchange: "x"})),
		slices.Concat(topology("headers", wire.Table{"x-queue-type": "quorum", "x-delivery-limit": int64(1), "x-single-active-consumer": true}),
			framed(1, &wire.TxSelect{}, &wire.BasicQos{PrefetchCount: 1}), message,
			framed(1, &wire.TxCommit{}, &wire.BasicGet{}, &wire.BasicConsume{ConsumerTag: "c", Arguments: wire.Table{"x-priority": int64(1)}},
				&wire.BasicAck{DeliveryTag: 1}, &wire.TxRollback{}, &wire.BasicRecover{Requeue: true}, &wire.BasicCancel{ConsumerTag: "c"}, &wire.ChannelClose{})),
		slices.Concat(framed(1, &wire.BasicConsume{Queue: "amq.rabbitmq.reply-to", NoAck: true}, &wire.QueueDeclare{Exclusive: true, Arguments: wire.Table{"x-expires": int64(1)}}),
			framedMessage("", "nowhere", wire.Properties{ReplyTo: []byte("amq.rabbitmq.reply-to")}),
			framed(0, &wire.ConnectionUpdateSecret{}, &wire.ConnectionClose{})),
	}
}

// FuzzConnection sends a running broker any bytes, before or after a login.
// It must see the client out, and be fit to go on.
func FuzzConnection(f *testing.F) {
	plain := fuzzLogin("PLAIN", "\x00app\x00secret")
	f.Add(false, plain)
	f.Add(false, fuzzLogin("AMQPLAIN", string(must(wire.EncodeTable(wire.Table{"LOGIN": "app", "PASSWORD": "secret"})))))
	f.Add(false, fuzzLogin("EXTERNAL", ""))
	for _, conversation := range fuzzConversations() {
		f.Add(true, conversation)
	}
	s := startSite(f, broker.Config{CertificateLogin: true})
	s.enrol("app", "fuzz", "", "", "")

	f.Fuzz(func(t *testing.T, logIn bool, stream []byte) {
		ctx := t.Context()
		check(s.PutVhost(ctx, admin.Vhost{Name: "fuzz"}))
		check(s.SetPermission(ctx, admin.Permission{User: "app", Vhost: "fuzz", Configure: ".*", Write: ".*", Read: "^(?!secret)"}))
		if logIn {
			stream = slices.Concat(plain, stream)
		}
		socket := must(net.Dial("tcp", s.address)).(*net.TCPConn)
		defer socket.Close()
		check(socket.SetDeadline(time.Now().Add(patience)))
		go func() {
			_, _ = socket.Write(stream) // the broker may hang up first
			_ = socket.CloseWrite()
		}()
		if _, err := io.Copy(io.Discard, socket); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal("the broker did not hang up")
		}
		asJSON([]any{must(s.Queues(ctx, "fuzz")), must(s.Exchanges(ctx, "fuzz")), must(s.Bindings(ctx, "fuzz"))})
		check(s.DeleteVhost(ctx, "fuzz"))
	})
}
