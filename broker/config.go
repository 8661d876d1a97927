package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"time"

	"github.com/warrenmq/warren/broker/internal/engine"
	"github.com/warrenmq/warren/broker/internal/server"
	"github.com/warrenmq/warren/broker/internal/sweep"
	"github.com/warrenmq/warren/broker/internal/wire"
	"github.com/warrenmq/warren/replicate"
)

const (
	// maxFrameBytes keeps a message's properties, or a declaration's arguments, well within a block.
	maxFrameBytes   = 128 << 10
	maxMessageBytes = 512 << 20

	maxQueues, maxExchanges, maxBindings = 250_000, 250_000, 1_000_000
	maxConsumers                         = 20_000
)

// Config holds a broker's settings. A zero value means the default, which is RabbitMQ's.
type Config struct {
	// DefaultUser and DefaultPass make the first administrator of a blank
	// volume, and are ignored afterwards. Without a user, both are "guest".
	DefaultUser, DefaultPass string
	// Bare leaves a blank volume without that user and the virtual host "/", for definitions that are to be imported.
	Bare bool
	// ScratchDir holds the queues that are not durable. Whatever is in it is removed.
	ScratchDir string
	// CheckpointDir keeps the outcome of the replay, and the index of deep queues. It
	// may be deleted while no broker has it. Without one, each start replays the whole
	// volume, and the index stays in memory.
	CheckpointDir string
	// CheckpointCommand starts a process that calls RunCheckpoints. Without one, this
	// process maps the checkpoint's files itself, and dies or stalls if their disk does.
	CheckpointCommand []string
	// Product ("Warren") and Version are what clients are told. With the product
	// "RabbitMQ", they are told the version of it that Warren follows.
	Product, Version string
	// Node is this node's name.
	Node string

	// Dial opens a stream to the ServePeer of another node's broker. It must be cheap, since there
	// is one for each mirrored queue and for each consumer of a queue on another node. It waits
	// while that node is out of reach, and a stream breaks soon after the node has fallen silent.
	Dial func(ctx context.Context, node string) (net.Conn, error)
	// Mirrors is how copies of mirrored queues are opened, each in a directory of its own in Dir.
	// Its Self and Cluster are the home volume's. Without a Dir the node keeps none.
	Mirrors replicate.Config
	// MasterLocator is queue_master_locator: "client-local" (the default), "min-masters" or "random".
	MasterLocator string
	// SpoolDir is made when a publish comes while the View is Isolated, and removed once it has been passed on.
	SpoolDir string

	// Heartbeat (60 s) is proposed to clients, in whole seconds. A negative one proposes none.
	Heartbeat time.Duration
	// HandshakeTimeout (10 s) runs from the accept to connection.open.
	HandshakeTimeout time.Duration
	// ConsumerTimeout (30 min) is how long a delivery may go unacknowledged. A negative one is a century.
	ConsumerTimeout time.Duration
	// FrameMax (131072) and ChannelMax (2047) are the most that a client may ask for.
	FrameMax, ChannelMax int
	// MaxMessageBytes (128 MiB) limits a body.
	MaxMessageBytes int
	// MaxConnections counts the clients that have logged in. It defaults to, and
	// is capped at, what the process has file descriptors for.
	MaxConnections int

	// NoPasswordLogin withdraws PLAIN and AMQPLAIN.
	NoPasswordLogin bool
	// CertificateLogin offers EXTERNAL on a *tls.Conn with a verified client certificate.
	CertificateLogin bool
	// CertificateLoginFrom is the part of its subject that names the user:
	// "distinguished_name" (the default) or "common_name".
	CertificateLoginFrom string
	// Logins may be nil.
	Logins Logins

	// DedupBytes (512 MiB) limits the deduplication store's keys and values in memory.
	DedupBytes int64
	// DedupUsers, unless it is empty, lists those who may log in to that store.
	DedupUsers []string

	Log *slog.Logger

	// Tests lower these, and the limits on numbers of things.
	countLimit, indexSlots int
	sweepStepBytes         int64
	moveStep               engine.MoveStep
}

