package bench

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/broker/internal/client"
	"github.com/warrenmq/warren/broker/internal/wire"
)

const (
	flushBytes = 128 << 10
	// A body starts with the run's id and the time of sending.
	stampBytes = 16
	confirmed  = time.Duration(-1)
)

// idBytes is the length of a message_id, in hexadecimal digits.
const idBytes = 32

// These are encoded properties. The second lacks the id at its end.
var (
	persistent       = []byte{0x10, 0, 2}
	persistentWithID = []byte{0x10, 0x80, 2, idBytes}
)

func appendRandomID(properties []byte) []byte {
	var id [idBytes / 2]byte
	binary.LittleEndian.PutUint64(id[:], rand.Uint64())
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
	return hex.AppendEncode(properties, id[:])
}

type publisher struct {
	*run
	*client.Conn
	meter
	number  int
	targets []string
	// room is raised when confirms have come.
	room  chan struct{}
	batch []time.Duration

	mu sync.Mutex
	// sentAt has the time of each message from the tag oldest on.
	sentAt      []time.Duration
	oldest      uint64
	unconfirmed int
}

func (r *run) newPublisher(ctx context.Context, number int) (*publisher, error) {
	c, targets, err := r.attach(ctx, number)
	if err != nil {
		return nil, err
	}
	p := &publisher{run: r, Conn: c, number: number, targets: targets, room: make(chan struct{}, 1), oldest: 1}
	return p, client.Call[*wire.ConfirmSelectOk](c, &wire.ConfirmSelect{})
}

// publish returns once ctx has ended or the run's messages are all sent.
func (p *publisher) publish(ctx context.Context) error {
	body := make([]byte, p.BodyBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body) // so that nothing on the way can compress it
	keys := make([][]byte, len(p.targets))
	for i, queue := range p.targets {
		keys[i] = []byte(queue)
	}
	method, header := wire.BasicPublish{Exchange: []byte(p.exchange)}, wire.ContentHeader{BodySize: uint64(len(body)), Properties: persistent}
	perFlush := max(1, flushBytes/(len(body)+100))
	var named []byte

	for sent := 0; ctx.Err() == nil; {
		times, exhausted := p.reserve(ctx, sent, perFlush)
		for _, at := range times {
			if len(body) >= stampBytes {
				binary.LittleEndian.PutUint64(body, p.id)
				binary.LittleEndian.PutUint64(body[8:], uint64(at))
			}
			if p.Deduplicate {
				named = appendRandomID(append(named[:0], persistentWithID...))
				header.Properties = named
			}
			method.RoutingKey = keys[(p.number+sent)%len(keys)]
			p.Out.Method(client.Channel, &method)
			p.Out.Header(client.Channel, header)
			p.Out.Body(client.Channel, body, p.FrameMax)
			sent++
		}
		if err := p.Flush(); err != nil || exhausted {
			return err
		}
	}
	return nil
}

// due returns when a message is to be sent. The publishers take turns, so that they do not send in bursts.
func (p *publisher) due(message int) time.Duration {
	turn := float64(message) + float64(p.number)/float64(p.Publishers)
	return time.Duration(turn / float64(p.Rate) * float64(time.Second))
}

// reserve waits until some messages may be sent, and returns their times, which are valid until its next call.
func (p *publisher) reserve(ctx context.Context, sent, most int) (times []time.Duration, exhausted bool) {
	if p.Rate > 0 {
		time.Sleep(p.due(sent) - p.now())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.unconfirmed == p.Window && ctx.Err() == nil {
		p.mu.Unlock()
		select {
		case <-p.room:
		case <-ctx.Done():
		}
		p.mu.Lock()
	}
	p.batch = p.batch[:0]
	for now := p.now(); len(p.batch) < min(most, p.Window-p.unconfirmed); {
		at := now
		if p.Rate > 0 {
			if at = p.due(sent + len(p.batch)); at > now {
				break
			}
		}
		if exhausted = p.Messages > 0 && p.unsent.Add(-1) < 0; exhausted {
			break
		}
		p.batch = append(p.batch, at)
	}
	p.sentAt, p.unconfirmed = append(p.sentAt, p.batch...), p.unconfirmed+len(p.batch)
	return p.batch, exhausted
}

// collect takes confirms until the connection ends.
func (p *publisher) collect() error {
	for {
		switch _, method, err := p.Next(); m := method.(type) {
		case *wire.BasicAck:
			p.settle(m.DeliveryTag, m.Multiple, true)
		case *wire.BasicNack:
			p.settle(m.DeliveryTag, m.Multiple, false)
		default:
			if err != nil {
				return err
			}
		}
	}
}

func (p *publisher) settle(tag uint64, multiple, accepted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if tag < p.oldest || tag-p.oldest >= uint64(len(p.sentAt)) {
		return
	}
	settled := p.sentAt[:tag-p.oldest+1]
	if !multiple {
		settled = settled[len(settled)-1:]
	}
	now, before := p.now(), p.unconfirmed
	p.tallying.Lock()
	for i, at := range settled {
		if at == confirmed {
			continue
		}
		if settled[i], p.unconfirmed = confirmed, p.unconfirmed-1; accepted {
			p.record(now - at)
		} else {
			p.refused++
		}
	}
	p.tallying.Unlock()
	done := slices.IndexFunc(p.sentAt, func(at time.Duration) bool { return at != confirmed })
	if done < 0 {
		done = len(p.sentAt)
	}
	p.sentAt, p.oldest = p.sentAt[done:], p.oldest+uint64(done)
	p.settled(&p.unsettled, before-p.unconfirmed)
	select {
	case p.room <- struct{}{}:
	default:
	}
}
