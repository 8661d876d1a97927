package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/warrenmq/warren/agent/internal/alarm"
	"github.com/warrenmq/warren/agent/internal/certificate"
	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/mesh"
	"github.com/warrenmq/warren/agent/internal/metrics"
	"github.com/warrenmq/warren/agent/internal/recent"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/replicate"
)

// Options are what a node needs besides its configuration.
type Options struct {
	// EtcdCommand starts a process that calls RunEtcd.
	EtcdCommand []string
	// CheckpointCommand starts a process that calls broker.RunCheckpoints.
	CheckpointCommand []string
	// Version is shown to clients.
	Version string
	Log     *slog.Logger
	// Reload makes the node read its certificate again at each signal. It may be nil.
	Reload <-chan os.Signal
}

// RunEtcd is the embedded etcd's process, given its standard input and output.
func RunEtcd(in io.Reader, out io.Writer) error { return etcd.RunChild(in, out) }

// agent is one node.
type agent struct {
	cfg *config.Config
	Options
	dir      *datadir.Dir
	keys     atomic.Pointer[keys]
	members  membershipState
	floating *floatingAddresses
	mesh     *mesh.Mesh
	etcd     *etcd.Client
	// volume is nil unless the node is a member, with its copy open.
	volume atomic.Pointer[replicate.Volume]
	// openBroker is the broker of that volume, for any goroutine.
	openBroker atomic.Pointer[broker.Broker]
	broker     *broker.Broker
	// asActive is nil unless this node is active.
	asActive atomic.Pointer[runningBroker]
	// asPassive is nil unless it runs a broker without being active, and isolated is set while that spools.
	asPassive atomic.Pointer[runningBroker]
	isolated  atomic.Bool

	gate     *gate.Gate
	gateNode *gateNode

	recentLog   *recent.Log
	alarms      *alarm.Watcher
	events      *metrics.Events
	certificate *certificate.Keeper // nil without TLS
	reloading   sync.Mutex
	verifying   sync.Mutex
	// reportingBroker keeps an older state from being reported after a newer.
	reportingBroker sync.Mutex

	// fail stops the node, as SIGTERM does, but with an error.
	fail context.CancelCauseFunc
	// stopping is closed once the node has been told to stop.
	stopping      <-chan struct{}
	handovers     chan handoverRequest
	forceRequests chan forceRequest
	transitions   chan *transition
	changes       changeSignal
	managed       managedResources
	shared        sharedDisk
	liveness      liveness
	bootImport    bootImportState
	housekeeping

	mu    sync.Mutex
	state state
}

// fatalError is why a node stopped unasked.
type fatalError struct{ error }

// Run serves until ctx ends, and hands over first if this node is active. It takes the configuration's file, or "" for the default.
func Run(ctx context.Context, file string, options Options) error {
	cfg, err := config.Load(file)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	a := &agent{
		cfg: cfg, Options: options,
		fail:          func(err error) { stop(fatalError{err}) },
		stopping:      ctx.Done(),
		handovers:     make(chan handoverRequest),
		forceRequests: make(chan forceRequest),
		transitions:   make(chan *transition),
		alarms:        alarm.NewWatcher(cfg),
		events:        metrics.NewEvents(),
	}
	a.openGate()
	a.captureLog()
	a.loopLeft()
	if err := a.run(ctx); err != nil && !errors.Is(err, ctx.Err()) {
		return err
	}
	if fatal, failed := errors.AsType[fatalError](context.Cause(ctx)); failed {
		return fatal.error
	}
	return nil
}

// run starts the node's parts in order. They stop in reverse.
func (a *agent) run(ctx context.Context) (err error) {
	if err := a.checkUser(); err != nil {
		return err
	}
	keys, err := readKeys(a.cfg)
	if err != nil {
		return err
	}
	a.keys.Store(keys)
	if err := a.readSettings(); err != nil {
		return err
	}
	if a.dir, err = a.openDataDir(); err != nil {
		return err
	}
	defer a.dir.Close()
	stopLog := a.keepLogFile()
	defer func() { stopLog(cmp.Or(err, context.Cause(ctx))) }()
	a.members.current.Store(a.storedRoster())

	// Only now is it certain that an address on this host is not a running daemon's.
	if a.floating, err = a.openFloating(); err != nil {
		return err
	}
	defer a.floating.close()
	if !a.isWitness(a.cfg.Node) {
		if err := a.checkPorts(ctx); err != nil {
			return err
		}
	}

	if err := a.prepareBootImport(ctx); err != nil {
		return err
	}
	if err := a.openManaged(ctx); err != nil {
		return err
	}
	if err := a.checkMayPing(); err != nil {
		return err
	}
	if err := a.openHousekeeping(); err != nil {
		return err
	}
	defer a.closeHousekeeping()

	// systemd must hear from the node until the very end: stopCommunication may wait for a resource to stop.
	stopInforming := func() {}
	defer func() { stopInforming() }()
	stopCommunication, err := a.startCommunication()
	if err != nil {
		return err
	}
	defer stopCommunication()
	defer a.gateNode.spreadTrail()
	stopHTTP, err := a.startHTTP(ctx)
	if err != nil {
		return err
	}
	defer stopHTTP()
	stopMetrics, err := a.startMetrics(ctx)
	if err != nil {
		return err
	}
	defer stopMetrics()
	stopInforming = background(a.keepSystemdInformed)
	return a.runLifecycle(ctx)
}

// startCommunication starts the heartbeats and the control socket.
func (a *agent) startCommunication() (stop func(), err error) {
	a.state.report = gossip.Report{Version: a.Version, Custody: a.firstCustody(), Settings: a.sharedSettings(), Roster: a.roster(), Cookies: a.keys.Load().Names()}
	a.state.configuredVIPs = configuredRoster(a.cfg).VIPs
	a.mesh = mesh.New(mesh.Config{
		Self:        a.cfg.Node,
		Port:        a.cfg.Ports.Peer,
		Credentials: a.keys.Load().credentials,
		Greeted:     a.greeted,
		Heartbeat:   a.cfg.Timeouts.Heartbeat,
		Silence:     a.cfg.Timeouts.Silence,
		Changed:     a.changes.announce,
	}, a.state.report)
	// A member whose address has gone carries on, to be told its new one.
	err = a.mesh.Listen(a.peerListenAddress())
	if moved := errors.Is(err, syscall.EADDRNOTAVAIL) && a.dir.Identity().Charter != nil; err != nil && !moved {
		return nil, a.portProblem("ports.peer", err)
	}
	controlListener, err := a.listenForControl()
	if err != nil {
		a.mesh.Close()
		return nil, err
	}
	a.reportIdentity(a.dir.Identity())
	a.gateNode.recallLogouts()
	a.gateNode.openTrail()
	a.Log.Info("starting", "node", a.cfg.Node, "version", a.Version, "data_dir", a.cfg.DataDir)
	return background(
		func(ctx context.Context) { a.mesh.Run(ctx, a.gate.ForPeers(a.routes(false))) },
		a.followRoster,
		a.orFail(func(ctx context.Context) error { return a.serveControl(ctx, controlListener) }),
		a.keepReporting,
		a.keepRecord,
		a.watchHealth,
		a.reloadOnSignal,
		a.keepResourcesStopped,
		a.keepCheckingDevices,
		a.runHousekeeping,
		a.watchPartitions,
	), nil
}
