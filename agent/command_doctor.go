package agent

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/custody"
	"github.com/warrenmq/warren/agent/internal/doctor"
	"github.com/warrenmq/warren/agent/internal/dossier"
	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/mesh"
)

// This file is agentctl doctor.

const (
	// examinationRoute is where one node has another check itself.
	examinationRoute = "/api/warren/doctor/node"
	// examinationTimeout leaves room for a fence device that does not answer.
	examinationTimeout = 30 * time.Second
)

func (a *agent) routeDoctor(t gate.Table) {
	t.Add("POST "+control.DoctorRoute, gate.Administrator, gate.SmallBody, gate.Unaudited, func(w http.ResponseWriter, r *http.Request) {
		gate.Respond(w, http.StatusOK, a.diagnose(r.Context()))
	})
	t.Add("POST "+examinationRoute, gate.Peers, gate.SmallBody, gate.Unaudited, func(w http.ResponseWriter, r *http.Request) {
		gate.Respond(w, http.StatusOK, a.examine(r.Context()))
	})
	a.routeDossiers(t)
}

// diagnose needs neither etcd nor a quorum.
func (a *agent) diagnose(ctx context.Context) control.Diagnosis {
	ctx, cancel := context.WithTimeout(ctx, examinationTimeout+requestTimeout)
	defer cancel()
	status := a.status()
	return doctor.Judge(status, doctor.Each(a.nodeNames(), func(node string) (e doctor.Examination) {
		asked := time.Now()
		if node == a.cfg.Node {
			e = a.examine(ctx)
		} else if err := a.askPeer(ctx, node, http.MethodPost, examinationRoute, nil, &e); err != nil {
			e.Trouble = err
		}
		e.Node, e.Asked, e.Answered = node, asked, time.Now()
		return e
	}))
}

func (a *agent) examine(ctx context.Context) doctor.Examination {
	ctx, cancel := context.WithTimeout(ctx, examinationTimeout)
	defer cancel()
	e, view := doctor.Examination{Node: a.cfg.Node, Version: a.Version, Began: time.Now()}, a.view()
	file, err := config.Load(a.cfg.File)
	if err != nil || a.cfg.File == "" { // CheckConfig says why
		file = a.cfg
	}
	e.Findings = doctor.All(
		func() doctor.Findings { return doctor.CheckConfig(a.cfg) },
		func() doctor.Findings {
			return doctor.AwaitingRestart(a.cfg.Node, slices.DeleteFunc(file.Changed(a.cfg), a.needsNoRestart))
		},
		func() doctor.Findings { return doctor.CheckOpen(ctx, a.cfg.Node, a.portsOfPeers(view)) },
		func() doctor.Findings { return a.checkClientPortsAreFree(ctx) },
		a.checkCookie,
		func() doctor.Findings { return doctor.CheckCertificates(file, view.Self.Certificate, time.Now()) },
		func() doctor.Findings { return doctor.CheckDisk(ctx, a.cfg) },
		func() doctor.Findings { return a.checkSharedDisk(ctx) },
		func() (findings doctor.Findings) {
			e.VIPs, findings = doctor.Survey(a.cfg, a.ownVIPs())
			return findings
		},
		func() doctor.Findings { return a.checkEtcd(ctx, view.Self.Charter) },
		func() doctor.Findings { return a.checkFencing(ctx) },
	)
	// Only this node knows its secrets.
	scrub := dossier.Scrubber(a.cfg)
	for i := range e.Findings {
		e.Findings[i].Text = scrub(e.Findings[i].Text)
	}
	e.Ended = time.Now()
	return e
}

// needsNoRestart is true of the keys that a command or a reload puts into effect.
func (a *agent) needsNoRestart(key string) bool {
	return a.rosterOverrides(key) || a.certificate != nil && strings.HasPrefix(key, "ssl_options.")
}

