package wire

// ConnectionStart opens the handshake.
type ConnectionStart struct {
	VersionMajor     uint8
	VersionMinor     uint8
	ServerProperties Table
	Mechanisms       string
	Locales          string
}

func (*ConnectionStart) id() MethodID { return 10<<16 | 10 }
func (m *ConnectionStart) fields(c *codec) {
	c.octet(&m.VersionMajor)
	c.octet(&m.VersionMinor)
	c.table(&m.ServerProperties)
	c.longString(&m.Mechanisms)
	c.longString(&m.Locales)
}

// ConnectionStartOk picks a login mechanism and answers it.
type ConnectionStartOk struct {
	ClientProperties Table
	Mechanism        string
	Response         string
	Locale           string
}

func (*ConnectionStartOk) id() MethodID { return 10<<16 | 11 }
func (m *ConnectionStartOk) fields(c *codec) {
	c.table(&m.ClientProperties)
	c.shortString(&m.Mechanism)
	c.longString(&m.Response)
	c.shortString(&m.Locale)
}

// ConnectionSecure is a further login challenge.
type ConnectionSecure struct {
	Challenge string
}

func (*ConnectionSecure) id() MethodID      { return 10<<16 | 20 }
func (m *ConnectionSecure) fields(c *codec) { c.longString(&m.Challenge) }

// ConnectionSecureOk answers ConnectionSecure.
type ConnectionSecureOk struct {
	Response string
}

func (*ConnectionSecureOk) id() MethodID      { return 10<<16 | 21 }
func (m *ConnectionSecureOk) fields(c *codec) { c.longString(&m.Response) }

// ConnectionTune proposes the connection's limits.
type ConnectionTune struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

func (*ConnectionTune) id() MethodID { return 10<<16 | 30 }
func (m *ConnectionTune) fields(c *codec) {
	c.short(&m.ChannelMax)
	c.long(&m.FrameMax)
	c.short(&m.Heartbeat)
}

// ConnectionTuneOk settles the connection's limits.
type ConnectionTuneOk struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

func (*ConnectionTuneOk) id() MethodID { return 10<<16 | 31 }
func (m *ConnectionTuneOk) fields(c *codec) {
	c.short(&m.ChannelMax)
	c.long(&m.FrameMax)
	c.short(&m.Heartbeat)
}

// ConnectionOpen picks a virtual host.
type ConnectionOpen struct {
	VirtualHost string
}

func (*ConnectionOpen) id() MethodID { return 10<<16 | 40 }
func (m *ConnectionOpen) fields(c *codec) {
	c.shortString(&m.VirtualHost)
	c.shortString(new(string))
	c.bits(new(bool))
}

// ConnectionOpenOk answers ConnectionOpen.
type ConnectionOpenOk struct{}

func (*ConnectionOpenOk) id() MethodID    { return 10<<16 | 41 }
func (*ConnectionOpenOk) fields(c *codec) { c.shortString(new(string)) }

// ConnectionClose ends the connection.
type ConnectionClose struct {
	ReplyCode Code
	ReplyText string
	Cause     MethodID
}

func (*ConnectionClose) id() MethodID { return 10<<16 | 50 }
func (m *ConnectionClose) fields(c *codec) {
	c.short((*uint16)(&m.ReplyCode))
	c.shortString(&m.ReplyText)
	c.long((*uint32)(&m.Cause))
}

// ConnectionCloseOk answers ConnectionClose.
type ConnectionCloseOk struct{}

func (*ConnectionCloseOk) id() MethodID  { return 10<<16 | 51 }
func (*ConnectionCloseOk) fields(*codec) {}

// ConnectionBlocked says that the server has stopped reading publishes.
type ConnectionBlocked struct {
	Reason string
}

func (*ConnectionBlocked) id() MethodID      { return 10<<16 | 60 }
func (m *ConnectionBlocked) fields(c *codec) { c.shortString(&m.Reason) }

// ConnectionUnblocked says that the server reads publishes again.
type ConnectionUnblocked struct{}

func (*ConnectionUnblocked) id() MethodID  { return 10<<16 | 61 }
func (*ConnectionUnblocked) fields(*codec) {}

// ConnectionUpdateSecret renews a credential that expires.
type ConnectionUpdateSecret struct {
	NewSecret string
	Reason    string
}

func (*ConnectionUpdateSecret) id() MethodID { return 10<<16 | 70 }
func (m *ConnectionUpdateSecret) fields(c *codec) {
	c.longString(&m.NewSecret)
	c.shortString(&m.Reason)
}

// ConnectionUpdateSecretOk answers ConnectionUpdateSecret.
type ConnectionUpdateSecretOk struct{}

func (*ConnectionUpdateSecretOk) id() MethodID  { return 10<<16 | 71 }
func (*ConnectionUpdateSecretOk) fields(*codec) {}
