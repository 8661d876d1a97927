package config

import (
	"errors"
	"fmt"
	"time"
)

const (
	minRateBytes     = 64 << 10
	maxRateBytes     = 1 << 40
	maxScrubInterval = 365 * 24 * time.Hour
)

// Storage says how the copies of the volume are kept.
type Storage struct {
	// MinCopies is the fewest disks that a message must be on to be confirmed.
	MinCopies int
	// The rates are in bytes a second.
	ResyncRate, ScrubRate int64
	ScrubInterval         time.Duration
}

func readMinCopies(value any) (int, error) {
	count, ok := readCount(value)
	if !ok || count < 1 || count > MaxNodes {
		return 0, errors.New("must be a whole number from 1 to the number of nodes")
	}
	return int(count), nil
}

func readRate(value any) (int64, error) {
	size, err := readSize(value)
	if err == nil && (size < minRateBytes || size > maxRateBytes) {
		err = errors.New("must be from 64 KiB to 1 TiB")
	}
	if err != nil {
		return 0, fmt.Errorf("the bytes in a second: %w", err)
	}
	return int64(size), nil
}

func readScrubInterval(value any) (time.Duration, error) {
	interval, err := time.ParseDuration(spelling(value))
	if err != nil || interval < time.Second || interval > maxScrubInterval {
		return 0, errors.New("must be a number and a unit (s, m or h), in quotes, from 1s to 8760h")
	}
	return interval, nil
}

func (c *Config) checkStorage() error {
	if err := c.checkWitnesses(); err != nil {
		return err
	}
	if copies := c.dataNodes(); c.Storage.MinCopies > copies {
		return c.Problem("min_copies", "is %d, and each node holds one copy; lower it to %d or less, or list the nodes that have joined in [nodes]", c.Storage.MinCopies, copies)
	}
	return nil
}

// StatedMinCopies is MinCopiesOf, or zero if the file leaves min_copies to the default.
func (c *Config) StatedMinCopies(copies int) int {
	if !c.sets("min_copies") {
		return 0
	}
	return c.MinCopiesOf(copies)
}
