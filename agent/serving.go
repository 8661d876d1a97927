package agent

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/agent/internal/metrics"
	"github.com/warrenmq/warren/agent/internal/probe"
	"github.com/warrenmq/warren/agent/internal/proxied"
	"github.com/warrenmq/warren/agent/internal/throttle"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

// This file is what stands between the broker and its clients.

func (a *agent) brokerConfig() broker.Config {
	clients := a.cfg.Clients
	return broker.Config{
		DefaultUser: a.cfg.DefaultUser, DefaultPass: a.cfg.DefaultPass, Bare: a.cfg.Definitions.Path != "",
		Log: a.Log, CheckpointCommand: a.CheckpointCommand,
		Product: clients.Product, Version: a.Version, Node: a.cfg.Node,
		Heartbeat: clients.Heartbeat, HandshakeTimeout: clients.HandshakeTimeout, ConsumerTimeout: clients.ConsumerTimeout,
		FrameMax: clients.FrameMax, ChannelMax: clients.ChannelMax,
		MaxMessageBytes: clients.MaxMessageBytes, MaxConnections: clients.MaxConnections,
		NoPasswordLogin:  clients.OnlyCertificates(),
		CertificateLogin: slices.Contains(clients.Mechanisms, "EXTERNAL"), CertificateLoginFrom: clients.CertificateLoginFrom,
		DedupBytes: int64(a.cfg.Dedup.MaxBytes), DedupUsers: a.cfg.Dedup.Users,
	}
}

// memberConfig adds the directories, and what a broker needs to work with those of other nodes.
func (a *agent) memberConfig(identity datadir.Identity) broker.Config {
	cfg := a.brokerConfig()
	cfg.ScratchDir, cfg.CheckpointDir = a.dir.Scratch(), a.dir.Checkpoint()
	cfg.Dial, cfg.MasterLocator, cfg.SpoolDir = a.mesh.DialStream, a.cfg.MasterLocator, a.dir.Spool()
	cfg.Logins = amqpLogins{a.gateNode, throttle.New()}
	cfg.Mirrors = a.volumeConfig(identity, a.dir.Queues())
	cfg.Mirrors.OnCommit = a.events.Commits(metrics.Mirrored)
	return cfg
}

// runningBroker is the node's broker, as operators and alarms reach it.
type runningBroker struct {
	service   *broker.Service
	restoring atomic.Bool

	mu sync.Mutex
	// alarm is what publishers were last told.
	alarm string
}

// anyBroker returns the broker that this node runs in either role, or nil.
func (a *agent) anyBroker() *runningBroker { return cmp.Or(a.asActive.Load(), a.asPassive.Load()) }

func (a *agent) activeAdmin() (admin.Broker, error) {
	s, err := a.activeBroker()
	if err != nil {
		return nil, err
	}
	return s.service.Admin(), nil
}

type clientListener struct {
	*net.TCPListener
	secure bool
}

// layered puts a connection's parts in their order on the wire: TCP, which is
// what a successor resets, then the PROXY header, and then TLS.
func (a *agent) layered(l clientListener) net.Listener {
	listener := proxied.Listener(a.monitor.Mark(a.mesh.Clients.Track(l.TCPListener, a.isFloating)), a.cfg.Clients.Balancers)
	if l.secure {
		return tls.NewListener(listener, probe.Exempting(a.certificate.TLS()))
	}
	return listener
}

// checkPorts finds a taken port now, rather than in the middle of a takeover.
func (a *agent) checkPorts(ctx context.Context) error {
	listeners, err := a.listenForClients(ctx)
	if err != nil {
		return err
	}
	closeAll(listeners)
	listeners, err = a.listenForDedup(ctx)
	closeAll(listeners)
	return err
}

func (a *agent) listenForClients(ctx context.Context) ([]clientListener, error) {
	var listeners []clientListener
	for i, address := range slices.Concat(a.cfg.Listeners.TCP, a.cfg.Listeners.SSL) {
		key, secure := "listeners.tcp", i >= len(a.cfg.Listeners.TCP)
		if secure {
			key = "listeners.ssl"
		}
		listener, err := a.listenAt(ctx, key, address)
		if err != nil {
			closeAll(listeners)
			return nil, err
		}
		listeners = append(listeners, clientListener{listener, secure})
	}
	return listeners, nil
}

// listenForDedup returns no listener while the deduplication store is off.
func (a *agent) listenForDedup(ctx context.Context) ([]clientListener, error) {
	if a.cfg.Dedup.Address == "" {
		return nil, nil
	}
	listener, err := a.listenAt(ctx, "dedup.port", a.cfg.Dedup.Address)
	if err != nil {
		return nil, err
	}
	return []clientListener{{listener, a.cfg.Dedup.TLS}}, nil
}

func (a *agent) listenAt(ctx context.Context, key, address string) (*net.TCPListener, error) {
	config := net.ListenConfig{Control: a.allowFloatingAddress}
	config.SetMultipathTCP(false) // a successor can reset only plain TCP
	listener, err := config.Listen(ctx, "tcp", address)
	if err != nil {
		return nil, a.cfg.Problem(key, "%w; free that port, or name another port or an address of this host", err)
	}
	return listener.(*net.TCPListener), nil
}

// allowFloatingAddress lets a listener name an address that is added after it.
func (a *agent) allowFloatingAddress(_, address string, raw syscall.RawConn) error {
	if !a.isFloating(address) {
		return nil
	}
	var setErr error
	err := raw.Control(func(fd uintptr) { setErr = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_IP, syscall.IP_FREEBIND, 1) })
	return errors.Join(err, setErr)
}

func closeAll(listeners []clientListener) {
	for _, listener := range listeners {
		_ = listener.Close()
	}
}
