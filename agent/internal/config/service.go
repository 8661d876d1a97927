package config

import (
	"errors"
	"fmt"
	"net/netip"
	"time"
)

const (
	maxPriority         = 1000
	maxThreshold        = 1000
	maxPingTargets      = 16
	maxRoleCommandWords = 32
	maxServiceDelay     = 30 * 24 * time.Hour
)

// Service says where the service should run, and how it is watched there.
type Service struct {
	// Priority is this node's. Of the nodes that could take over, the highest does.
	Priority int
	// FailbackAfter is how long a node of higher priority must have been ready
	// before the service moves to it. Zero means that it never does.
	FailbackAfter time.Duration

	MonitorInterval, MonitorTimeout time.Duration
	// MigrationThreshold is the fail count at which the service leaves a node.
	MigrationThreshold int
	// FailureTimeout is how long no node must have failed for the counts to expire.
	FailureTimeout time.Duration
	PingTargets    []netip.Addr

	// OnRoleChange is a program and its first arguments, or nil.
	OnRoleChange        []string
	OnRoleChangeTimeout time.Duration
}

var defaultService = Service{
	MonitorInterval: 5 * time.Second, MonitorTimeout: 10 * time.Second,
	MigrationThreshold: 3, FailureTimeout: 10 * time.Minute,
	OnRoleChangeTimeout: 30 * time.Second,
}

func readServiceDelay(value any) (time.Duration, error) {
	text, _ := value.(string)
	delay, err := time.ParseDuration(text)
	if err != nil || delay < time.Second || delay > maxServiceDelay {
		return 0, errors.New("must be a number and a unit (s, m or h), in quotes, from 1s to 720h")
	}
	return delay, nil
}

func readFailback(value any) (time.Duration, error) {
	if value == "never" {
		return 0, nil
	}
	delay, err := readServiceDelay(value)
	if err != nil {
		return 0, fmt.Errorf(`%w, or "never"`, err)
	}
	return delay, nil
}

// readPingTarget takes no host name, lest a failure of DNS move the service.
func readPingTarget(value any) (netip.Addr, error) {
	text, err := readString(value)
	if err != nil {
		return netip.Addr{}, err
	}
	ip, err := netip.ParseAddr(text)
	if err != nil || ip.IsMulticast() || ip.IsUnspecified() {
		return netip.Addr{}, fmt.Errorf("%.80q is not one machine's IP address", text)
	}
	return ip.Unmap(), nil
}

// MonitorTimeout is the setting, but leaves a copy that holds up the commit time to be dropped.
func (c *Config) MonitorTimeout() time.Duration {
	return max(c.Service.MonitorTimeout, c.Timeouts.Stall+c.Timeouts.Silence)
}

// checkService keeps a count from expiring between one failure of a monitor and the next.
func (c *Config) checkService() error {
	s := c.Service
	if round := s.MonitorInterval + 2*c.MonitorTimeout(); s.FailureTimeout <= round {
		return c.Problem(c.later("service.failure_timeout", c.later("service.monitor_interval", "service.monitor_timeout")),
			"failure_timeout (%s) must be longer than monitor_interval and twice monitor_timeout (%s), or no count would reach the threshold; raise it, or lower those", s.FailureTimeout, round)
	}
	return nil
}
