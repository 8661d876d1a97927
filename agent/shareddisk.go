package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/api"
	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/agent/internal/doctor"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/replicate"
	"github.com/warrenmq/warren/replicate/shareddisk"
)

// This file is a node of a cluster on a shared disk, between its terms. It is the record, and not
// the config, that says whether a cluster is on one, so no two nodes can act on different beliefs.

// sharedDisk is the node's shared disk.
type sharedDisk struct {
	disk *shareddisk.Disk // nil unless the config names one
	// hold is nil between terms.
	hold atomic.Pointer[diskHold]
	// leaving is a term's hold from its end until the disk is released. managed.using guards it.
	leaving *diskHold
	// pendingFormat waits for a term to carry it out.
	pendingFormat atomic.Pointer[formatRequest]
	// copying is held while the disk is copied to the node's own.
	copying sync.Mutex
}

// sharedState is the part of state about it.
type sharedState struct {
	// kind is what the config has, and unusable is the outcome of the last look.
	kind     replicate.DiskKind
	looked   bool
	unusable error
	// lookedEarly is set if that look began before the cluster had first served from the disk.
	lookedEarly bool
	// formats is set while an operator waits for this node to format it.
	formats bool
	// stale is what a takeover found, while the record had a block of staleAt.
	stale   error
	staleAt uint64
	// trouble is what is wrong with it while it is mounted here.
	trouble error
}

const unformatted = "the shared disk is not formatted yet: run agentctl format_shared_disk"

func diskKind(cfg *config.Config) replicate.DiskKind {
	switch {
	case cfg.SharedDisk.Device == "":
		return ""
	case cfg.SharedDisk.DRBD == "":
		return replicate.SAN
	}
	return replicate.DRBD
}

// withSharedDiskSettings leaves out the device, whose path may differ. Its UUID shows that it is the same.
func (a *agent) withSharedDiskSettings(settings map[string]string) map[string]string {
	if own := a.cfg.SharedDisk; own.Device != "" {
		settings["shared_disk"] = fmt.Sprintf("{drbd = %q, mount_options = %q}", own.DRBD, own.MountOptions)
	}
	return settings
}

func (a *agent) openSharedDisk() error {
	own := a.cfg.SharedDisk
	if own.Device == "" {
		return nil
	}
	a.state.shared.kind = diskKind(a.cfg)
	a.shared.disk = shareddisk.New(shareddisk.Config{Device: own.Device, DRBD: own.DRBD, MountOptions: own.MountOptions, Link: datadir.SharedIn(a.cfg.DataDir).Path()})
	if err := a.shared.disk.CheckHost(); err != nil {
		return a.cfg.Problem("shared_disk.device", "%w", err)
	}
	return nil
}

func (a *agent) onSharedDisk() bool { return a.current().report.Record.OnSharedDisk() }

// misconfigured is nil if the config has the kind of disk that the cluster is on.
func (s state) misconfigured() error {
	switch s.report.Record.Shared.Kind {
	case s.shared.kind:
		return nil
	case replicate.DRBD:
		return errors.New("the cluster is on a DRBD disk; give this node the same [shared_disk] as the others, and restart it")
	}
	return errors.New("the cluster is on a SAN disk; give this node the same [shared_disk] as the others, and restart it")
}

// diskUnusable says why the node could not serve from the cluster's shared disk, or is empty.
func (s state) diskUnusable() string {
	record, own := s.report.Record, s.shared
	foreign := errors.Is(own.unusable, shareddisk.ErrNotOurs)
	switch {
	case !record.OnSharedDisk() || s.report.Roster.Seat(s.report.Member.Node).Witness:
	case s.misconfigured() != nil:
		return s.misconfigured().Error()
	case own.unusable != nil && !foreign:
		return own.unusable.Error()
	case own.formats:
	case election.Unformatted(record):
		return unformatted
	case foreign && own.lookedEarly:
		return "it is newly formatted, and this node is about to look at it again"
	case foreign:
		return own.unusable.Error() + "; attach the right one or, if that is lost, see agentctl format_shared_disk"
	case own.stale != nil && own.staleAt == record.Shared.Epoch && s.report.Failures != nil:
		return own.stale.Error()
	}
	return ""
}

func (s state) unfitForDisk() string {
	if unusable := s.diskUnusable(); unusable != "" || s.shared.looked || !s.report.Record.OnSharedDisk() {
		return unusable
	}
	return "it is still looking at the shared disk"
}

// useSharedDisk takes roles until ctx ends, or the cluster has left the disk.
func (a *agent) useSharedDisk(ctx context.Context) {
	a.update(func(s *state) { s.report.Log = new(gossip.Log) }) // it has no copy of its own
	sharing, left := context.WithCancel(ctx)
	defer left()
	defer background(a.watchSharedDisk, func(ctx context.Context) {
		a.awaitChange(ctx, func() bool { return !a.onSharedDisk() })
		left()
	})()
	for sharing.Err() == nil && a.onSharedDisk() {
		if won, ok := a.awaitWin(sharing); ok && won.record.OnSharedDisk() {
			a.lead(ctx, &passiveBroker{agent: a}, won)
		}
	}
	a.shared.copying.Lock() // the node's own volume is about to be opened
	defer a.shared.copying.Unlock()
	a.update(func(s *state) { s.shared.looked, s.shared.unusable = false, nil })
}

