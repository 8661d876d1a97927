// Package config reads and checks warren.toml.
//
// [Load] parses the file (parse.go), reads each key by the table in settings.go, fills in the defaults, and checks
// the keys against each other (check.go). A subject such as [Fence] has a file for its type, readers and checks.
// Every error is a [Config.Problem], which names the line, the key and the fix.
package config

import (
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"reflect"
	"slices"
	"time"
)

// Config is a checked configuration with every default filled in.
type Config struct {
	// File is where it was read from, or empty when there was no file.
	File string

	Node    string
	DataDir string
	// CookieFile is empty for a lone node that names none, which then keeps a
	// cookie of its own in DataDir.
	CookieFile  string
	DefaultUser string
	DefaultPass string
	Definitions Definitions

	PartitionHandling PartitionHandling
	// MasterLocator is "client-local", "min-masters" or "random".
	MasterLocator string

	Storage Storage
	Clients Clients
	TLS     TLS
	// Publishers are blocked while a node uses more memory, or has less disk free.
	MemoryWatermark, DiskFreeLimit Limit

	// Nodes gives each founder's IP address or host name. It includes Node.
	Nodes map[string]string
	// Witnesses names the founders that hold no messages.
	Witnesses []string
	Listeners Listeners
	Dedup     Dedup
	VIP       VIP
	Etcd      Etcd
	Ports     Ports
	Timeouts  Timeouts
	Service   Service

	Fence Fence
	// Resources are in the order that they start.
	Resources []Resource

	SharedDisk SharedDisk

	// lines gives the line of each dotted key that the file sets.
	lines map[string]int
	// values holds those keys' values as the TOML decoder typed them.
	values map[string]any
}

// Listeners are where a node accepts clients, HTTP requests and scrapes, each as net.Listen takes it.
type Listeners struct {
	TCP, SSL, HTTP, HTTPS, Metrics []string
}

// VIP lists the floating addresses.
type VIP struct {
	Addresses []netip.Prefix
	// Interface is empty when each address's interface is found from the routes.
	Interface string
}

// Ports are those that nodes use among themselves. They are the same on every node.
type Ports struct {
	Peer       uint16
	EtcdClient uint16
	EtcdPeer   uint16
}

// Timeouts decide how soon a failure is acted on. No message's safety depends on them.
type Timeouts struct {
	// Heartbeat is how often nodes report to each other.
	Heartbeat time.Duration
	// Silence is how long a node may go unheard before it counts as lost.
	Silence time.Duration
	// Stall is how long a copy may keep commits waiting before it leaves the in-sync set.
	Stall time.Duration
	// Lease is the lifetime of the active's etcd lease and of the VIP, in whole seconds.
	Lease time.Duration
	// RestartWait is how long a node that has just restarted waits for another
	// in-sync copy before it trusts its own disk.
	RestartWait time.Duration
	// Handover bounds a planned failover.
	Handover      time.Duration
	EtcdHeartbeat time.Duration
	EtcdElection  time.Duration
}

// ControlSocket is where the daemon listens for agentctl.
func (c *Config) ControlSocket() string {
	return filepath.Join(c.DataDir, "control.sock")
}

// sets reports whether the file has a dotted key.
func (c *Config) sets(key string) bool { return c.lines[key] > 0 }

// Changed lists, in order, the dotted keys that the two files do not set alike.
func (c *Config) Changed(from *Config) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(c.values)), maps.Keys(from.values))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return reflect.DeepEqual(c.values[key], from.values[key]) })
}

// Problem returns an error that names the file, the dotted key and, if the file
// sets that key, its line. The text should give the cause and then the fix. As
// with fmt.Errorf, it may wrap an error.
func (c *Config) Problem(key, format string, args ...any) error {
	return c.problemAt(c.lines[key], key, fmt.Errorf(format, args...))
}

// problemAt leaves out a line that is zero and a key that is empty.
func (c *Config) problemAt(line int, key string, cause error) error {
	where := c.File
	if where == "" {
		where = "default settings (there is no " + DefaultFile + ")"
	}
	if line > 0 {
		where += fmt.Sprintf(":%d", line)
	}
	if plainName.MatchString(key) {
		where += ": " + key
	} else if key != "" {
		where += fmt.Sprintf(": %.*q", maxKeyBytes, key)
	}
	return fmt.Errorf("%s: %w", where, cause)
}
