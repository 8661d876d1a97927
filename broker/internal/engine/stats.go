package engine

import (
	"math"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/admin"
)

// This file counts what clients do. A front counts for its own clients, wherever their queues
// are, and an operator's list adds up the fronts. Only tallies that have changed lately are sampled.

// sampleInterval makes a rate the mean of the last 5 to 10 seconds.
const sampleInterval = 5 * time.Second

type event uint8

const (
	onPublish event = iota
	onPublishForConfirm
	onRoute
	onConfirm
	onReturn
	onDrop
	onDeliver
	onDeliverNoAck
	onGet
	onGetNoAck
	onGetEmpty
	onRedeliver
	onAck
	events
)

type counts [events]uint64

// tally is the counts of a channel, a queue, an exchange or a virtual host. Its
// counters are nil at first, and stand apart so that sampling keeps no closed connection in memory.
type tally struct{ *counters }

type counters struct {
	// samples is nil while the rates are zero.
	samples *samples
	counts  counts
}

func (t *tally) count(what event) uint64 {
	if t.counters == nil {
		return 0
	}
	return t.counts[what]
}

type samples struct{ older, newer counts }

// statsState is the part of a front that samples the rates, and keeps the node's own counts.
type statsState struct {
	sampled   []*counters
	sampler   reminder
	sampledAt time.Duration // of uptime
	churn     admin.Churn
	sizes     admin.Sizes
	// departed has the counts of virtual hosts that are deleted.
	departed counters
}

func (e *Engine) addCount(t *tally, what event, n uint64) {
	if t.counters == nil || t.samples == nil {
		e.startSampling(t)
	}
	t.counts[what] += n
}

func (e *Engine) startSampling(t *tally) {
	if t.counters == nil {
		t.counters = new(counters)
	}
	t.samples = &samples{t.counts, t.counts}
	if e.sampled = append(e.sampled, t.counters); len(e.sampled) == 1 && e.phase == serving {
		e.sampledAt, e.sampler.work = time.Since(e.started), e.sample
		e.remind(&e.sampler, sampleInterval)
	}
}

func (e *Engine) sample() {
	e.sampled = slices.DeleteFunc(e.sampled, func(t *counters) bool {
		if t.samples.newer == t.counts {
			t.samples = nil
			return true
		}
		*t.samples = samples{t.samples.newer, t.counts}
		return false
	})
	if e.sampledAt = e.uptime; len(e.sampled) > 0 {
		e.remind(&e.sampler, sampleInterval)
	}
}

// note counts for the channel and its virtual host.
func (ch *channel) note(what event, n uint64) {
	if s := ch.session; s.guest == nil {
		ch.engine.addCount(&ch.tally, what, n)
		ch.engine.addCount(&s.vhost.tally, what, n)
	}
}

// noteOn counts for a queue too.
func (ch *channel) noteOn(q *liveQueue, what event) {
	if ch.session.guest != nil {
		return
	}
	if q.tap != nil {
		q = q.tap.queue
	}
	ch.engine.addCount(&q.tally, what, 1)
	ch.note(what, 1)
}

// noteDelivery is for a consumer, or with none for a get.
func (ch *channel) noteDelivery(q *liveQueue, c *consumer, noAck, redelivered bool) {
	what := onDeliver
	switch {
	case c == nil && noAck:
		what = onGetNoAck
	case c == nil:
		what = onGet
	case noAck:
		what = onDeliverNoAck
	}
	if ch.noteOn(q, what); redelivered {
		ch.noteOn(q, onRedeliver)
	}
}

// noteRouting is for a message that has come to an exchange, or with none to the default one.
func (ch *channel) noteRouting(x *exchange, queues int) {
	t := &ch.session.vhost.defaultExchange
	if x != nil {
		t = &x.tally
	}
	ch.engine.addCount(t, onPublish, 1)
	t.counts[onRoute] += uint64(queues)
}

func (ch *channel) notePublish(bodyBytes uint64) {
	if s := ch.session; s.guest == nil && s.vhost.name != "" { // which is the monitor's
		ch.engine.sizes.Note(bodyBytes)
	}
	if ch.note(onPublish, 1); ch.confirming {
		ch.session.vhost.tally.counts[onPublishForConfirm]++
	}
}

// noteAnswers is for a confirm, which may stand for all the publishes since the last answer.
func (ch *channel) noteAnswers(through uint64) {
	ch.note(onConfirm, through-ch.answered)
	ch.answered = through
}

// countAndRate goes by the clock as of the last tick.
func (e *Engine) countAndRate(t *tally, kinds ...event) (count uint64, rate admin.Rate) {
	var recent uint64
	for _, what := range kinds {
		if count += t.count(what); t.counters != nil && t.samples != nil {
			recent += t.counts[what] - t.samples.older[what]
		}
	}
	window := sampleInterval + max(e.uptime-e.sampledAt, 0)
	return count, admin.Rate{Rate: math.Round(10*float64(recent)/window.Seconds()) / 10}
}

func (e *Engine) messageStats(t *tally) (s admin.MessageStats) {
	s.Publish, s.PublishDetails = e.countAndRate(t, onPublish)
	s.Confirm, s.ConfirmDetails = e.countAndRate(t, onConfirm)
	s.ReturnUnroutable, s.ReturnUnroutableDetails = e.countAndRate(t, onReturn)
	s.DropUnroutable, s.DropUnroutableDetails = e.countAndRate(t, onDrop)
	s.Deliver, s.DeliverDetails = e.countAndRate(t, onDeliver)
	s.DeliverNoAck, s.DeliverNoAckDetails = e.countAndRate(t, onDeliverNoAck)
	s.Get, s.GetDetails = e.countAndRate(t, onGet)
	s.GetNoAck, s.GetNoAckDetails = e.countAndRate(t, onGetNoAck)
	s.DeliverGet, s.DeliverGetDetails = e.countAndRate(t, onDeliver, onDeliverNoAck, onGet, onGetNoAck)
	s.GetEmpty, s.GetEmptyDetails = e.countAndRate(t, onGetEmpty)
	s.Redeliver, s.RedeliverDetails = e.countAndRate(t, onRedeliver)
	s.Ack, s.AckDetails = e.countAndRate(t, onAck)
	return s
}

// statsIfAny returns nil if nothing has been counted, since RabbitMQ then leaves the field out.
func (e *Engine) statsIfAny(t *tally) *admin.MessageStats {
	if t.counters == nil {
		return nil
	}
	return new(e.messageStats(t))
}

// exchangeStats is like statsIfAny.
func (e *Engine) exchangeStats(t *tally) *admin.ExchangeStats {
	if t.counters == nil {
		return nil
	}
	var s admin.ExchangeStats
	s.PublishIn, s.PublishInDetails = e.countAndRate(t, onPublish)
	s.PublishOut, s.PublishOutDetails = e.countAndRate(t, onRoute)
	return &s
}

func sumExchangeStats(some *admin.ExchangeStats, more admin.ExchangeStats) *admin.ExchangeStats {
	if some != nil {
		more.PublishIn, more.PublishInDetails.Rate = more.PublishIn+some.PublishIn, more.PublishInDetails.Rate+some.PublishInDetails.Rate
		more.PublishOut, more.PublishOutDetails.Rate = more.PublishOut+some.PublishOut, more.PublishOutDetails.Rate+some.PublishOutDetails.Rate
	}
	return &more
}

// sumStats takes nil for none.
func sumStats(some, more *admin.MessageStats) *admin.MessageStats {
	if some == nil {
		return more
	} else if more != nil {
		some.Add(*more)
	}
	return some
}
