package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/replicate"
)

// This file has every node read its copies, and compares those of home. The broker
// compares those of mirrored queues. A block's checksum
// is chained to all before it, so two copies that are whole and agree on one
// block agree up to there.

// The routes by which the node that was asked reaches the others.
const (
	verifyCopyRoute = "/api/warren/verify/copy"
	stampRoute      = "/api/warren/verify/stamps/"
	damageRoute     = "/api/warren/verify/damage"
)

// stampedCheck has the stamp of a block that had just been committed when the check ended.
type stampedCheck struct {
	control.CopyCheck
	Block uint64          `json:"block"`
	Stamp replicate.Stamp `json:"stamp"`
}

func (a *agent) routeVerify(t gate.Table, mayForward bool) {
	if mayForward {
		t.Add("POST "+control.VerifyRoute, gate.Administrator, gate.SmallBody, gate.Audited("verify"), func(w http.ResponseWriter, r *http.Request) { answer(w, a.verify(r.Context()), nil) })
		return
	}
	t.Add("POST "+verifyCopyRoute, gate.Peers, gate.SmallBody, gate.Unaudited, func(w http.ResponseWriter, r *http.Request) {
		check, err := a.verifyCopy(r.Context())
		answer(w, check, err)
	})
	t.Read(stampRoute+"{block}", gate.Peers, func(w http.ResponseWriter, r *http.Request) {
		var stamp replicate.Stamp
		block, err := strconv.ParseUint(r.PathValue("block"), 10, 64)
		if err == nil {
			stamp, err = a.stamp(block)
		}
		answer(w, stamp, err)
	})
	t.Add("POST "+damageRoute, gate.Peers, gate.SmallBody, gate.Unaudited, func(w http.ResponseWriter, r *http.Request) {
		damage, err := a.inspectDamage(r.Context())
		answer(w, damage, err)
	})
}

func (a *agent) verify(ctx context.Context) control.Verification {
	nodes := slices.DeleteFunc(a.nodeNames(), a.isWitness)
	if a.onSharedDisk() { // which is the one copy
		nodes = []string{referenceNode(a.view())}
	}
	done := control.Verification{Sound: true, Reference: referenceNode(a.view()), Copies: make([]control.CopyCheck, len(nodes))}
	var checks sync.WaitGroup
	for i, node := range nodes {
		checks.Go(func() {
			check, err := onNode(ctx, a, node, http.MethodPost, verifyCopyRoute, a.verifyCopy)
			if err == nil && node != done.Reference {
				err = a.compareStamps(ctx, check, done.Reference)
			}
			if done.Copies[i], done.Copies[i].Node = check.CopyCheck, node; err != nil {
				done.Copies[i].Problem = err.Error()
			}
		})
	}
	checks.Wait()
	for _, check := range done.Copies {
		done.Sound = done.Sound && check.Problem == "" && check.DamagedBlocks+check.LostBlocks == 0 && check.Mirrors.Unsound == 0
	}
	done.Damage = a.gatherDamage(ctx, nodes)
	return done
}

// gatherDamage asks every node, since any may be a master. It is nil unless the active has answered.
func (a *agent) gatherDamage(ctx context.Context, nodes []string) *admin.Damage {
	active, found := a.view().Active()
	if !found {
		return nil
	}
	all := admin.Damage{Losses: []admin.Loss{}}
	for _, node := range nodes {
		if damage, err := onNode(ctx, a, node, http.MethodPost, damageRoute, a.inspectDamage); err == nil {
			all.Add(damage)
		} else if node == active.Member.Node {
			return nil
		}
	}
	return &all
}

// referenceNode is the active, or else the node that knows of the most commits.
func referenceNode(view gossip.View) string {
	best, found := view.Active()
	for report := range view.Current {
		if !found && (best.Log == nil || report.Log != nil && report.Log.Committed > best.Log.Committed) {
			best = report
		}
	}
	return best.Member.Node
}

func (a *agent) compareStamps(ctx context.Context, check stampedCheck, reference string) error {
	if check.Block == 0 {
		return errors.New("it has no block to compare yet")
	}
	theirs, err := onNode(ctx, a, reference, http.MethodGet, fmt.Sprint(stampRoute, check.Block),
		func(context.Context) (replicate.Stamp, error) { return a.stamp(check.Block) })
	switch {
	case err != nil:
		return fmt.Errorf("it cannot be compared with %s: %w", reference, err)
	case theirs != check.Stamp:
		return fmt.Errorf("its block %d differs from that of %s, so a disk has gone back in time or a failover was forced: see agentctl status", check.Block, reference)
	}
	return nil
}

func (a *agent) openCopy() (*replicate.Volume, error) {
	if volume := a.homeVolume(); volume != nil {
		return volume, nil
	}
	return nil, fmt.Errorf("%s has no copy open: %s", a.cfg.Node, a.current().report.Reason)
}

func (a *agent) stamp(block uint64) (replicate.Stamp, error) {
	volume, err := a.openCopy()
	if err != nil {
		return replicate.Stamp{}, err
	}
	return volume.Stamp(block)
}

func (a *agent) verifyCopy(ctx context.Context) (check stampedCheck, err error) {
	volume, err := a.openCopy()
	if err != nil {
		return check, err
	}
	if !a.verifying.TryLock() {
		return check, fmt.Errorf("%s is verifying its copy already: wait for that to end", a.cfg.Node)
	}
	defer a.verifying.Unlock()
	defer a.update(func(s *state) { s.report.Verifying = nil })
	var reported time.Time
	progress := func(done, total int64) {
		if time.Since(reported) >= a.cfg.Timeouts.Heartbeat {
			reported = time.Now()
			a.update(func(s *state) { s.report.Verifying = &control.Progress{DoneBytes: done, TotalBytes: total} })
		}
	}
	// Home comes last, so that its stamp is fresh when it is compared.
	var mirrors admin.MirrorsCheck
	if b := a.openBroker.Load(); b != nil {
		homeBytes := volume.Bytes(volume.Base().First)
		if mirrors, err = b.VerifyMirrors(ctx, func(done, total int64) { progress(done, total+homeBytes) }); err != nil {
			return check, err
		}
	}
	verdict, err := volume.Verify(ctx, func(done, total int64) { progress(mirrors.Bytes+done, mirrors.Bytes+total) })
	if err != nil {
		return check, err
	}
	check.CopyCheck = control.CopyCheck{
		FirstBlock: verdict.Checked.From, LastBlock: verdict.Checked.Through, Bytes: verdict.Bytes, Mirrors: mirrors,
		RepairedBlocks: countBlocks(verdict.Repaired), DamagedBlocks: countBlocks(verdict.Damaged), LostBlocks: countBlocks(verdict.Lost),
	}
	if committed := volume.Status().Committed; committed >= volume.Base().First {
		check.Block = committed
		check.Stamp, err = volume.Stamp(committed)
	}
	return check, err
}

func countBlocks(ranges []replicate.Range) (count uint64) {
	for _, r := range ranges {
		count += r.Through - r.From + 1
	}
	return count
}

func (a *agent) inspectDamage(ctx context.Context) (admin.Damage, error) {
	b := a.openBroker.Load()
	if b == nil {
		return admin.Damage{}, fmt.Errorf("%s has no copy open", a.cfg.Node)
	}
	err := b.Inspect(ctx)
	return b.Damage(), err
}
