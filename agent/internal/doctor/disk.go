package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/internal/config"
)

const (
	syncSamples = 15
	// slowSync is slower than a spinning disk. Every confirm waits for the slowest copy's sync.
	slowSync = 25 * time.Millisecond
	// samplingTime cuts the samples short on a slow disk.
	samplingTime = 500 * time.Millisecond
)

// CheckDisk times small synced writes in the data directory. One that hangs is left behind.
func CheckDisk(ctx context.Context, cfg *config.Config) Findings {
	outcome := make(chan Findings, 1)
	go func() {
		if syncs, err := timeSyncs(cfg.DataDir); errors.Is(err, fs.ErrNotExist) {
			outcome <- Disk.Warn(Run(cfg.Node, "findmnt --target", filepath.Dir(cfg.DataDir)), "%s has no %s: warrend makes it at its first start, or else a disk is not mounted", cfg.Node, cfg.DataDir)
		} else if err != nil {
			outcome <- Disk.Fail(Run(cfg.Node, "df -h", cfg.DataDir), "%s cannot write to its data_dir: %v", cfg.Node, err)
		} else {
			outcome <- append(judgeSyncs(cfg, syncs), checkFileSystem(cfg)...)
		}
	}()
	select {
	case findings := <-outcome:
		return findings
	case <-time.After(samplingTime + cfg.Timeouts.Stall):
		return Disk.Fail(Run(cfg.Node, "dmesg --level err,warn"), "a write to %s on %s has not finished in %s", cfg.DataDir, cfg.Node, cfg.Timeouts.Stall)
	case <-ctx.Done():
		return nil
	}
}

func timeSyncs(dir string) (syncs []time.Duration, err error) {
	file, err := os.CreateTemp(dir, "doctor-*.tmp")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	page := make([]byte, 4<<10)
	for first := time.Now(); len(syncs) < syncSamples && time.Since(first) < samplingTime; {
		began := time.Now()
		_, err := file.WriteAt(page, 0)
		if err := errors.Join(err, file.Sync()); err != nil {
			return nil, err
		}
		syncs = append(syncs, time.Since(began))
	}
	return syncs, nil
}

func judgeSyncs(cfg *config.Config, syncs []time.Duration) Findings {
	slices.Sort(syncs)
	median, worst := syncs[len(syncs)/2].Round(10*time.Microsecond), syncs[len(syncs)-1].Round(time.Millisecond)
	switch look := Run(cfg.Node, "iostat -x 1 5"); {
	case worst >= cfg.Timeouts.Stall:
		return Disk.Fail(look, "a sync on %s took %s, which is enough to drop it from the in-sync set", cfg.Node, worst)
	case median > slowSync:
		return Disk.Warn(look, "a sync on %s takes %s, and every confirm waits for that", cfg.Node, median)
	}
	return Disk.Pass("%s syncs in %s", cfg.Node, median)
}