func (a *agent) portsOfPeers(view gossip.View) (ports []doctor.Port) {
	for _, name := range a.peerNames() {
		add := func(key string, port uint16) {
			ports = append(ports, doctor.Port{Node: name, Key: key, Address: a.address(name, port)})
		}
		add("ports.peer", a.cfg.Ports.Peer)
		if report := view.Peer(name).Report; report.Charter != nil && !report.Charter.External() && report.Role != control.RoleHalted {
			add("ports.etcd_client", a.cfg.Ports.EtcdClient)
			add("ports.etcd_peer", a.cfg.Ports.EtcdPeer)
		}
		if peer := view.Peer(name); peer.Contact == gossip.Heard && peer.Report.Accepts && !a.isWitness(a.cfg.Node) {
			ports = append(ports, doctor.ClientPorts(a.cfg, name, a.host(name))...)
			if peer.Report.Role == control.RoleActive {
				ports = append(ports, doctor.DedupPorts(a.cfg, name, a.host(name))...)
			}
		}
	}
	return ports
}

func (a *agent) checkClientPortsAreFree(ctx context.Context) doctor.Findings {
	needed := func() bool {
		own := a.current().report
		return own.Claims == 0 && !own.Attends && !a.isWitness(a.cfg.Node)
	}
	if !needed() {
		return nil
	}
	host := a.host(a.cfg.Node)
	findings := doctor.CheckFree(ctx, append(doctor.ClientPorts(a.cfg, a.cfg.Node, host), doctor.DedupPorts(a.cfg, a.cfg.Node, host)...))
	if !needed() { // it has begun to serve meanwhile
		return nil
	}
	return findings
}

func (a *agent) checkCookie() doctor.Findings {
	findings := doctor.CheckCookie(a.cfg)
	if onDisk, err := readKeys(a.cfg); err == nil && !slices.Equal(onDisk.Names(), a.keys.Load().Names()) {
		findings = append(findings, doctor.Cookie.Fail(doctor.Run(a.cfg.Node, "sha256sum", a.cfg.CookiePath()),
			"%s no longer holds the cookie that %s runs with, which a restart would cut off: copy the file from another node", a.cfg.CookiePath(), a.cfg.Node)...)
	}
	troubles := a.mesh.Troubles()
	for _, peer := range slices.Sorted(maps.Keys(troubles)) {
		if errors.Is(troubles[peer], mesh.ErrOtherCookie) {
			findings = append(findings, doctor.OtherCookie(a.cfg, peer)...)
		}
	}
	return findings
}

func (a *agent) checkEtcd(ctx context.Context, charter *gossip.Charter) doctor.Findings {
	if a.cfg.Etcd.External() {
		return doctor.JudgeEndpoints(a.cfg, doctor.Each(a.cfg.Etcd.Endpoints, func(url string) doctor.Endpoint {
			return etcd.Try(ctx, url, a.cfg.Etcd, charter, a.cfg.Timeouts.Lease)
		}))
	}
	client, log := a.managed.etcd.Load(), doctor.Run(a.cfg.Node, "tail", filepath.Join(a.dir.Etcd(), "etcd.log"))
	if client == nil { // the node is blank or halted
		return nil
	}
	if _, err := client.Read(ctx); err != nil {
		return doctor.Etcd.Fail(log, "%s cannot read the record, so it could not take over: %v", a.cfg.Node, err)
	} else if a.current().report.Etcd.ID == 0 {
		return doctor.Etcd.Warn(log, "the etcd member of %s has no vote", a.cfg.Node)
	}
	return doctor.Etcd.Pass("%s has its vote", a.cfg.Node)
}

func (a *agent) checkFencing(ctx context.Context) (findings doctor.Findings) {
	if a.cfg.Fence.Watchdog == "" && len(a.cfg.Fence.Devices) == 0 {
		return doctor.Fencing.Pass("none is configured, and only managed resources or a shared disk need any")
	}
	if a.cfg.Fence.Watchdog != "" {
		findings = doctor.CheckRebootWatchdog(ctx, a.cfg.Node)
	}
	checks := a.checkDevices(ctx)
	for _, trouble := range custody.Troubles(checks) {
		findings = append(findings, doctor.Fencing.Fail(doctor.Run(a.cfg.Node, "agentctl fence --test"), "%s", trouble)...)
	}
	for _, check := range checks {
		if check.Trouble == "" {
			findings = append(findings, doctor.Fencing.Pass("%s passes from %s", check.Device, a.cfg.Node)...)
		}
	}
	return findings
}
