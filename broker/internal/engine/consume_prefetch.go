package engine

import (
	"math"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// credit counts unacknowledged deliveries against a prefetch limit. Zero is no limit.
type credit struct{ limit, held int }

func (c credit) spent() bool { return c.left() == 0 }

func (c credit) left() int {
	if c.limit == 0 {
		return math.MaxInt32
	}
	return max(c.limit-c.held, 0)
}

func (ch *channel) qos(m *wire.BasicQos) *wire.Exception {
	if ch.session.guest != nil {
		ch.guestQos(m)
		return nil
	}
	if m.PrefetchSize != 0 {
		return wire.Errorf(wire.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
	}
	if !m.Global && !ch.sharesPrefetch && len(ch.byTag) > 0 && ch.session.isPyAMQP() {
		ch.sharesPrefetch, ch.prefetch = true, 0
		for _, c := range ch.byTag {
			c.credit.limit = 0
		}
	}
	if m.Global || ch.sharesPrefetch {
		ch.shared.limit = int(m.PrefetchCount)
	} else {
		ch.prefetch, ch.shared.limit = int(m.PrefetchCount), 0
	}
	ch.passOnPrefetch()
	ch.engine.offer(&ch.consumers)
	ch.reply(&wire.BasicQosOk{}, ticket{})
	return nil
}

// isPyAMQP reports whether the client is the library under Celery. Unless the
// server calls itself RabbitMQ, Celery takes global=false as the AMQP
// specification has it: one limit for the channel, which running consumers obey.
func (s *Session) isPyAMQP() bool {
	return s.client.Peer.Describe().ClientProperties["product"] == "py-amqp"
}
