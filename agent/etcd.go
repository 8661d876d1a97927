package agent

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// This file is the node's client of etcd, of either kind: it reads the record, and renews the active's lease.

func (a *agent) dialEtcd(charter *gossip.Charter) (*etcd.Client, error) {
	if charter.External() {
		return etcd.DialExternal(charter, a.cfg.Etcd, a.cfg.Timeouts.Lease)
	}
	return etcd.Dial(charter, a.etcdClientURLs(), a.keys.Load().credentials.Demanding(charter.Etcd()), a.cfg.Timeouts.Lease, a.mesh.DialTCP)
}

// renewalInterval is how often the lease and the floating addresses are renewed.
func (a *agent) renewalInterval() time.Duration { return a.cfg.Timeouts.Silence / 2 }

// calmInterval is how often etcd is asked while the heartbeats show that all is well.
const calmInterval = 2 * time.Second

// isCalm reports whether every node is heard and backs the active, so that nothing waits on etcd's word.
func isCalm(view gossip.View) bool {
	active, served := view.Active()
	_, restless := view.Find(func(r gossip.Report) bool {
		backs := r.Member == active.Member || r.Trust == gossip.Trusts
		return !backs || r.Record.Serial != active.Record.Serial || r.DiskTrouble != "" || r.Doubt != ""
	})
	return served && !restless && view.InTouch() == view.Nodes()
}

// watchEtcd keeps reading the record. On the active it also renews the lease.
func (a *agent) watchEtcd(ctx context.Context) {
	var renewedAt time.Time
	renew := func(snapshot etcd.Snapshot) (err error) {
		if snapshot.Ours && a.current().report.Claims == snapshot.Record.Epoch {
			began := time.Now()
			if err = a.etcd.Renew(ctx, snapshot, a.cfg.Timeouts.Lease); err == nil {
				renewedAt = began
			}
		}
		return err
	}
	every(ctx, a.renewalInterval(), func() {
		s, slack := a.current(), a.renewalInterval()/2
		if time.Since(s.askedAt) < calmInterval-slack && s.snapshot.Lease != 0 && isCalm(a.view()) {
			if time.Since(renewedAt) < a.cfg.Timeouts.Lease/4-slack || renew(s.snapshot) == nil {
				return
			}
		}
		knew, askedAt := a.current().report, time.Now()
		snapshot, err := a.etcd.Read(ctx)
		if a.noteEtcdAnswer(ctx, err); err != nil {
			return
		}
		if doubt := election.Behind(snapshot.Record, knew); doubt != "" {
			a.update(func(s *state) { s.report.Doubt = cmp.Or(s.report.Doubt, doubt) })
			return
		}
		a.sawEtcd(snapshot, askedAt)
		_ = renew(snapshot) // the next turn tries again
	})
}

func (a *agent) sawEtcd(snapshot etcd.Snapshot, askedAt time.Time) {
	a.update(func(s *state) {
		// Answers may overtake each other, and a later question may have the older one.
		if snapshot.Record.Serial > s.snapshot.Record.Serial || snapshot.Record.Serial == s.snapshot.Record.Serial && askedAt.After(s.askedAt) {
			s.snapshot, s.askedAt = snapshot, askedAt
		}
	})
	a.learnRecord(a.current().report.Charter, snapshot.Record)
}

// etcdAnswers reports whether the last snapshot is fresh.
func (a *agent) etcdAnswers(s state) bool { return time.Since(s.askedAt) < a.cfg.Timeouts.Silence }

// keepEtcdDialled takes what the client was first dialled with, or something earlier.
func (a *agent) keepEtcdDialled(keys *keys, urls []string) func(context.Context) error {
	return func(ctx context.Context) error {
		for a.awaitChange(ctx, func() bool { return a.keys.Load() != keys || !slices.Equal(a.etcdClientURLs(), urls) }) {
			keys, urls = a.keys.Load(), a.etcdClientURLs()
			if err := a.etcd.Redial(urls, keys.credentials.Demanding(a.current().report.Charter.Etcd())); err != nil {
				return err
			}
		}
		return nil
	}
}

// keepRecord writes each new record to the disk, for rule 9. Nobody waits for
// it, so neither a takeover nor a stop depends on that write.
func (a *agent) keepRecord(ctx context.Context) {
	var keptEtcd string
	var keptSerial uint64
	go a.await(ctx, func(view gossip.View) bool {
		charter, record := view.Self.Charter, view.Self.Record
		if record.Serial == 0 || record.Serial == keptSerial && charter.Etcd() == keptEtcd {
			return false
		}
		if a.dir.KeepRecord(charter, record) == nil {
			keptEtcd, keptSerial = charter.Etcd(), record.Serial
		} else {
			pause(ctx, probeInterval) // the probe and the disk alarm say what is wrong
		}
		return false
	})
}
