package wire

// ChannelOpen opens a channel.
type ChannelOpen struct{}

func (*ChannelOpen) id() MethodID    { return 20<<16 | 10 }
func (*ChannelOpen) fields(c *codec) { c.shortString(new(string)) }

// ChannelOpenOk answers ChannelOpen.
type ChannelOpenOk struct{}

func (*ChannelOpenOk) id() MethodID    { return 20<<16 | 11 }
func (*ChannelOpenOk) fields(c *codec) { c.longString(new(string)) }

// ChannelFlow pauses or resumes content.
type ChannelFlow struct {
	Active bool
}

func (*ChannelFlow) id() MethodID      { return 20<<16 | 20 }
func (m *ChannelFlow) fields(c *codec) { c.bits(&m.Active) }

// ChannelFlowOk answers ChannelFlow.
type ChannelFlowOk struct {
	Active bool
}

func (*ChannelFlowOk) id() MethodID      { return 20<<16 | 21 }
func (m *ChannelFlowOk) fields(c *codec) { c.bits(&m.Active) }

// ChannelClose ends a channel.
type ChannelClose struct {
	ReplyCode Code
	ReplyText string
	Cause     MethodID
}

func (*ChannelClose) id() MethodID { return 20<<16 | 40 }
func (m *ChannelClose) fields(c *codec) {
	c.short((*uint16)(&m.ReplyCode))
	c.shortString(&m.ReplyText)
	c.long((*uint32)(&m.Cause))
}

// ChannelCloseOk answers ChannelClose.
type ChannelCloseOk struct{}

func (*ChannelCloseOk) id() MethodID  { return 20<<16 | 41 }
func (*ChannelCloseOk) fields(*codec) {}

// AccessRequest is left over from AMQP 0-8; old clients still send it.
type AccessRequest struct {
	Realm     string
	Exclusive bool
	Passive   bool
	Active    bool
	Write     bool
	Read      bool
}

func (*AccessRequest) id() MethodID { return 30<<16 | 10 }
func (m *AccessRequest) fields(c *codec) {
	c.shortString(&m.Realm)
	c.bits(&m.Exclusive, &m.Passive, &m.Active, &m.Write, &m.Read)
}

// AccessRequestOk answers AccessRequest.
type AccessRequestOk struct {
	Ticket uint16
}

func (*AccessRequestOk) id() MethodID      { return 30<<16 | 11 }
func (m *AccessRequestOk) fields(c *codec) { c.short(&m.Ticket) }

// ConfirmSelect turns publisher confirms on.
type ConfirmSelect struct {
	NoWait bool
}

func (*ConfirmSelect) id() MethodID      { return 85<<16 | 10 }
func (m *ConfirmSelect) fields(c *codec) { c.bits(&m.NoWait) }

// ConfirmSelectOk answers ConfirmSelect.
type ConfirmSelectOk struct{}

func (*ConfirmSelectOk) id() MethodID  { return 85<<16 | 11 }
func (*ConfirmSelectOk) fields(*codec) {}

// TxSelect turns transactions on.
type TxSelect struct{}

func (*TxSelect) id() MethodID  { return 90<<16 | 10 }
func (*TxSelect) fields(*codec) {}

// TxSelectOk answers TxSelect.
type TxSelectOk struct{}

func (*TxSelectOk) id() MethodID  { return 90<<16 | 11 }
func (*TxSelectOk) fields(*codec) {}

// TxCommit commits a transaction.
type TxCommit struct{}

func (*TxCommit) id() MethodID  { return 90<<16 | 20 }
func (*TxCommit) fields(*codec) {}

// TxCommitOk answers TxCommit.
type TxCommitOk struct{}

func (*TxCommitOk) id() MethodID  { return 90<<16 | 21 }
func (*TxCommitOk) fields(*codec) {}

// TxRollback abandons a transaction.
type TxRollback struct{}

func (*TxRollback) id() MethodID  { return 90<<16 | 30 }
func (*TxRollback) fields(*codec) {}

// TxRollbackOk answers TxRollback.
type TxRollbackOk struct{}

func (*TxRollbackOk) id() MethodID  { return 90<<16 | 31 }
func (*TxRollbackOk) fields(*codec) {}
