package sweep_test

import (
	"cmp"
	"maps"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
)

const priorities = 3

// model is what clients' entries add up to. It knows nothing of moves, trims or checkpoints.
type model struct {
	definitions
	queues []*queue // by id
}

type definitions struct {
	vhosts      map[string]bool
	passwords   map[string]string
	permissions map[store.Grantee]store.Permission
	exchanges   map[store.ExchangeName]store.Exchange
	links       map[store.ExchangeBinding]struct{}
	lastQueue   store.QueueID
}

type queue struct {
	store.QueueDefinition
	bindings map[store.Binding]struct{}
	lanes    [priorities]lane
}

type lane struct {
	messages    []message
	end, marked store.Seq
}

type message struct {
	content
	seq      store.Seq
	deadline store.Deadline
	returns  uint32
	// block has the entry that enqueued it.
	block uint64
}

// content stands for a body that is like no other. The id is the routing key too.
type content struct {
	id    uint32
	bytes int
}

func (c content) appendBody(body []byte) []byte {
	for i := range c.bytes {
		body = append(body, byte(c.id>>(i%2*8))+byte(i))
	}
	return body
}

// change is what one entry means.
type change func(*model)

func newModel() *model { return observe(store.New(nil, 0)) }

// observe returns what an engine knows as it starts: all but where the messages lie, and what is in them.
func observe(s *store.Store) *model {
	m := &model{definitions: definitionsOf(s)}
	for _, id := range slices.Sorted(maps.Keys(s.Queues)) {
		stored := s.Queues[id]
		q := m.declare(stored.QueueDefinition)
		maps.Copy(q.bindings, stored.Bindings)
		for priority := range q.lanes {
			l, index := &q.lanes[priority], stored.Index.Lane(uint8(priority))
			l.end, l.marked = max(l.end, index.End()), index.Marked()
			for seq, _, found := index.Peek(0); found; seq, _, found = index.Peek(seq + 1) {
				l.messages = append(l.messages, message{seq: seq, returns: index.Returns(seq)})
			}
		}
	}
	return m
}

func definitionsOf(s *store.Store) definitions {
	d := definitions{map[string]bool{}, map[string]string{}, maps.Clone(s.Permissions), maps.Clone(s.Exchanges), maps.Clone(s.ExchangeBindings), s.LastQueueID}
	for name := range s.Vhosts {
		d.vhosts[name] = true
	}
	for name, user := range s.Users {
		d.passwords[name] = string(user.PasswordHash)
	}
	return d
}

func (d definitions) equal(other definitions) bool {
	return maps.Equal(d.vhosts, other.vhosts) && maps.Equal(d.passwords, other.passwords) && maps.Equal(d.permissions, other.permissions) &&
		maps.Equal(d.exchanges, other.exchanges) && maps.Equal(d.links, other.links) && d.lastQueue == other.lastQueue
}

func (m *model) declare(definition store.QueueDefinition) *queue {
	q := &queue{QueueDefinition: definition, bindings: map[store.Binding]struct{}{}}
	for priority := range q.lanes {
		q.lanes[priority].end = store.FirstSeq(uint8(priority))
	}
	m.deleteQueue(q.ID)
	m.queues, m.lastQueue = append(m.queues, q), max(m.lastQueue, q.ID)
	return q
}

// queue returns one that belongs nowhere, if it has been deleted.
func (m *model) queue(id store.QueueID) *queue {
	for _, q := range m.queues {
		if q.ID == id {
			return q
		}
	}
	return &queue{bindings: map[store.Binding]struct{}{}}
}

func (m *model) lane(id store.QueueID, seq store.Seq) *lane {
	return &m.queue(id).lanes[seq.Priority()]
}

func (m *model) deleteQueue(id store.QueueID) {
	m.queues = slices.DeleteFunc(m.queues, func(q *queue) bool { return q.ID == id })
}

func (m *model) deleteExchange(x store.ExchangeName) {
	delete(m.exchanges, x)
	maps.DeleteFunc(m.links, func(b store.ExchangeBinding, _ struct{}) bool {
		return b.To == x || b.To.Vhost == x.Vhost && b.Exchange == x.Name
	})
	for _, q := range m.queues {
		maps.DeleteFunc(q.bindings, func(b store.Binding, _ struct{}) bool { return q.Vhost == x.Vhost && b.Exchange == x.Name })
	}
}

func (m *model) deleteVhost(name string) {
	delete(m.vhosts, name)
	m.queues = slices.DeleteFunc(m.queues, func(q *queue) bool { return q.Vhost == name })
	maps.DeleteFunc(m.permissions, func(g store.Grantee, _ store.Permission) bool { return g.Vhost == name })
	for x := range m.exchanges {
		if x.Vhost == name {
			m.deleteExchange(x)
		}
	}
}

func (m *model) deleteUser(name string) {
	delete(m.passwords, name)
	maps.DeleteFunc(m.permissions, func(g store.Grantee, _ store.Permission) bool { return g.User == name })
}

func (l *lane) search(seq store.Seq) (int, bool) {
	return slices.BinarySearchFunc(l.messages, seq, func(m message, seq store.Seq) int { return cmp.Compare(m.seq, seq) })
}

// find returns nil for a message that has gone.
func (l *lane) find(seq store.Seq) *message {
	if i, found := l.search(seq); found {
		return &l.messages[i]
	}
	return nil
}

// put meets a number twice only after an active has lost blocks.
func (l *lane) put(m message) {
	if m.seq >= l.end {
		l.messages, l.end = append(l.messages, m), m.seq+1
	} else if i, found := l.search(m.seq); found {
		l.messages[i] = m
	} else {
		l.messages = slices.Insert(l.messages, i, m)
	}
}

func (l *lane) remove(span store.Span) {
	from, _ := l.search(span.From)
	to, _ := l.search(span.To)
	l.messages = slices.Delete(l.messages, from, to)
}

// block is a payload, and what it means.
type block struct {
	payload []byte
	// ends has the offset at which each entry ends.
	ends       []int
	changes    []change
	losses     []store.Loss
	trimsBelow uint64
}

// oracle is the committed log, which no fault can harm.
type oracle struct {
	blocks []*block
	losses []store.Loss
	// diverged is set once a node that had skipped blocks has been the active.
	diverged bool
}

func (o *oracle) Read(number uint64) ([]byte, error) { return o.blocks[number-1].payload, nil }

func (o *oracle) commit(b *block) {
	o.blocks, o.losses = append(o.blocks, b), append(o.losses, b.losses...)
	o.diverged = o.diverged || slices.ContainsFunc(b.losses, func(loss store.Loss) bool { return loss.Queue == "" })
}

// cursor is the model as of some block.
type cursor struct {
	model   *model
	applied uint64
}

func (c *cursor) at(o *oracle, number uint64) *model {
	if c.model == nil || number < c.applied {
		*c = cursor{model: newModel()}
	}
	for ; c.applied < number; c.applied++ {
		for _, apply := range o.blocks[c.applied].changes {
			apply(c.model)
		}
	}
	return c.model
}
