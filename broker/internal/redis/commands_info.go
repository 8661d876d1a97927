package redis

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warrenmq/warren/broker/internal/keyspace"
)

func (c *connection) ping(_ transaction, args arguments) error {
	if len(args) > 0 {
		return c.echo(args)
	}
	c.status("PONG")
	return nil
}

// role names no replicas, since the other copies cannot be reached by this protocol.
func (c *connection) role(transaction, arguments) error {
	c.array(3)
	c.text("master")
	c.integer(0)
	c.array(0)
	return nil
}

func (c *connection) info(t transaction, args arguments) error {
	s := c.store
	var databases []string
	for database := range uint8(keyspace.Databases) {
		if count := t.Table().Count(database); count.Keys > 0 {
			databases = append(databases, fmt.Sprintf("db%d:keys=%d,expires=%d,avg_ttl=0", database, count.Keys, count.Expiring))
		}
	}
	field := func(name string, value int64) string { return name + ":" + strconv.FormatInt(value, 10) }
	var shown []string
	for _, section := range []struct {
		title string
		lines []string
	}{
		{"Server", []string{
			"redis_version:" + followedVersion, "redis_mode:standalone", "warren_version:" + s.settings.Version,
			field("uptime_in_seconds", int64(time.Since(s.started).Seconds())),
		}},
		{"Clients", []string{field("connected_clients", s.connections.Load())}},
		{"Memory", []string{field("used_memory", t.Table().Bytes()), field("maxmemory", t.maxBytes), "maxmemory_policy:noeviction"}},
		{"Persistence", []string{"loading:0", "aof_enabled:1"}},
		{"Stats", []string{field("total_commands_processed", int64(s.commands.Load())), field("collected_keys", int64(s.collected.Load()))}},
		{"Replication", []string{"role:master", "connected_slaves:0"}},
		{"Cluster", []string{"cluster_enabled:0"}},
		{"Keyspace", databases},
	} {
		names := []string{strings.ToLower(section.title), "default", "all", "everything"}
		if len(args) == 0 || slices.ContainsFunc(args, func(asked []byte) bool { return slices.Contains(names, lower(asked)) }) {
			shown = append(shown, strings.Join(slices.Concat([]string{"# " + section.title}, section.lines, []string{""}), lineEnd))
		}
	}
	if text := strings.Join(shown, lineEnd); c.resp3 {
		c.verbatim(text)
	} else {
		c.text(text)
	}
	return nil
}

// config gives the settings of Redis that say what the store does.
func (c *connection) config(args arguments) error {
	if lower(args[0]) != "get" || len(args) < 2 {
		return refusal("ERR the store has only CONFIG GET, with a pattern; its settings are under [dedup] in warren.toml")
	}
	var found []string
	for _, setting := range [][2]string{
		{"appendonly", "yes"}, {"appendfsync", "always"}, {"save", ""}, {"databases", strconv.Itoa(keyspace.Databases)},
		{"maxmemory", strconv.FormatInt(c.store.settings.MaxBytes, 10)}, {"maxmemory-policy", "noeviction"},
	} {
		if slices.ContainsFunc(args[1:], func(pattern []byte) bool { return matches(lower(pattern), setting[0]) }) {
			found = append(found, setting[:]...)
		}
	}
	c.pairs(len(found) / 2)
	c.text(found...)
	return nil
}
