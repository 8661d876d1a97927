package sim

import (
	"github.com/warrenmq/warren/replicate/internal/disk"
	"github.com/warrenmq/warren/replicate/internal/disk/disktest"
	"github.com/warrenmq/warren/replicate/internal/journal"
)

// Force makes the node primary as an operator would, who first stops the old one.
func (n *Node) Force() {
	c := n.c
	for _, old := range c.Nodes {
		if old.won != nil || old.Progress().Leading != 0 {
			old.Crash()
		}
	}
	n.Start()
	record := c.Store.Record.Forced(n.Member)
	n.note("is forced into epoch %d", record.Epoch)
	c.Store.put(record)
	n.won, c.oracle.forcing = &record, true
}

// forceSomeNode leaves out a node whose log is of no use, as an operator must.
func (c *Cluster) forceSomeNode() {
	if n := pick(c.random, c.Nodes); n.Up() && !n.Status().Partial {
		n.Force()
	}
}

// SetAside counts the blocks in the node's displaced tails.
func (n *Node) SetAside() int { return len(n.aside) }

func (n *Node) keepAside(_ string, fill func(disk.Dir) error) error {
	dir := disktest.New()
	if err := fill(dir); err != nil {
		return err
	}
	tail, found, err := journal.Open(dir.AfterPowerLoss(n.c.random), journal.Owner{Disk: n.Disk}, n.c.journalOptions())
	if err != nil {
		return err
	}
	for number := found.Base.First; number <= found.History.End; number++ {
		_, err := tail.Read(number)
		if original, _ := n.local.Journal.Scrub(number, 1); err == nil || len(original.Blocks) == 0 {
			n.aside[stamp{number, found.History.EpochOf(number)}] = true
		}
	}
	return nil
}

// reopenAfterSettingAside does what a volume and its agent do on ErrSetAside.
func (n *Node) reopenAfterSettingAside() {
	n.note("ends to set committed blocks aside")
	if n.storeFirst(len(n.writes)) {
		n.Crash()
	}
	n.Start()
	if n.c.Store.Record.Primary == n.Member {
		n.TakeOver(true)
	}
}
