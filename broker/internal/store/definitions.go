package store

// formatVersion names the entry layouts in this package.
const formatVersion = 1

// QueueID names a queue on its volume. It is never reused.
type QueueID uint64

// Arguments is a field table in its sorted encoding, so that == compares tables.
type Arguments string

// ExchangeName identifies an exchange.
type ExchangeName struct{ Vhost, Name string }

// Exchange is a durable exchange.
type Exchange struct {
	ExchangeName
	Type                 string
	AutoDelete, Internal bool
	Arguments            Arguments
}

// QueueDefinition is what a queue was declared as.
type QueueDefinition struct {
	ID          QueueID
	Vhost, Name string
	AutoDelete  bool
	Arguments   Arguments
}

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
	return b.end(0)
}

func (s *scanner) exchangeName() ExchangeName { return ExchangeName{s.text(), s.text()} }

func (s *scanner) exchange() Exchange {
	return Exchange{s.exchangeName(), s.text(), s.flag(), s.flag(), Arguments(s.text())}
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
	return b.end(0)
}

func (s *scanner) queueID() QueueID { return QueueID(s.number()) }

func (s *scanner) queue() QueueDefinition {
	return QueueDefinition{s.queueID(), s.text(), s.text(), s.flag(), Arguments(s.text())}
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
