package store

// formatVersion names the entry layouts in this package.
const formatVersion = 1

// QueueID names a queue on its volume. It is never reused.
type QueueID uint64

// Arguments is a field table in its sorted encoding, so that == compares tables.
type Arguments string

// ExchangeName identifies an exchange.
type ExchangeName struct{ Vhost, Name string }

// Exchange is an exchange. Home has those that are Transient only while other nodes route by them.
type Exchange struct {
	ExchangeName
	Type                 string
	AutoDelete, Internal bool
	Arguments            Arguments
	Transient            bool
}

// QueueDefinition is what a queue was declared as.
type QueueDefinition struct {
	ID          QueueID
	Vhost, Name string
	AutoDelete  bool
	Arguments   Arguments
	// Home has queues that are Transient or have an Owner only while other nodes route by them, and never their messages.
	Transient bool
	Owner     Owner
	Transit   Transit
}

// Owner is the connection that has an exclusive queue.
type Owner struct {
	Host
	Session uint64
}

// Transit marks a queue that no client sees. It holds messages on their way to other volumes.
type Transit struct {
	// Stream numbers them by their places in this queue. It is zero for any other queue.
	Stream StreamID
	// Origin, if it is set, has numbered them so for the queue of the same name, which may have them already.
	Origin StreamID
	// Spooled messages were confirmed in a minority. The others are dead letters.
	Spooled bool
	// Insistent ones are kept for as long as they are refused or have no route.
	Insistent bool
}

// Lasting reports whether the queue outlasts the engine that made it, even if it is not mirrored.
func (q *QueueDefinition) Lasting() bool { return !q.Transient && !q.Exclusive() }

// Exclusive reports whether the queue has an owner.
func (q *QueueDefinition) Exclusive() bool { return q.Owner.Life != 0 }

// InTransit reports whether Transit is set.
func (q *QueueDefinition) InTransit() bool { return q.Transit.Stream != 0 }

// Binding ties a queue, or another exchange, to an exchange of its virtual host.
type Binding struct {
	Exchange, Key string
	Arguments     Arguments
}

// ExchangeBinding is a binding whose destination is an exchange.
type ExchangeBinding struct {
	To ExchangeName
	Binding
}

// AppendFormat adds the entry that founds a store.
func AppendFormat(buf []byte) []byte {
	b := begin(buf, kindFormat)
	b.number(formatVersion)
	return b.end(0)
}

// AppendExchange adds an entry that makes an exchange.
func AppendExchange(buf []byte, x Exchange) []byte {
	b := begin(buf, kindExchange)
	b.text(x.Vhost)
	b.text(x.Name)
	b.text(x.Type)
	b.flag(x.AutoDelete)
	b.flag(x.Internal)
	b.text(string(x.Arguments))
	if x.Transient {
		b.flag(true)
	}
	return b.end(0)
}

func (s *scanner) exchangeName() ExchangeName { return ExchangeName{s.text(), s.text()} }

func (s *scanner) exchange() Exchange {
	return Exchange{s.exchangeName(), s.text(), s.flag(), s.flag(), Arguments(s.text()), s.more() && s.flag()}
}

// AppendDeleteExchange adds an entry that removes an exchange and the bindings from and to it.
func AppendDeleteExchange(buf []byte, x ExchangeName) []byte {
	b := begin(buf, kindDeleteExchange)
	b.text(x.Vhost)
	b.text(x.Name)
	return b.end(0)
}

// AppendQueue adds an entry that makes a queue.
func AppendQueue(buf []byte, q QueueDefinition) []byte {
	b := begin(buf, kindQueue)
	b.number(uint64(q.ID))
	b.text(q.Vhost)
	b.text(q.Name)
	b.flag(q.AutoDelete)
	b.text(string(q.Arguments))
	if !q.Lasting() || q.InTransit() {
		b.flag(q.Transient)
		b.text(q.Owner.Node)
		for _, n := range [...]uint64{uint64(q.Owner.Life), q.Owner.Session, uint64(q.Transit.Stream), uint64(q.Transit.Origin)} {
			b.number(n)
		}
		b.flag(q.Transit.Spooled)
		b.flag(q.Transit.Insistent)
	}
	return b.end(0)
}

func (s *scanner) queueID() QueueID { return QueueID(s.number()) }

func (s *scanner) queue() QueueDefinition {
	q := QueueDefinition{ID: s.queueID(), Vhost: s.text(), Name: s.text(), AutoDelete: s.flag(), Arguments: Arguments(s.text())}
	if s.more() {
		q.Transient, q.Owner = s.flag(), Owner{Host{s.text(), Life(s.number())}, s.number()}
		q.Transit = Transit{StreamID(s.number()), StreamID(s.number()), s.flag(), s.flag()}
	}
	return q
}

// AppendDeleteQueue adds an entry that removes a queue, its bindings and its messages.
func AppendDeleteQueue(buf []byte, id QueueID) []byte {
	b := begin(buf, kindDeleteQueue)
	b.number(uint64(id))
	return b.end(0)
}

// AppendBind adds an entry that makes a binding.
func AppendBind(buf []byte, id QueueID, binding Binding) []byte {
	return appendBinding(buf, kindBind, id, binding)
}

// AppendUnbind adds an entry that removes a binding.
func AppendUnbind(buf []byte, id QueueID, binding Binding) []byte {
	return appendBinding(buf, kindUnbind, id, binding)
}

func appendBinding(buf []byte, k kind, id QueueID, binding Binding) []byte {
	b := begin(buf, k)
	b.number(uint64(id))
	b.binding(binding)
	return b.end(0)
}

// AppendBindExchange adds an entry that makes a binding to an exchange.
func AppendBindExchange(buf []byte, to ExchangeName, binding Binding) []byte {
	return appendExchangeBinding(buf, kindBindExchange, to, binding)
}

// AppendUnbindExchange adds an entry that removes a binding to an exchange.
func AppendUnbindExchange(buf []byte, to ExchangeName, binding Binding) []byte {
	return appendExchangeBinding(buf, kindUnbindExchange, to, binding)
}

func appendExchangeBinding(buf []byte, k kind, to ExchangeName, binding Binding) []byte {
	b := beginWith(buf, k, to.Vhost, to.Name)
	b.binding(binding)
	return b.end(0)
}

func (b *builder) binding(binding Binding) {
	b.text(binding.Exchange)
	b.text(binding.Key)
	b.text(string(binding.Arguments))
}

func (s *scanner) binding() Binding { return Binding{s.text(), s.text(), Arguments(s.text())} }
