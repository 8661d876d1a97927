package shareddisk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	drbdMajor = 147
	// drbdRetry is how soon a refused change of role is tried again. DRBD takes seconds to miss a dead primary.
	drbdRetry = 200 * time.Millisecond
	// settingsLifetime is how long a probe goes by the settings that it last read. A promotion always reads them.
	settingsLifetime = 30 * time.Second
)

// resource is a DRBD resource of version 8.4 or 9.
type resource struct {
	name  string
	run   func(ctx context.Context, program string, args ...string) (string, error)
	minor func() (int, error)
	// holdsOtherData can tell only on a primary.
	holdsOtherData func() bool
	// promoted is set from before a try at promotion until a demotion.
	promoted atomic.Bool

	mu sync.Mutex
	// wasUpToDate is set from when the disk is seen so, for as long as it is that or Consistent.
	wasUpToDate    bool
	id             string
	settingsReadAt time.Time
}

func drbdMinor(device string) (int, error) {
	var stat unix.Stat_t
	if err := unix.Stat(device, &stat); err != nil {
		return 0, &fs.PathError{Op: "stat", Path: device, Err: err}
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFBLK || unix.Major(stat.Rdev) != drbdMajor {
		return 0, fmt.Errorf("%s is not a DRBD device; name the resource's own, such as /dev/drbd0", device)
	}
	return int(unix.Minor(stat.Rdev)), nil
}

func (r *resource) state(ctx context.Context) (drbdState, error) {
	events, err := r.run(ctx, "drbdsetup", "events2", "--now", r.name)
	if err != nil {
		if _, unloaded := os.Stat("/proc/drbd"); errors.Is(unloaded, fs.ErrNotExist) {
			return drbdState{}, nil
		}
		return drbdState{}, err
	}
	return parseEvents(events, r.name)
}

func (r *resource) probe(ctx context.Context, forced bool) (Replica, error) {
	state, id, err := r.examine(ctx, forced, settingsLifetime)
	return Replica{
		ID: id, Follows: state.disk == upToDate && state.hasPrimaryPeer, Current: state.current,
		Frozen: state.frozen, Detached: state.role == primary && state.disk != upToDate,
	}, err
}

// servesAnother keeps a mistaken name of a resource from having it demoted, or the node fenced for failing to.
func (r *resource) servesAnother(state drbdState) bool {
	if state.role != primary || r.promoted.Load() {
		return false
	}
	minor, err := r.minor()
	return err == nil && minor != state.minor || r.holdsOtherData()
}

// examine fails unless the resource may be promoted. The state is zero unless what it says of the peers can be relied on.
func (r *resource) examine(ctx context.Context, forced bool, settingsAge time.Duration) (state drbdState, id string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	state, err = r.state(ctx)
	if r.wasUpToDate = state.disk == upToDate || r.wasUpToDate && state.disk == consistent; err != nil {
		return state, "", err
	}
	if err := state.promotable(r.name, r.wasUpToDate || forced); err != nil {
		r.settingsReadAt = time.Time{}
		return state, "", err
	}
	if minor, err := r.minor(); err != nil {
		return drbdState{}, "", err
	} else if minor != state.minor {
		return drbdState{}, "", fmt.Errorf("the device of the DRBD resource %s is /dev/drbd%d; correct shared_disk.device", r.name, state.minor)
	}
	if r.servesAnother(state) {
		return drbdState{}, "", fmt.Errorf("the DRBD resource %s is primary here, and holds data that is not Warren's; correct shared_disk.drbd, or stop what uses it and run drbdadm secondary %[1]s", r.name)
	}
	if time.Since(r.settingsReadAt) >= settingsAge {
		r.settingsReadAt = time.Time{}
		if err := r.readSettings(ctx); err != nil {
			return drbdState{}, "", err
		}
		r.settingsReadAt = time.Now()
	}
	return state, r.id, nil
}

func (r *resource) readSettings(ctx context.Context) error {
	inForce, err := r.run(ctx, "drbdsetup", "show", r.name, "--show-defaults")
	if err != nil {
		return err
	}
	file, err := r.run(ctx, "drbdadm", "dump", r.name)
	if err != nil {
		return err
	}
	r.id = nodeID(inForce)
	return checkSettings(r.name, inForce, file)
}

// promote never passes --force, and examines the disk before each try.
func (r *resource) promote(ctx context.Context, forced bool) error {
	for settingsAge := time.Duration(0); ; settingsAge = settingsLifetime {
		if _, _, err := r.examine(ctx, forced, settingsAge); err != nil {
			return err
		}
		r.promoted.Store(true)
		if _, err := r.run(ctx, "drbdadm", "primary", r.name); err == nil || !sleep(ctx, drbdRetry) {
			return err
		}
	}
}

// demote does not trust the role after a promotion, which may have been given up on and still be under way in the kernel.
func (r *resource) demote(ctx context.Context) error {
	for {
		state, err := r.state(ctx)
		if err == nil && (state.role == primary || state.role != "" && r.promoted.Load()) && !r.servesAnother(state) {
			_, err = r.run(ctx, "drbdadm", "secondary", r.name)
		}
		if err == nil {
			r.promoted.Store(false)
			return nil
		} else if !sleep(ctx, drbdRetry) {
			return err
		}
	}
}
