package mirror

import (
	"errors"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// disposeOfOthers deletes nothing if home was forced since it last did, for home may then have forgotten a volume.
// Nor does it delete a copy from before its own volume was forced.
func (c *Copies) disposeOfOthers(listed map[store.VolumeID]bool, forcedAt uint64, volumeForcedAt map[store.VolumeID]uint64) {
	found, err := c.dir.volumes()
	forced := forcedAt != c.dir.forcedAt()
	for _, id := range found {
		if listed[id] {
			continue
		}
		if c.cfg.Checkpoints != nil {
			c.cfg.Checkpoints.Drop(nameOf(id))
		}
		if !forced && !c.predates(id, volumeForcedAt[id]) {
			err = errors.Join(err, c.dir.remove(id))
			continue
		}
		aside, failed := c.dir.setAside(id, max(forcedAt, volumeForcedAt[id]))
		if err = errors.Join(err, failed); failed == nil {
			c.cfg.Log.Warn("a copy of a queue's volume that a forced takeover has displaced is set aside, and may hold confirmed messages", "directory", aside)
		}
	}
	if err == nil && forced {
		err = c.dir.saveForcedAt(forcedAt)
	}
	if err != nil {
		c.cfg.Log.Warn("cannot clear up the volumes of queues that this node no longer mirrors", "error", err)
	}
}

// predates reports whether a closed copy ends before an epoch, or cannot tell.
func (c *Copies) predates(id store.VolumeID, epoch uint64) bool {
	if epoch == 0 {
		return false
	}
	cfg := c.cfg.Volume
	cfg.Dir = c.dir.path(nameOf(id))
	volume, err := replicate.Open(cfg)
	if err != nil {
		return true
	}
	defer volume.Close()
	status := volume.Status()
	return status.End > 0 && status.LastEpoch < epoch
}
