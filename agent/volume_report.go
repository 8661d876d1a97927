package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

// This file tells peers and operators about the node's copy of the volume.

// maxRangesShown keeps a badly damaged disk from filling the heartbeats.
const maxRangesShown = 8

// homeVolume is the node's own copy, or the one on a shared disk that it has mounted, or nil.
func (a *agent) homeVolume() *replicate.Volume {
	if h := a.shared.hold.Load(); h != nil {
		return h.home.Load()
	}
	return a.volume.Load()
}

// volumeStatus is zero while a shared disk is not mounted.
func (a *agent) volumeStatus() replicate.Status {
	if volume := a.homeVolume(); volume != nil {
		return volume.Status()
	}
	return replicate.Status{}
}

func (a *agent) reportVolume() {
	if h := a.shared.hold.Load(); h != nil {
		h.report()
	}
	charter, volume := a.current().report.Charter, a.volume.Load()
	if volume == nil {
		return
	}
	status, first := volume.Status(), volume.Base().First
	if status.Record.Serial > 0 {
		a.learnRecord(charter, status.Record)
	}
	alarms, resyncs := a.volumeAlarms(status), describeResyncs(status)
	a.update(func(s *state) {
		if r := &s.report; a.volume.Load() == volume { // else a later state has been reported
			r.Promised, r.LagBlocks, r.Alarms, r.Resyncs = max(r.Promised, status.Promised), status.LagBlocks, alarms, resyncs
			s.tails = status.SetAside
			r.Log = &gossip.Log{LastEpoch: status.LastEpoch, First: first, End: status.End, Committed: status.Committed, Partial: status.Partial}
		}
	})
}

func describeResyncs(status replicate.Status) map[string]control.Resync {
	resyncs := map[string]control.Resync{}
	for node, progress := range status.Resync {
		resync := control.Resync{DoneBytes: progress.DoneBytes, TotalBytes: progress.TotalBytes, BytesPerSecond: progress.BytesPerSecond}
		if rate := resync.BytesPerSecond; rate > 0 {
			resync.SecondsLeft = new((max(resync.TotalBytes-resync.DoneBytes, 0) + rate - 1) / rate)
		}
		resyncs[node] = resync
	}
	return resyncs
}

func (a *agent) volumeAlarms(status replicate.Status) []string {
	alarms := slices.Clone(status.Alarms)
	if len(status.Damaged) > 0 {
		alarms = append(alarms, fmt.Sprintf("the copy on %s is damaged at %s, and is mended as soon as a node with a good copy is in touch: check that disk", a.cfg.Node, describeBlocks(status.Damaged)))
	}
	if len(status.Lost) > 0 {
		alarms = append(alarms, fmt.Sprintf("the copy on %s is damaged at %s, and no node has a good copy: the messages there are lost", a.cfg.Node, describeBlocks(status.Lost)))
	}
	return alarms
}

func (a *agent) setAsideWarning(dir string) string {
	return fmt.Sprintf("a forced failover, a reset or a join displaced messages on %s, which are set aside in %s: read them with agentctl export, and then remove that directory", a.cfg.Node, dir)
}

func describeBlocks(ranges []replicate.Range) string {
	var parts []string
	for _, r := range ranges[:min(len(ranges), maxRangesShown)] {
		if r.From == r.Through {
			parts = append(parts, fmt.Sprintf("block %d", r.From))
		} else {
			parts = append(parts, fmt.Sprintf("blocks %d to %d", r.From, r.Through))
		}
	}
	if more := len(ranges) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("%d more places", more))
	}
	return strings.Join(parts, ", ")
}

// copyWarnings are about min_copies.
func (a *agent) copyWarnings(view gossip.View) (warnings []string) {
	if view.Self.Record.OnSharedDisk() {
		return nil
	}
	wanted, agreed := view.Self.MinCopies, true
	for report := range view.Current {
		if report.MinCopies != wanted && report.Roster.Equal(view.Self.Roster) {
			agreed = false
			warnings = append(warnings, a.cfg.Problem("min_copies", "it is %d on %s and %d on %s, and the active's counts; make it the same on every node",
				wanted, a.cfg.Node, report.MinCopies, report.Member.Node).Error())
		}
	}
	if record := view.Self.Record; agreed && record.Serial > 0 && record.MinCopies < wanted {
		warnings = append(warnings, fmt.Sprintf("min_copies is lowered to %d until %d nodes are in sync: a confirmed message may be on fewer disks than the setting asks", record.MinCopies, wanted))
	}
	return warnings
}
