package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/custody"
	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/resource"
	"github.com/warrenmq/warren/fence"
	"github.com/warrenmq/warren/replicate"
)

// This file is what a node does about the managed resources between terms: it sees
// that they are stopped, and that etcd's list of holders says whether they are.

// stopRetry is how soon a stop that failed is tried again.
const stopRetry = 5 * time.Second

// managedResources is the node's resources and its means of fencing itself.
type managedResources struct {
	resources *resource.Group // nil if it has none, and no shared disk either
	watchdog  *fence.Watchdog // nil if it has none
	// using is held through a term, and through each sweep.
	using sync.Mutex
	// etcd is nil unless the node is a member.
	etcd atomic.Pointer[etcd.Client]
}

// openManaged finds now what would otherwise fail in the middle of a takeover.
func (a *agent) openManaged(ctx context.Context) error {
	if a.isWitness(a.cfg.Node) {
		return nil
	}
	if err := a.vetDevices(ctx); err != nil {
		return err
	}
	if path := a.cfg.Fence.Watchdog; path != "" {
		if _, err := os.Stat(path); err != nil {
			return a.cfg.Problem("fence.watchdog", "%w; if it is there and systemd hides it, add the drop-in watchdog.conf, or else load its driver, or softdog if this machine has none", err)
		}
		a.managed.watchdog = &fence.Watchdog{Path: path, Timeout: a.cfg.Fence.WatchdogTimeout}
	}
	if err := a.openSharedDisk(); err != nil || len(a.cfg.Resources) == 0 && a.shared.disk == nil {
		return err
	}
	a.managed.resources = resource.NewGroup(a.cfg.Resources, a.cfg.Redact, a.resourceChanged)
	if lacking, err := a.managed.resources.Installed(ctx); err != nil {
		return a.cfg.Problem(lacking.Key, "cannot manage %s: %w; install it and what it runs on this node, or correct it here", lacking.Name, err)
	}
	a.state.unswept = true
	return nil
}

func (a *agent) managesResources() bool { return a.managed.resources != nil }

// needsCustody is managesResources, but for a shared disk that the cluster has left.
func (a *agent) needsCustody(record replicate.Record) bool {
	return a.managesResources() && (len(a.cfg.Resources) > 0 || record.OnSharedDisk())
}

// firstCustody is for the node's first report.
func (a *agent) firstCustody() (first gossip.Custody) {
	if a.shared.disk != nil {
		first.Resources = []control.ResourceStatus{{Name: config.SharedDiskName, Node: a.cfg.Node, State: control.ResourceStopped}}
	}
	if a.managesResources() {
		for _, r := range a.cfg.Resources {
			first.Resources = append(first.Resources, control.ResourceStatus{Name: r.Name, Node: a.cfg.Node, State: control.ResourceStopped})
		}
	}
	return first
}

func (a *agent) resourceChanged(name string, to control.ResourceState) {
	if slices.Contains(a.current().report.Custody.Resources, control.ResourceStatus{Name: name, Node: a.cfg.Node, State: to}) {
		return
	}
	a.Log.Info(fmt.Sprintf("the resource %s is %s", name, to))
	a.update(func(s *state) {
		all := slices.Clone(s.report.Custody.Resources)
		all[slices.IndexFunc(all, func(r control.ResourceStatus) bool { return r.Name == name })].State = to
		s.report.Custody.Resources = all
		if to == control.ResourceStarting && s.report.Claims != 0 {
			s.report.Reason = "starting the resource " + name
		}
	})
}

// uncleanBecause says why the node cannot vouch that its resources are stopped, outside a term.
func (s state) uncleanBecause() string {
	if s.unswept {
		return "it is still looking for resources that were left running"
	}
	return s.report.Custody.Stuck
}

// keepResourcesStopped stops what a crash or a boot left running, what would not stop
// before, and what an operator started by hand during maintenance.
func (a *agent) keepResourcesStopped(ctx context.Context) {
	if !a.managesResources() {
		return
	}
	var due bool
	var sweptAt time.Time
	every(ctx, time.Second, func() {
		s, resting := a.current(), a.view().InMaintenance()
		retry := s.report.Custody.Stuck != "" && time.Since(sweptAt) > stopRetry
		if due = due || resting; !s.unswept && !retry && (resting || !due) {
			return
		}
		if due = resting; !a.managed.using.TryLock() {
			return // a term looks after them
		}
		defer a.managed.using.Unlock()
		if leftovers := a.managed.resources.Probe(); leftovers != nil && !retry {
			a.Log.Warn("stopping what should not be running on this node: " + strings.Join(leftovers, ", "))
		}
		a.noteStop(cmp.Or(a.managed.resources.Stop(), a.releaseDisk()))
		sweptAt = time.Now()
	})
}

