package wire

// BasicQos limits unacknowledged deliveries.
type BasicQos struct {
	PrefetchSize  uint32
	PrefetchCount uint16
	Global        bool
}

func (*BasicQos) id() MethodID { return 60<<16 | 10 }
func (m *BasicQos) fields(c *codec) {
	c.long(&m.PrefetchSize)
	c.short(&m.PrefetchCount)
	c.bits(&m.Global)
}

// BasicQosOk answers BasicQos.
type BasicQosOk struct{}

func (*BasicQosOk) id() MethodID  { return 60<<16 | 11 }
func (*BasicQosOk) fields(*codec) {}

// BasicConsume starts a consumer.
type BasicConsume struct {
	Queue       string
	ConsumerTag string
	NoLocal     bool
	NoAck       bool
	Exclusive   bool
	NoWait      bool
	Arguments   Table
}

func (*BasicConsume) id() MethodID { return 60<<16 | 20 }
func (m *BasicConsume) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.shortString(&m.ConsumerTag)
	c.bits(&m.NoLocal, &m.NoAck, &m.Exclusive, &m.NoWait)
	c.table(&m.Arguments)
}

// BasicConsumeOk answers BasicConsume.
type BasicConsumeOk struct {
	ConsumerTag string
}

func (*BasicConsumeOk) id() MethodID      { return 60<<16 | 21 }
func (m *BasicConsumeOk) fields(c *codec) { c.shortString(&m.ConsumerTag) }

// BasicCancel ends a consumer; either side may send it.
type BasicCancel struct {
	ConsumerTag string
	NoWait      bool
}

func (*BasicCancel) id() MethodID { return 60<<16 | 30 }
func (m *BasicCancel) fields(c *codec) {
	c.shortString(&m.ConsumerTag)
	c.bits(&m.NoWait)
}

// BasicCancelOk answers BasicCancel.
type BasicCancelOk struct {
	ConsumerTag string
}

func (*BasicCancelOk) id() MethodID      { return 60<<16 | 31 }
func (m *BasicCancelOk) fields(c *codec) { c.shortString(&m.ConsumerTag) }

// BasicPublish precedes a message from a client.
type BasicPublish struct {
	Exchange   []byte
	RoutingKey []byte
	Mandatory  bool
	Immediate  bool
}

func (*BasicPublish) id() MethodID { return 60<<16 | 40 }
func (m *BasicPublish) fields(c *codec) {
	c.short(new(uint16))
	c.shortBytes(&m.Exchange)
	c.shortBytes(&m.RoutingKey)
	c.bits(&m.Mandatory, &m.Immediate)
}

// BasicReturn precedes a message that could not be routed.
type BasicReturn struct {
	ReplyCode  Code
	ReplyText  string
	Exchange   []byte
	RoutingKey []byte
}

func (*BasicReturn) id() MethodID { return 60<<16 | 50 }
func (m *BasicReturn) fields(c *codec) {
	c.short((*uint16)(&m.ReplyCode))
	c.shortString(&m.ReplyText)
	c.shortBytes(&m.Exchange)
	c.shortBytes(&m.RoutingKey)
}

// BasicDeliver precedes a message for a consumer.
type BasicDeliver struct {
	ConsumerTag string
	DeliveryTag uint64
	Redelivered bool
	Exchange    []byte
	RoutingKey  []byte
}

func (*BasicDeliver) id() MethodID { return 60<<16 | 60 }
func (m *BasicDeliver) fields(c *codec) {
	c.shortString(&m.ConsumerTag)
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Redelivered)
	c.shortBytes(&m.Exchange)
	c.shortBytes(&m.RoutingKey)
}

// BasicGet asks for one message.
type BasicGet struct {
	Queue string
	NoAck bool
}

func (*BasicGet) id() MethodID { return 60<<16 | 70 }
func (m *BasicGet) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.bits(&m.NoAck)
}

// BasicGetOk precedes the message that answers BasicGet.
type BasicGetOk struct {
	DeliveryTag  uint64
	Redelivered  bool
	Exchange     []byte
	RoutingKey   []byte
	MessageCount uint32
}

func (*BasicGetOk) id() MethodID { return 60<<16 | 71 }
func (m *BasicGetOk) fields(c *codec) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Redelivered)
	c.shortBytes(&m.Exchange)
	c.shortBytes(&m.RoutingKey)
	c.long(&m.MessageCount)
}

// BasicGetEmpty answers BasicGet when no message is ready.
type BasicGetEmpty struct{}

func (*BasicGetEmpty) id() MethodID    { return 60<<16 | 72 }
func (*BasicGetEmpty) fields(c *codec) { c.shortString(new(string)) }

// BasicAck settles deliveries or confirms publishes.
type BasicAck struct {
	DeliveryTag uint64
	Multiple    bool
}

func (*BasicAck) id() MethodID { return 60<<16 | 80 }
func (m *BasicAck) fields(c *codec) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Multiple)
}

// BasicReject refuses one delivery.
type BasicReject struct {
	DeliveryTag uint64
	Requeue     bool
}

func (*BasicReject) id() MethodID { return 60<<16 | 90 }
func (m *BasicReject) fields(c *codec) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Requeue)
}

// BasicRecoverAsync is BasicRecover without an answer.
type BasicRecoverAsync struct {
	Requeue bool
}

func (*BasicRecoverAsync) id() MethodID      { return 60<<16 | 100 }
func (m *BasicRecoverAsync) fields(c *codec) { c.bits(&m.Requeue) }

// BasicRecover gives back every unacknowledged delivery.
type BasicRecover struct {
	Requeue bool
}

func (*BasicRecover) id() MethodID      { return 60<<16 | 110 }
func (m *BasicRecover) fields(c *codec) { c.bits(&m.Requeue) }

// BasicRecoverOk answers BasicRecover.
type BasicRecoverOk struct{}

func (*BasicRecoverOk) id() MethodID  { return 60<<16 | 111 }
func (*BasicRecoverOk) fields(*codec) {}

// BasicNack refuses deliveries or publishes.
type BasicNack struct {
	DeliveryTag uint64
	Multiple    bool
	Requeue     bool
}

func (*BasicNack) id() MethodID { return 60<<16 | 120 }
func (m *BasicNack) fields(c *codec) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Multiple, &m.Requeue)
}
