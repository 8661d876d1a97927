package resource

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

const groupPollInterval = 100 * time.Millisecond

// awaitGroupEnd returns nil once a process group has only zombies, which nobody may be there to reap. 0 is no group.
func awaitGroupEnd(ctx context.Context, group int) error {
	lives := func(process procfs.Proc) bool {
		stat, err := process.Stat()
		return err == nil && stat.PGRP == group && stat.State != "Z"
	}
	for group != 0 {
		if all, err := procfs.AllProcs(); err != nil || !slices.ContainsFunc(all, lives) {
			return err
		}
		select {
		case <-time.After(groupPollInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
