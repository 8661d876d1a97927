// Package stopped checks and describes a node whose daemon does not answer. For the
// rest of the cluster it asks another node, as the daemon would, with the cookie.
package stopped

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/agent/internal/doctor"
	"github.com/warrenmq/warren/agent/internal/dossier"
	"github.com/warrenmq/warren/agent/internal/pki"
)

const dialTimeout = 2 * time.Second

type node struct {
	cfg *config.Config
	// hosts has every node's. helper is a peer that has the same cookie, or nil.
	hosts       map[string]string
	helper      *control.Client
	otherCookie []string
}

// Diagnose takes the node's configuration file, or "" for the default, and the reason for which the daemon is not asked.
func Diagnose(ctx context.Context, file string, silence error) (control.Diagnosis, error) {
	cfg, err := config.Load(file)
	if err != nil {
		return control.Diagnosis{}, err
	}
	n := find(ctx, cfg)
	var others control.Diagnosis
	err = n.ask(ctx, http.MethodPost, control.DoctorRoute, &others)
	return n.diagnose(ctx, silence, others, err), ctx.Err()
}

// Dossiers has the node's own, and those of every node that a peer reaches.
func Dossiers(ctx context.Context, file string, silence error) ([]control.Dossier, error) {
	cfg, err := config.Load(file)
	if err != nil {
		return nil, err
	}
	n, own := find(ctx, cfg), dossier.New(cfg, "not running")
	var all []control.Dossier
	if err := n.ask(ctx, http.MethodGet, control.DossiersRoute, &all); err != nil && len(n.hosts) > 1 {
		own.Lacks("the other nodes", err)
	}
	own.Lacks("status", silence)
	own.AddTail(dossier.LogName)
	own.AddJSON("doctor.json", n.diagnose(ctx, silence, control.Diagnosis{}, nil))
	return append(slices.DeleteFunc(all, func(d control.Dossier) bool { return d.Node == cfg.Node }), own.Dossier), ctx.Err()
}

// find goes by the stored membership if there is any, as the daemon does.
func find(ctx context.Context, cfg *config.Config) *node {
	n := &node{cfg: cfg, hosts: cfg.Nodes}
	if identity, err := datadir.Peek(cfg.DataDir); err == nil && identity.Roster != nil {
		n.hosts = map[string]string{}
		for _, seat := range identity.Roster.Seats {
			n.hosts[seat.Name] = seat.Address
		}
	}
	peers := n.peers()
	if len(peers) == 0 {
		return n
	}
	security, err := n.security()
	if err != nil {
		return n // the check of the cookie says why
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: security}
	for i, err := range doctor.Each(peers, func(peer doctor.Port) error {
		conn, err := dialer.DialContext(ctx, "tcp", peer.Address)
		if err == nil {
			_ = conn.Close()
		}
		return err
	}) {
		if _, foreign := errors.AsType[*tls.CertificateVerificationError](err); foreign {
			n.otherCookie = append(n.otherCookie, peers[i].Node)
		} else if err == nil && n.helper == nil {
			n.helper = control.NewClient(func(ctx context.Context) (net.Conn, error) { return dialer.DialContext(ctx, "tcp", peers[i].Address) })
		}
	}
	return n
}

func (n *node) security() (*tls.Config, error) {
	cookies, err := n.cfg.ReadCookies()
	if err != nil {
		return nil, err
	}
	authority, err := pki.NewAuthority(cookies...)
	if err != nil {
		return nil, err
	}
	credentials, err := authority.Issue(n.cfg.Node, n.hosts[n.cfg.Node])
	if err != nil {
		return nil, err
	}
	return credentials.TLS("http/1.1"), nil
}

func (n *node) ask(ctx context.Context, method, route string, answer any) error {
	if n.helper == nil {
		return errors.New("no node that has the same cookie answers")
	}
	return n.helper.Call(ctx, method, route, nil, answer)
}

func (n *node) port(name, key string, number uint16) doctor.Port {
	return doctor.Port{Node: name, Key: key, Address: net.JoinHostPort(n.hosts[name], strconv.Itoa(int(number)))}
}

func (n *node) peers() (peers []doctor.Port) {
	for _, name := range slices.Sorted(maps.Keys(n.hosts)) {
		if name != n.cfg.Node {
			peers = append(peers, n.port(name, "ports.peer", n.cfg.Ports.Peer))
		}
	}
	return peers
}

func (n *node) ownPorts() []doctor.Port {
	cfg := n.cfg
	ports := append(doctor.ClientPorts(cfg, cfg.Node, n.hosts[cfg.Node]), n.port(cfg.Node, "ports.peer", cfg.Ports.Peer))
	ports = append(ports, doctor.DedupPorts(cfg, cfg.Node, n.hosts[cfg.Node])...)
	ports = append(ports, doctor.HTTPPorts(cfg, cfg.Node, n.hosts[cfg.Node])...)
	if !cfg.Etcd.External() {
		ports = append(ports, n.port(cfg.Node, "ports.etcd_client", cfg.Ports.EtcdClient), n.port(cfg.Node, "ports.etcd_peer", cfg.Ports.EtcdPeer))
	}
	return ports
}

// diagnose adds this node's findings to those of the others, or to why there are none.
func (n *node) diagnose(ctx context.Context, silence error, others control.Diagnosis, unasked error) control.Diagnosis {
	cfg := n.cfg
	start := howToStart(cfg)
	running := datadir.InUse(cfg.DataDir)
	if running {
		start = doctor.Run(cfg.Node, "ps -o pid,stat,wchan,args -C warrend")
	}
	findings := doctor.All(
		func() doctor.Findings { return doctor.Cluster.Fail(start, "%v", silence) },
		func() doctor.Findings { return doctor.CheckConfig(cfg) },
		func() doctor.Findings { return doctor.CheckOpen(ctx, cfg.Node, n.peers()) },
		func() doctor.Findings { return doctor.CheckCookie(cfg) },
		func() doctor.Findings { return doctor.CheckCertificates(cfg, nil, time.Now()) },
		func() doctor.Findings { return doctor.CheckDisk(ctx, cfg) },
	)
	if !running {
		findings = append(findings, doctor.CheckFree(ctx, n.ownPorts())...)
	}
	for _, peer := range n.otherCookie {
		findings = append(findings, doctor.OtherCookie(cfg, peer)...)
	}
	if peers := n.peers(); unasked != nil && len(peers) > 0 {
		findings = append(findings, doctor.Cluster.Fail(doctor.Run(peers[0].Node, "agentctl doctor"), "the other nodes could not be checked: %v", unasked)...)
	}
	// That the others cannot reach this node follows from the first finding.
	return doctor.Conclude(append(findings, slices.DeleteFunc(others.Findings, func(f control.Finding) bool {
		return f.On == cfg.Node && (f.Check == string(doctor.Cluster) || f.Check == string(doctor.Ports))
	})...))
}

// howToStart names the unit where that reads the file. Run by hand as root, warrend
// would leave files in data_dir that the unit's user cannot open.
func howToStart(cfg *config.Config) doctor.Step {
	switch cfg.File {
	case "":
		return doctor.Run(cfg.Node, "warrend")
	case config.DefaultFile:
		return doctor.Run(cfg.Node, "systemctl start warrend")
	default:
		return doctor.Run(cfg.Node, "warrend --config", cfg.File)
	}
}
