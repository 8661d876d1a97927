package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
)

const nodePrefix = "nodes."

var tables = []string{"nodes", "listeners", "vip", "ports", "timeouts"}

// setting is one key that the file may hold.
type setting struct {
	// sample is a valid value in TOML, for messages to show.
	sample string
	set    func(c *Config, value any) error
}

var settings = map[string]setting{
	"node":         field(`"n1"`, readNodeName, func(c *Config) *string { return &c.Node }),
	"data_dir":     pathField(`"/var/lib/warren"`, func(c *Config) *string { return &c.DataDir }),
	"cookie_file":  pathField(`"/etc/warren/cookie"`, func(c *Config) *string { return &c.CookieFile }),
	"default_user": field(`"app"`, readCredential, func(c *Config) *string { return &c.DefaultUser }),
	"default_pass": field(`"..."`, readCredential, func(c *Config) *string { return &c.DefaultPass }),

	"server_product": field(`"RabbitMQ"`, readCredential, func(c *Config) *string { return &c.ServerProduct }),

	"listeners.tcp": field(`[":5672"]`, readListeners, func(c *Config) *[]string { return &c.Listeners.TCP }),

	"vip.addresses": {`["10.77.0.100/24"]`, func(c *Config, value any) (err error) {
		c.VIP.Addresses, err = readList(value, maxVIPs, readVIP)
		return err
	}},
	"vip.interface": field(`"eth0"`, readInterface, func(c *Config) *string { return &c.VIP.Interface }),

	"ports.peer":        field("25672", readPort, func(c *Config) *uint16 { return &c.Ports.Peer }),
	"ports.etcd_client": field("25679", readPort, func(c *Config) *uint16 { return &c.Ports.EtcdClient }),
	"ports.etcd_peer":   field("25680", readPort, func(c *Config) *uint16 { return &c.Ports.EtcdPeer }),

	"timeouts.heartbeat":      timeout(`"100ms"`, func(t *Timeouts) *time.Duration { return &t.Heartbeat }),
	"timeouts.silence":        timeout(`"500ms"`, func(t *Timeouts) *time.Duration { return &t.Silence }),
	"timeouts.stall":          timeout(`"2s"`, func(t *Timeouts) *time.Duration { return &t.Stall }),
	"timeouts.lease":          timeout(`"2s"`, func(t *Timeouts) *time.Duration { return &t.Lease }),
	"timeouts.restart_wait":   timeout(`"30s"`, func(t *Timeouts) *time.Duration { return &t.RestartWait }),
	"timeouts.handover":       timeout(`"5s"`, func(t *Timeouts) *time.Duration { return &t.Handover }),
	"timeouts.etcd_heartbeat": timeout(`"50ms"`, func(t *Timeouts) *time.Duration { return &t.EtcdHeartbeat }),
	"timeouts.etcd_election":  timeout(`"500ms"`, func(t *Timeouts) *time.Duration { return &t.EtcdElection }),
}

func field[T any](sample string, read func(any) (T, error), place func(*Config) *T) setting {
	return setting{sample, func(c *Config, value any) (err error) {
		*place(c), err = read(value)
		return err
	}}
}

func pathField(sample string, place func(*Config) *string) setting {
	return setting{sample, func(c *Config, value any) (err error) {
		*place(c), err = readPath(value, c.File)
		return err
	}}
}

func timeout(sample string, place func(*Timeouts) *time.Duration) setting {
	return field(sample, readDuration, func(c *Config) *time.Duration { return place(&c.Timeouts) })
}

func founder(name string) setting {
	return setting{`"10.77.0.1"`, func(c *Config, value any) (err error) {
		c.Nodes[name], err = readNodeAddress(value)
		return err
	}}
}

func settingFor(key string) (setting, bool) {
	if name, ok := strings.CutPrefix(key, nodePrefix); ok {
		// A top-level key that strayed below [nodes] must not become a node.
		_, strayed := settings[name]
		return founder(name), !strayed && !strings.HasPrefix(name, "default_")
	}
	s, ok := settings[key]
	return s, ok
}

func (s setting) example(key string) string {
	_, name := splitKey(key)
	return name + " = " + s.sample
}

// splitKey returns an empty table for a key that is in none of Warren's.
func splitKey(key string) (table, name string) {
	if table, name, ok := strings.Cut(key, "."); ok && slices.Contains(tables, table) {
		return table, name
	}
	return "", key
}

func (c *Config) apply(e entry) error {
	if slices.Contains(tables, e.key) {
		return fmt.Errorf("must be a table; write [%s] on a line of its own, with its keys below it", e.key)
	}
	s, known := settingFor(e.key)
	if !known {
		return unknownKey(e)
	}
	if name, ok := strings.CutPrefix(e.key, nodePrefix); ok {
		if _, err := readNodeName(name); err != nil {
			return fmt.Errorf("%w; rename the node", err)
		}
	}
	if err := s.set(c, e.value); err != nil {
		return fmt.Errorf("%w; write it as %s", err, s.example(e.key))
	}
	return nil
}

// unknownKey suggests what was meant, and where that belongs.
func unknownKey(e entry) error {
	table, name := splitKey(e.key)
	if _, isTable := e.value.(map[string]any); isTable && table == "" {
		if meant, ok := nearest(name, tables); ok {
			return fmt.Errorf("unknown table; did you mean [%s]?", meant)
		}
		return fmt.Errorf("unknown table; remove it (the tables are [%s])", strings.Join(tables, "], ["))
	}

	homes := map[string]string{}
	var neighbours []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		home, known := splitKey(key)
		homes[known] = home
		if home == table {
			neighbours = append(neighbours, known)
		}
	}
	meant, ok := nearest(name, slices.Sorted(maps.Keys(homes)))
	switch {
	case !ok && len(neighbours) == 0:
		return errors.New("unknown key; remove it")
	case !ok:
		return fmt.Errorf("unknown key; remove it (the keys here are %s)", strings.Join(neighbours, ", "))
	case homes[meant] == table:
		return fmt.Errorf("unknown key; did you mean %s?", meant)
	}
	place := "under [" + homes[meant] + "]"
	if homes[meant] == "" {
		place = "at the top of the file, above the first [table]"
	}
	if meant == name {
		return fmt.Errorf("misplaced key; it belongs %s", place)
	}
	return fmt.Errorf("unknown key; did you mean %s, which belongs %s?", meant, place)
}

// nearest finds the known name that takes the fewest edits to reach, unless that
// would change more than about a third of it.
func nearest(name string, known []string) (string, bool) {
	edits := func(to string) int { return levenshtein.ComputeDistance(strings.ToLower(name), to) }
	best := slices.MinFunc(known, func(a, b string) int { return edits(a) - edits(b) })
	return best, edits(best) <= (max(len(name), len(best))+2)/3
}
