package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/agent/internal/api"
	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/agent/internal/metrics"
	"github.com/warrenmq/warren/agent/internal/throttle"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

// This file configures the broker, and finds the one that is running.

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

var errRestoring = errors.New("a backup is being restored; try again when that has finished")

func (a *agent) activeBroker() (*runningBroker, error) {
	switch s := a.asActive.Load(); {
	case s == nil:
		return nil, fmt.Errorf("%s is no longer active; try again", a.cfg.Node)
	case s.restoring.Load():
		return nil, errRestoring
	default:
		return s, nil
	}
}

// apiService is what the routes of the broker and of its mirrored queues work on.
func (a *agent) apiService() (api.Service, error) {
	s, err := a.activeBroker()
	if err != nil {
		return nil, err
	}
	if a.onSharedDisk() {
		return unmirrored{s.service}, nil
	}
	return s.service, nil
}