// noteStop calls off the watchdog, even an earlier process's, only if everything has stopped.
func (a *agent) noteStop(failure error) {
	stuck := ""
	if failure != nil {
		stuck = failure.Error()
	} else if watchdog := a.managed.watchdog; watchdog != nil {
		err := watchdog.Disarm()
		if err == nil && a.current().uncleanBecause() != "" {
			err = watchdog.Check()
		}
		if err != nil {
			a.Log.Error("cannot stop the watchdog", "error", err)
		}
	}
	a.update(func(s *state) { s.unswept, s.report.Custody.Stuck = false, stuck })
}

// keepHolderEntry takes this node off the list when it runs nothing, and puts it on when something will not stop.
func (a *agent) keepHolderEntry(ctx context.Context) {
	a.managed.etcd.Store(a.etcd)
	defer a.managed.etcd.Store(nil)
	if !a.managesResources() {
		<-ctx.Done()
		return
	}
	every(ctx, a.renewalInterval(), func() {
		s := a.current()
		entry, record := s.snapshot.Holder(a.cfg.Node), s.snapshot.Record
		aboutToLead := s.snapshot.Ours && entry.Epoch == record.Epoch && entry.Epoch > s.ledEpoch
		switch {
		case s.unswept || s.holding || s.report.Claims != 0 || aboutToLead || s.askedAt.IsZero():
		case s.report.Custody.Stuck != "":
			a.askToBeFenced(ctx)
		case entry.Revision != 0:
			askedAt := time.Now()
			if snapshot, err := a.etcd.Unlist(ctx, entry); err == nil {
				a.sawEtcd(snapshot, askedAt)
			}
		}
	})
}

func (a *agent) askToBeFenced(ctx context.Context) {
	snapshot, err := a.etcd.Read(ctx)
	if err != nil {
		return
	}
	switch entry, view := snapshot.Holder(a.cfg.Node), a.view(); {
	case entry.Revision == 0:
		_, _ = a.etcd.List(ctx, entry) // the next turn tries again
	case entry.GoneAfter > 0: // its countdown is running, and to open the device would start that again
	case a.managed.watchdog != nil && view.KnowsOrders() && !view.InMaintenance() && a.managed.using.TryLock():
		defer a.managed.using.Unlock()
		if a.current().report.Custody.Stuck != "" {
			_ = a.managed.watchdog.Arm() // the successor counts on no watchdog, so a failure is safe
		}
	}
}

// holdersAfter is what a takeover's swap must list. A new etcd knows nothing of
// who ran the resources before it, so its first swap lists every node that could.
func (a *agent) holdersAfter(old replicate.Record) []etcd.Holder {
	if !a.needsCustody(old) {
		return nil
	}
	s, holders := a.current(), []etcd.Holder{{Node: a.cfg.Node, Epoch: old.Epoch + 1}}
	if s.uncleanBecause() == "" { // a forced node may have leftovers, which no watchdog covers
		holders[0].GoneAfter = a.goneAfter()
	}
	if old.Serial == s.report.Charter.First.Serial {
		for _, name := range a.peerNames() {
			if !a.isWitness(name) {
				holders = append(holders, etcd.Holder{Node: name})
			}
		}
	}
	return holders
}

func (a *agent) goneAfter() time.Duration {
	if a.managed.watchdog == nil {
		return 0
	}
	return custody.GoneAfter(a.cfg.Timeouts.Lease, a.managed.watchdog.Timeout)
}

// describeCustody says where each resource is.
func (a *agent) describeCustody(view gossip.View, status *control.Status) {
	unheard := slices.DeleteFunc(slices.Clone(a.current().snapshot.Holders), func(h etcd.Holder) bool {
		return h.Node == a.cfg.Node || view.Peer(h.Node).Contact == gossip.Heard
	})
	for report := range view.Current {
		status.Unfenced = append(status.Unfenced, report.Custody.Unfenced...)
	}
	manager, _ := view.Find(func(r gossip.Report) bool { return r.Custody.Resources != nil })
	for _, known := range manager.Custody.Resources {
		before := len(status.Resources)
		for report := range view.Current {
			for _, r := range report.Custody.Resources {
				if r.Name == known.Name && r.State != control.ResourceStopped {
					status.Resources = append(status.Resources, r)
				}
			}
		}
		if len(status.Resources) > before {
			continue
		}
		for _, holder := range unheard {
			status.Resources = append(status.Resources, control.ResourceStatus{Name: known.Name, Node: holder.Node, State: control.ResourceUnknown})
		}
		if len(unheard) == 0 {
			status.Resources = append(status.Resources, control.ResourceStatus{Name: known.Name, State: control.ResourceStopped})
		}
	}
}
