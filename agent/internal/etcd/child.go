package etcd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/warrenmq/warren/agent/internal/config"
)

// stopGrace is how long a member may take to pass on its leadership and close.
const stopGrace = 2 * time.Second

// cannotListen starts the child's complaint about a port.
const cannotListen = "cannot open its ports"

var errStopped = errors.New("the member stopped")

// The files of a member's directory.
const (
	// dataPrefix is followed by the name of the etcd that the data is of.
	dataPrefix      = "data-"
	logName         = "etcd.log"
	authorityName   = "authority.pem"
	certificateName = "certificate.pem"
	keyName         = "key.pem"
)

// launch is what the parent writes to the child's standard input.
type launch struct {
	Name, Dir, Cluster string
	// Members is in the form of etcd's --initial-cluster.
	Members             string
	Founding            bool
	Peer, Client        Endpoint
	Heartbeat, Election time.Duration
}

// Endpoint is one of a member's ports.
type Endpoint struct {
	// Listen is an IP address and port, and Advertise is a host and port.
	Listen, Advertise string
}

func urls(hostPort string) []url.URL { return []url.URL{{Scheme: "https", Host: hostPort}} }

// URL is how a member's port is named to etcd and its clients.
func URL(hostPort string) string { return urls(hostPort)[0].String() }

// RunChild is the child process. It writes one line to out once the member's
// log exists, and runs until in is closed, so it cannot outlive its parent.
func RunChild(in io.Reader, out io.Writer) error {
	// A terminal or systemd signals the whole group, but the parent needs etcd to hand over.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	runtime.GOMAXPROCS(1) // it has next to nothing to do, and each further thread costs wake-ups
	var l launch
	if err := json.NewDecoder(in).Decode(&l); err != nil {
		return fmt.Errorf("this command is for warrend's own use: %w", err)
	}

	orphaned, ended := make(chan struct{}), make(chan error, 2)
	go func() { ended <- serve(l.config(), out, orphaned) }()
	go func() {
		_, _ = io.Copy(io.Discard, in)
		close(orphaned)
		time.Sleep(stopGrace)
		ended <- nil
	}()
	return <-ended
}

func serve(cfg *embed.Config, out io.Writer, stop <-chan struct{}) error {
	member, err := embed.StartEtcd(cfg)
	if _, network := errors.AsType[*net.OpError](err); network {
		return fmt.Errorf("%s: %w", cannotListen, err)
	} else if err != nil {
		return err
	}
	// Until a founder is ready, its log may not even name the members.
	if cfg.ClusterState == embed.ClusterStateFlagNew {
		select {
		case <-member.Server.ReadyNotify():
		case <-member.Server.StopNotify():
			return errStopped
		case <-stop:
			member.Server.Stop()
			return nil
		}
	}
	fmt.Fprintln(out, "started")
	select {
	case <-stop:
		// Close would wait for the peers' connections first. etcd is built to be cut off.
		member.Server.Stop()
		return nil
	case <-member.Server.StopNotify():
		return errStopped
	case err := <-member.Err():
		return err
	}
}

func (l launch) config() *embed.Config {
	cfg := embed.NewConfig()
	cfg.Name, cfg.Dir = l.Name, filepath.Join(l.Dir, dataPrefix+l.Cluster)
	cfg.InitialCluster, cfg.InitialClusterToken = l.Members, l.Cluster
	if !l.Founding {
		cfg.ClusterState = embed.ClusterStateFlagExisting
	}
	cfg.ListenPeerUrls, cfg.AdvertisePeerUrls = urls(l.Peer.Listen), urls(l.Peer.Advertise)
	cfg.ListenClientUrls, cfg.AdvertiseClientUrls = urls(l.Client.Listen), urls(l.Client.Advertise)
	cfg.TickMs, cfg.ElectionMs = uint(l.Heartbeat.Milliseconds()), uint(l.Election.Milliseconds())

	security := transport.TLSInfo{
		TrustedCAFile:  filepath.Join(l.Dir, authorityName),
		CertFile:       filepath.Join(l.Dir, certificateName),
		KeyFile:        filepath.Join(l.Dir, keyName),
		ClientCertAuth: true,
		// A host with several addresses may dial from any of them.
		SkipClientSANVerify: true,
	}
	cfg.PeerTLSInfo, cfg.ClientTLSInfo, cfg.TlsMinVersion = security, security, "TLS1.3"
	cfg.EnableGRPCGateway = false
	// etcd's own check would refuse a learner, which has no vote, while any member is
	// down. The active checks that a removal leaves a majority.
	cfg.StrictReconfigCheck, cfg.MaxLearners = false, config.MaxNodes
	cfg.BackendBatchInterval = time.Second // a write is safe in the log long before it reaches the database

	cfg.QuotaBackendBytes = QuotaBytes
	logFile := url.URL{Path: filepath.Join(l.Dir, logName)} // which is how etcd reads it
	cfg.LogLevel, cfg.LogOutputs = "warn", []string{logFile.EscapedPath()}
	cfg.EnableLogRotation, cfg.LogRotationConfigJSON = true, `{"maxsize": 4, "maxbackups": 1}`
	return cfg
}
