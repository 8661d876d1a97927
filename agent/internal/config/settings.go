package config

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
)

const nodePrefix = "nodes."

var tables = []string{"nodes", "listeners", "ssl_options", "vip", "service", "definitions", "definitions.local", "etcd", "ports", "timeouts", "dedup"}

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

	"load_definitions":              pathField(`"/etc/warren/definitions.json"`, func(c *Config) *string { return &c.Definitions.Path }),
	"definitions.local.path":        pathField(`"/etc/warren/definitions.json"`, func(c *Config) *string { return &c.Definitions.Path }),
	"definitions.import_backend":    field(`"local_filesystem"`, oneOf("local_filesystem"), func(*Config) *string { return new(string) }),
	"definitions.skip_if_unchanged": field("false", readOpposite, func(c *Config) *bool { return &c.Definitions.EvenIfUnchanged }),
	"definitions.skip_unsupported":  field("true", readBool, func(c *Config) *bool { return &c.Definitions.SkipUnsupported }),

	"witnesses":      field(`["n3"]`, listOf(MaxNodes, readNodeName), func(c *Config) *[]string { return &c.Witnesses }),
	"min_copies":     field("2", readMinCopies, func(c *Config) *int { return &c.Storage.MinCopies }),
	"resync_rate":    field(`"64MiB"`, readRate, func(c *Config) *int64 { return &c.Storage.ResyncRate }),
	"scrub_rate":     field(`"16MiB"`, readRate, func(c *Config) *int64 { return &c.Storage.ScrubRate }),
	"scrub_interval": field(`"24h"`, readScrubInterval, func(c *Config) *time.Duration { return &c.Storage.ScrubInterval }),

	"cluster_partition_handling": field(`"pause_minority"`, readPartitionHandling, func(c *Config) *PartitionHandling { return &c.PartitionHandling }),
	"queue_master_locator":       field(`"min-masters"`, readLocator, func(c *Config) *string { return &c.MasterLocator }),
	"queue_leader_locator":       field(`"balanced"`, readLocator, func(c *Config) *string { return &c.MasterLocator }),

	"server_product":    field(`"RabbitMQ"`, readCredential, func(c *Config) *string { return &c.Clients.Product }),
	"heartbeat":         field("60", readHeartbeat, func(c *Config) *time.Duration { return &c.Clients.Heartbeat }),
	"handshake_timeout": field(`"10s"`, readHandshakeTimeout, func(c *Config) *time.Duration { return &c.Clients.HandshakeTimeout }),
	"consumer_timeout":  field(`"30m"`, readConsumerTimeout, func(c *Config) *time.Duration { return &c.Clients.ConsumerTimeout }),
	"frame_max":         field("131072", sizeBetween(minFrameBytes, maxFrameBytes), func(c *Config) *int { return &c.Clients.FrameMax }),
	"max_message_size":  field(`"128MiB"`, sizeBetween(1, maxMessageBytes), func(c *Config) *int { return &c.Clients.MaxMessageBytes }),
	"channel_max":       field("2047", readChannelMax, func(c *Config) *int { return &c.Clients.ChannelMax }),
	"connection_max":    field("10000", readConnectionMax, func(c *Config) *int { return &c.Clients.MaxConnections }),
	"auth_mechanisms":   field(`["PLAIN", "EXTERNAL"]`, readMechanisms, func(c *Config) *[]string { return &c.Clients.Mechanisms }),
	"proxy_protocol":    field(`["10.77.0.9", "10.78.0.0/24"]`, readBalancers, func(c *Config) *[]netip.Prefix { return &c.Clients.Balancers }),
	"ssl_cert_login_from": field(`"common_name"`, oneOf("distinguished_name", "common_name"),
		func(c *Config) *string { return &c.Clients.CertificateLoginFrom }),

	"vm_memory_high_watermark": limitField("0.4", 1, func(c *Config) *Limit { return &c.MemoryWatermark }),
	"disk_free_limit":          limitField(`"2GB"`, maxRelativeDisk, func(c *Config) *Limit { return &c.DiskFreeLimit }),

	"listeners.tcp":   field(`[":5672"]`, readListeners, func(c *Config) *[]string { return &c.Listeners.TCP }),
	"listeners.ssl":   field(`[":5671"]`, readListeners, func(c *Config) *[]string { return &c.Listeners.SSL }),
	"listeners.http":  field(`[":15672"]`, readListeners, func(c *Config) *[]string { return &c.Listeners.HTTP }),
	"listeners.https": field(`[":15671"]`, readListeners, func(c *Config) *[]string { return &c.Listeners.HTTPS }),

	"listeners.metrics": field(`[":15692"]`, readListeners, func(c *Config) *[]string { return &c.Listeners.Metrics }),

	"dedup.port":       field("6379", readListener, func(c *Config) *string { return &c.Dedup.Address }),
	"dedup.tls":        field("true", readBool, func(c *Config) *bool { return &c.Dedup.TLS }),
	"dedup.max_memory": field(`"512MiB"`, sizeBetween(minDedupBytes, maxDedupBytes), func(c *Config) *int { return &c.Dedup.MaxBytes }),
	"dedup.users": {`["beetle"]`, func(c *Config, value any) (err error) {
		if c.Dedup.Users, err = readList(value, maxDedupUsers, readCredential); err == nil && len(c.Dedup.Users) == 0 {
			err = errors.New("is empty, so no client could log in")
		}
		return err
	}},

	"ssl_options.certfile":             pathField(`"/etc/warren/server.pem"`, func(c *Config) *string { return &c.TLS.CertFile }),
	"ssl_options.keyfile":              pathField(`"/etc/warren/server.key"`, func(c *Config) *string { return &c.TLS.KeyFile }),
	"ssl_options.cacertfile":           pathField(`"/etc/warren/ca.pem"`, func(c *Config) *string { return &c.TLS.CACertFile }),
	"ssl_options.verify":               field(`"verify_peer"`, readVerify, func(c *Config) *bool { return &c.TLS.VerifyPeer }),
	"ssl_options.fail_if_no_peer_cert": field("true", readBool, func(c *Config) *bool { return &c.TLS.FailIfNoPeerCert }),

	"vip.addresses": field(`["10.77.0.100/24"]`, listOf(MaxVIPs, readVIP), func(c *Config) *[]netip.Prefix { return &c.VIP.Addresses }),
	"vip.interface": field(`"eth0"`, readInterface, func(c *Config) *string { return &c.VIP.Interface }),

	"etcd.endpoints":  field(`["https://10.77.0.31:2379"]`, readEtcdEndpoints, func(c *Config) *[]string { return &c.Etcd.Endpoints }),
	"etcd.prefix":     field(`"/warren/orders/"`, readEtcdPrefix, func(c *Config) *string { return &c.Etcd.Prefix }),
	"etcd.cacertfile": pathField(`"/etc/warren/etcd-ca.pem"`, func(c *Config) *string { return &c.Etcd.CACertFile }),
	"etcd.certfile":   pathField(`"/etc/warren/etcd.pem"`, func(c *Config) *string { return &c.Etcd.CertFile }),
	"etcd.keyfile":    pathField(`"/etc/warren/etcd.key"`, func(c *Config) *string { return &c.Etcd.KeyFile }),
	"etcd.user":       field(`"warren"`, readCredential, func(c *Config) *string { return &c.Etcd.User }),
	"etcd.password":   field(`"..."`, readCredential, func(c *Config) *string { return &c.Etcd.Password }),

	"service.priority":            field("10", wholeNumber(-maxPriority, maxPriority), func(c *Config) *int { return &c.Service.Priority }),
	"service.failback_after":      field(`"5m"`, readFailback, func(c *Config) *time.Duration { return &c.Service.FailbackAfter }),
	"service.monitor_interval":    field(`"5s"`, readDuration, func(c *Config) *time.Duration { return &c.Service.MonitorInterval }),
	"service.monitor_timeout":     field(`"10s"`, readDuration, func(c *Config) *time.Duration { return &c.Service.MonitorTimeout }),
	"service.migration_threshold": field("3", wholeNumber(1, maxThreshold), func(c *Config) *int { return &c.Service.MigrationThreshold }),
	"service.failure_timeout":     field(`"10m"`, readServiceDelay, func(c *Config) *time.Duration { return &c.Service.FailureTimeout }),
	"service.ping_targets":        field(`["10.77.0.254"]`, listOf(maxPingTargets, readPingTarget), func(c *Config) *[]netip.Addr { return &c.Service.PingTargets }),
	"service.on_role_change": {`["/usr/local/bin/notify", "an argument"]`, func(c *Config, value any) (err error) {
		if c.Service.OnRoleChange, err = readList(value, maxRoleCommandWords, readString); err == nil && len(c.Service.OnRoleChange) > 0 {
			c.Service.OnRoleChange[0], err = readPath(c.Service.OnRoleChange[0], c.File)
		}
		return err
	}},
	"service.on_role_change_timeout": field(`"30s"`, readDuration, func(c *Config) *time.Duration { return &c.Service.OnRoleChangeTimeout }),

	"ports.peer":        field("25672", readPort, func(c *Config) *uint16 { return &c.Ports.Peer }),
	"ports.etcd_client": field("25679", readPort, func(c *Config) *uint16 { return &c.Ports.EtcdClient }),
	"ports.etcd_peer":   field("25680", readPort, func(c *Config) *uint16 { return &c.Ports.EtcdPeer }),

	"timeouts.heartbeat":      timeout(`"100ms"`, func(t *Timeouts) *time.Duration { return &t.Heartbeat }),
	"timeouts.silence":        timeout(`"500ms"`, func(t *Timeouts) *time.Duration { return &t.Silence }),
	"timeouts.stall":          timeout(`"2s"`, func(t *Timeouts) *time.Duration { return &t.Stall }),
	"timeouts.lease":          timeout(`"2s"`, func(t *Timeouts) *time.Duration { return &t.Lease }),
	"timeouts.restart_wait":   timeout(`"30s"`, func(t *Timeouts) *time.Duration { return &t.RestartWait }),
	"timeouts.handover":       timeout(`"5s"`, func(t *Timeouts) *time.Duration { return &t.Handover }),
	"timeouts.etcd_heartbeat": timeout(`"100ms"`, func(t *Timeouts) *time.Duration { return &t.EtcdHeartbeat }),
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

// limitField also takes the key with .absolute or .relative after it, which TOML reads as a table.
func limitField(sample string, maxRelative float64, place func(*Config) *Limit) setting {
	return field(sample, func(value any) (Limit, error) {
		forms, isTable := value.(map[string]any)
		if !isTable {
			return limitReader("", maxRelative)(value)
		}
		for _, form := range []string{"absolute", "relative"} {
			if value, given := forms[form]; given && len(forms) == 1 {
				return limitReader(form, maxRelative)(value)
			}
		}
		return Limit{}, errors.New("takes either .absolute or .relative, once")
	}, place)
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
		return founder(name), !belongsAtTop(name) && !strings.HasPrefix(name, "default_")
	}
	s, ok := settings[key]
	return s, ok
}

// belongsAtTop reports whether name starts with a whole key, as the lines of rabbitmq.conf do.
func belongsAtTop(name string) bool {
	for key := range settings {
		if name == key || strings.HasPrefix(name, key+".") {
			return true
		}
	}
	return false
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
