package wire

// ExchangeDeclare makes an exchange or checks that it exists.
type ExchangeDeclare struct {
	Exchange   string
	Type       string
	Passive    bool
	Durable    bool
	AutoDelete bool
	Internal   bool
	NoWait     bool
	Arguments  Table
}

func (*ExchangeDeclare) id() MethodID { return 40<<16 | 10 }
func (m *ExchangeDeclare) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Exchange)
	c.shortString(&m.Type)
	c.bits(&m.Passive, &m.Durable, &m.AutoDelete, &m.Internal, &m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeDeclareOk answers ExchangeDeclare.
type ExchangeDeclareOk struct{}

func (*ExchangeDeclareOk) id() MethodID  { return 40<<16 | 11 }
func (*ExchangeDeclareOk) fields(*codec) {}

// ExchangeDelete removes an exchange.
type ExchangeDelete struct {
	Exchange string
	IfUnused bool
	NoWait   bool
}

func (*ExchangeDelete) id() MethodID { return 40<<16 | 20 }
func (m *ExchangeDelete) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Exchange)
	c.bits(&m.IfUnused, &m.NoWait)
}

// ExchangeDeleteOk answers ExchangeDelete.
type ExchangeDeleteOk struct{}

func (*ExchangeDeleteOk) id() MethodID  { return 40<<16 | 21 }
func (*ExchangeDeleteOk) fields(*codec) {}

// ExchangeBind binds one exchange to another.
type ExchangeBind struct {
	Destination string
	Source      string
	RoutingKey  string
	NoWait      bool
	Arguments   Table
}

func (*ExchangeBind) id() MethodID { return 40<<16 | 30 }
func (m *ExchangeBind) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Destination)
	c.shortString(&m.Source)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeBindOk answers ExchangeBind.
type ExchangeBindOk struct{}

func (*ExchangeBindOk) id() MethodID  { return 40<<16 | 31 }
func (*ExchangeBindOk) fields(*codec) {}

// ExchangeUnbind undoes an ExchangeBind.
type ExchangeUnbind ExchangeBind

func (*ExchangeUnbind) id() MethodID      { return 40<<16 | 40 }
func (m *ExchangeUnbind) fields(c *codec) { (*ExchangeBind)(m).fields(c) }

// ExchangeUnbindOk answers ExchangeUnbind.
type ExchangeUnbindOk struct{}

func (*ExchangeUnbindOk) id() MethodID  { return 40<<16 | 51 }
func (*ExchangeUnbindOk) fields(*codec) {}