func (a *agent) watchSharedDisk(ctx context.Context) {
	if a.shared.disk == nil {
		return
	}
	every(ctx, a.lookInterval(), func() { _, _ = a.lookAtDisk(ctx) })
}

func (a *agent) lookAtDisk(ctx context.Context) (shareddisk.Replica, error) {
	brief, cancel := context.WithTimeout(ctx, a.lookTimeout())
	defer cancel()
	self := a.current().report
	replica, err := a.shared.disk.Probe(brief, clusterOf(self.Charter), election.ForcedOnDisk(self))
	if ctx.Err() == nil {
		a.update(func(s *state) {
			s.shared.looked, s.shared.unusable, s.shared.lookedEarly = true, err, election.Unformatted(self.Record)
			s.report.Shared.Follows, s.report.Shared.PeerID, s.report.Shared.Detached = replica.Follows, replica.ID, replica.Detached
		})
	}
	return replica, err
}

// lookInterval grows with the time-outs, since a look at DRBD runs a program.
func (a *agent) lookInterval() time.Duration { return max(probeInterval, a.cfg.Timeouts.Silence) }

// lookTimeout leaves time to run DRBD's programs on a busy host.
func (a *agent) lookTimeout() time.Duration {
	return max(a.cfg.Timeouts.Stall, a.cfg.SharedDisk.Timeout/3)
}

// releaseDisk is called with managed.using held, at the end of a term and in each sweep.
func (a *agent) releaseDisk() error {
	if a.shared.disk == nil {
		return nil
	}
	if own := a.current().report; own.Charter != nil && !own.Record.OnSharedDisk() && a.shared.leaving == nil {
		return nil // it is no longer the cluster's, and an operator may have mounted it
	}
	ctx, cancel := context.WithTimeout(context.Background(), a.cfg.SharedDisk.Timeout)
	defer cancel()
	var err error
	if h := a.shared.leaving; h != nil {
		if a.shared.hold.Load() == nil { // DRBD may have frozen while etcd was away
			h.amending.Lock()
			_, _ = h.lookAndThaw(ctx) // the next sweep tries again
			h.amending.Unlock()
		}
		select {
		case <-h.closed:
		case <-ctx.Done():
			err = fmt.Errorf("its files have not closed in %s", a.cfg.SharedDisk.Timeout)
		}
	}
	if err == nil {
		err = a.shared.disk.Release(ctx)
	}
	if err != nil {
		a.resourceChanged(config.SharedDiskName, control.ResourceStuck)
		return fmt.Errorf("the shared disk was not released: %w", err)
	}
	a.shared.leaving = nil
	a.update(func(s *state) { s.shared.trouble = nil })
	a.resourceChanged(config.SharedDiskName, control.ResourceStopped)
	return nil
}

func (a *agent) sharedDiskWarnings(view gossip.View) (warnings []string) {
	record := view.Self.Record
	if view.Self.Charter != nil && !record.OnSharedDisk() && a.cfg.SharedDisk.Device != "" {
		return []string{a.cfg.Problem("shared_disk", "is not used, since the cluster keeps its messages on the nodes' own disks; remove it on each node, and restart one at a time").Error()}
	}
	for report := range view.Current {
		if unusable := report.Shared.Unusable; unusable == unformatted {
			warnings = append(warnings, unusable)
		} else if unusable != "" {
			warnings = append(warnings, fmt.Sprintf("%s cannot use the shared disk: %s", report.Member.Node, unusable))
		}
	}
	if record.Shared.Kind == replicate.DRBD && len(record.InSync) == 1 {
		warnings = append(warnings, fmt.Sprintf("only the DRBD disk of %s is known to have every message, so no other node may take over: see drbdadm status there", record.InSync[0].Node))
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

func (a *agent) checkSharedDisk(ctx context.Context) doctor.Findings {
	if a.shared.disk == nil || !a.onSharedDisk() {
		return nil
	}
	_, _ = a.lookAtDisk(ctx)
	own := a.cfg.SharedDisk
	next := doctor.Run(a.cfg.Node, "lsblk --fs", own.Device)
	if own.DRBD != "" {
		next = doctor.Run(a.cfg.Node, "drbdadm status", own.DRBD)
	}
	switch unusable := a.current().diskUnusable(); {
	case unusable == unformatted:
		return doctor.Disk.Fail(doctor.Run(a.cfg.Node, "agentctl format_shared_disk"), "%s", unusable)
	case unusable != "":
		return doctor.Disk.Fail(next, "%s cannot use the shared disk: %s", a.cfg.Node, unusable)
	}
	return doctor.Disk.Pass("%s can use the shared disk %s", a.cfg.Node, own.Device)
}

var errNoSharedDisk = errors.New("the cluster keeps its messages on the nodes' own disks, and has no shared one")

// unmirrored is the broker of a cluster on a shared disk, whose passives have no definitions to serve by.
type unmirrored struct{ api.Service }

func (u unmirrored) Mirroring() admin.Mirroring { return activePassiveOnly{u.Service.Mirroring()} }

type activePassiveOnly struct{ admin.Mirroring }

func (m activePassiveOnly) SetMode(ctx context.Context, mode admin.Mode, dryRun bool) ([]admin.FewerCopies, error) {
	if mode == admin.ActiveActive {
		return nil, admin.ErrRefused.Errorf("only one node can use a shared disk, so the cluster cannot be active-active; run agentctl leave_shared_disk first")
	}
	return m.Mirroring.SetMode(ctx, mode, dryRun)
}
