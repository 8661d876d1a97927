package agent

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/alarm"
)

// This file keeps the cluster told of this node's alarms and certificate, and lets an operator change the
// alarms' limits.

// watchHealth runs each check by itself, since a collection or a disk may be slow.
func (a *agent) watchHealth(ctx context.Context) {
	var checks sync.WaitGroup
	for _, check := range []func(){a.alarms.CheckMemory, a.alarms.CheckDisk} {
		checks.Go(func() {
			var reported []string
			every(ctx, alarm.Interval, func() {
				check()
				if _, raised := a.alarms.Raised(); !slices.Equal(raised, reported) {
					reported = raised
					a.reportHealth()
				}
			})
		})
	}
	checks.Go(func() { every(ctx, storeInterval, a.reportHealth) })
	every(ctx, alarm.Interval, a.passOnAlarm)
	checks.Wait()
}

func (a *agent) reportHealth() {
	a.update(func(s *state) {
		r := &s.report
		r.LowOn, r.Warnings = a.alarms.Raised()
		if a.certificate != nil {
			r.Certificate = a.certificate.Describe()
			if warning := a.certificate.Warning(a.cfg.Node, time.Now()); warning != "" {
				r.Warnings = append(r.Warnings, warning)
			}
		}
		r.Warnings = append(r.Warnings, s.storeWarnings...)
		if trouble := a.bootImport.trouble.Load(); trouble != nil {
			r.Warnings = append(r.Warnings, *trouble)
		}
		for _, dir := range s.setAside {
			r.Warnings = append(r.Warnings, a.setAsideWarning(dir))
		}
		for _, trouble := range []error{s.reloadTrouble, s.passiveTrouble} {
			if trouble != nil {
				r.Warnings = append(r.Warnings, trouble.Error())
			}
		}
	})
	a.passOnAlarm()
}

// passOnAlarm blocks or frees the publishers, if this node has any.
func (a *agent) passOnAlarm() {
	s := a.anyBroker()
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	view := a.view()
	s.service.SetRoomIsShort(alarm.DiskIsLow(view))
	active, _ := view.Active()
	if reason := cmp.Or(view.Self.Short, active.Short, alarm.Reason(view)); reason != s.alarm {
		s.alarm = reason
		s.service.SetAlarm(reason)
	}
}

// setLimits changes this node's alarms and, with everywhere set, those of each node that it reaches.
func (a *agent) setLimits(ctx context.Context, limits control.Limits, everywhere bool) control.LimitsSet {
	if limit := limits.MemoryWatermark; limit != nil {
		a.alarms.SetMemoryWatermark(*limit)
		a.Log.Info("an operator has set vm_memory_high_watermark", "absolute", limit.Absolute, "relative", limit.Relative)
	}
	if limit := limits.DiskFree; limit != nil {
		a.alarms.SetDiskFreeLimit(*limit)
		a.Log.Info("an operator has set disk_free_limit", "absolute", limit.Absolute, "relative", limit.Relative)
	}
	a.reportHealth()

	done := control.LimitsSet{Nodes: []string{a.cfg.Node}, Missed: []string{}}
	if !everywhere {
		return done
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	peers := a.peerNames()
	failures := make([]error, len(peers))
	var calls sync.WaitGroup
	for i, peer := range peers {
		calls.Go(func() { failures[i] = a.askPeer(ctx, peer, http.MethodPut, control.LimitsRoute, limits, nil) })
	}
	calls.Wait()
	for i, peer := range peers {
		if failures[i] != nil {
			done.Missed = append(done.Missed, peer)
		} else {
			done.Nodes = append(done.Nodes, peer)
		}
	}
	slices.Sort(done.Nodes)
	return done
}