func (c Config) withDefaults() Config {
	if c.DefaultUser == "" {
		c.DefaultUser, c.DefaultPass = "guest", cmp.Or(c.DefaultPass, "guest")
	}
	c.Product = cmp.Or(c.Product, "Warren")
	c.Heartbeat = cmp.Or(c.Heartbeat, time.Minute)
	c.HandshakeTimeout = cmp.Or(c.HandshakeTimeout, 10*time.Second)
	c.ConsumerTimeout = cmp.Or(c.ConsumerTimeout, 30*time.Minute)
	if c.ConsumerTimeout < 0 {
		c.ConsumerTimeout = 100 * 365 * 24 * time.Hour
	}
	c.FrameMax = cmp.Or(c.FrameMax, maxFrameBytes)
	c.ChannelMax = cmp.Or(c.ChannelMax, 2047)
	c.MaxMessageBytes = cmp.Or(c.MaxMessageBytes, 128<<20)
	c.CertificateLoginFrom = cmp.Or(c.CertificateLoginFrom, "distinguished_name")
	c.DedupBytes = cmp.Or(c.DedupBytes, 512<<20)
	c.Node = cmp.Or(c.Node, "localhost")
	if c.moveStep == nil {
		c.moveStep = func(string) {}
	}
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	return c
}

// Check names a setting that is out of range, for which Activate would fail.
func (c Config) Check() error {
	c = c.withDefaults()
	if from := c.CertificateLoginFrom; from != "distinguished_name" && from != "common_name" {
		return fmt.Errorf("a certificate login cannot be from %q: use distinguished_name or common_name", from)
	}
	if c.NoPasswordLogin && !c.CertificateLogin {
		return errors.New("nobody could log in: allow passwords or certificates")
	}
	return cmp.Or(
		within("the length of the default user's name", len(c.DefaultUser), 1, math.MaxUint8),
		within("the heartbeat", max(c.Heartbeat, 0), 0, math.MaxUint16*time.Second),
		within("the handshake time-out", c.HandshakeTimeout, time.Millisecond, math.MaxInt64),
		within("the consumer time-out", c.ConsumerTimeout, time.Millisecond, math.MaxInt64),
		within("frame_max", c.FrameMax, wire.MinFrameBytes, maxFrameBytes),
		within("channel_max", c.ChannelMax, 1, math.MaxUint16),
		within("the largest message size", c.MaxMessageBytes, 1, maxMessageBytes),
		within("the connection limit", c.MaxConnections, 0, math.MaxInt),
	)
}

func within[T int | time.Duration](setting string, value, least, most T) error {
	switch {
	case value < least:
		return fmt.Errorf("%s is %v: make it at least %v", setting, value, least)
	case value > most:
		return fmt.Errorf("%s is %v: make it at most %v", setting, value, most)
	}
	return nil
}

func (c Config) engineLimits() engine.Limits {
	return engine.Limits{
		MessageBytes: uint64(c.MaxMessageBytes), ConsumerTimeout: c.ConsumerTimeout,
		Queues: cmp.Or(c.countLimit, maxQueues), Exchanges: cmp.Or(c.countLimit, maxExchanges),
		Bindings: cmp.Or(c.countLimit, maxBindings), Consumers: cmp.Or(c.countLimit, maxConsumers),
		SweepStepBytes: cmp.Or(c.sweepStepBytes, sweep.DefaultStepBytes),
	}
}

func (c Config) serverSettings() server.Settings {
	return server.Settings{
		Product: c.Product, Version: c.Version, Node: c.Node, Identity: c.identity(),
		Heartbeat: max(c.Heartbeat, 0), HandshakeTimeout: c.HandshakeTimeout,
		FrameMax: c.FrameMax, ChannelMax: c.ChannelMax, MaxConnections: c.MaxConnections,
		NoPasswordLogin: c.NoPasswordLogin, CertificateLogin: c.CertificateLogin, CommonNameLogin: c.CertificateLoginFrom == "common_name",
		Logins: c.Logins, DedupUsers: c.DedupUsers,
	}
}

// RabbitMQVersion returns that of the RabbitMQ whose behaviour Warren follows. A later release may follow a later one.
func RabbitMQVersion() string { return server.RabbitMQVersion }

// Logins is told of each client's attempt to log in, and may slow it down. The interface is complete, and will gain no method.
type Logins interface {
	// Begin says whether to make the client wait before its password is checked. With a certificate, both texts are empty.
	Begin(from netip.Addr, user, password string) (suspect bool, end func(accepted bool))
}
