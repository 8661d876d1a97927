package config

import (
	"cmp"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// OCFRoot is where resource agents and their libraries are installed.
const OCFRoot = "/usr/lib/ocf"

const maxResources = 32

// Resource is something that runs on the active, and nowhere else.
type Resource struct {
	Name string
	// Key is the dotted key that says what it is, for Problem.
	Key string
	// Either Unit is a systemd unit's full name, or Agent is an OCF resource agent's path.
	Unit, Agent string
	Params      map[string]string

	StartTimeout, StopTimeout       time.Duration
	MonitorInterval, MonitorTimeout time.Duration
}

var (
	unitName = regexp.MustCompile(`^[\w:.@\\-]{1,240}$`)
	unitType = regexp.MustCompile(`\.(service|mount|swap)$`)
	// These count as stopped while the units that they have started still run.
	starterType = regexp.MustCompile(`\.(socket|target|automount|path|timer|slice)$`)
	ocfName     = regexp.MustCompile(`^(?:ocf::?)?(\w[\w.-]*):(\w[\w.-]*)$`)
)

func (c *Config) readResources(value any) error {
	const form = "write [[resources]], with two brackets, above the keys of each resource"
	tables, ok := value.([]any)
	if !ok {
		return c.problemIn("resources", "must be a list of tables; %s", form)
	}
	if len(tables) > maxResources {
		return c.problemIn("resources", "lists %d; keep at most %d", len(tables), maxResources)
	}
	for i, table := range tables {
		key := "resources." + strconv.Itoa(i+1)
		values, ok := table.(map[string]any)
		if !ok {
			return c.problemIn(key, "must be a table; %s", form)
		}
		if err := c.readResource(key, values); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) readResource(key string, values map[string]any) error {
	r := Resource{StartTimeout: 100 * time.Second, StopTimeout: 100 * time.Second, MonitorInterval: 10 * time.Second, MonitorTimeout: 20 * time.Second}
	err := c.readTable(key, values, map[string]option{
		"name":    into(&r.Name, `"files"`, readLabel),
		"systemd": into(&r.Unit, `"worker.service"`, readUnit),
		"ocf":     into(&r.Agent, `"heartbeat:Filesystem"`, c.readResourceAgent),
		"params": into(&r.Params, `{ device = "/dev/sdb1", directory = "/srv" }`, func(value any) (map[string]string, error) {
			return c.readParams(key+".params", value)
		}),
		"start_timeout":    into(&r.StartTimeout, `"100s"`, readDuration),
		"stop_timeout":     into(&r.StopTimeout, `"100s"`, readDuration),
		"monitor_interval": into(&r.MonitorInterval, `"10s"`, readWholeSeconds),
		"monitor_timeout":  into(&r.MonitorTimeout, `"20s"`, readDuration),
	}, "what is meant for an OCF agent belongs in params, as params.NAME = VALUE")
	if err != nil {
		return err
	}
	r.Name, r.Key = cmp.Or(r.Name, strings.TrimSuffix(r.Unit, ".service"), filepath.Base(r.Agent)), key+".ocf"
	if r.Unit != "" {
		r.Key = key + ".systemd"
	}
	switch {
	case (r.Unit == "") == (r.Agent == ""):
		return c.problemIn(key, `must be of one kind; give it either systemd = "worker.service" or ocf = "heartbeat:Filesystem"`)
	case r.Unit != "" && r.Params != nil:
		return c.problemIn(key+".params", "are only for an OCF agent; remove them, and set Environment= in the unit")
	case slices.ContainsFunc(c.Resources, func(earlier Resource) bool { return earlier.Name == r.Name }):
		return c.problemIn(key+".name", `an earlier resource is also called %s; give each its own, as name = "..."`, r.Name)
	}
	c.Resources = append(c.Resources, r)
	return nil
}

// readUnit takes a name with no type for a service's, as systemctl does.
func readUnit(value any) (string, error) {
	name, err := readString(value)
	switch {
	case err != nil:
		return "", err
	case !unitName.MatchString(name):
		return "", errors.New("is not the name of a systemd unit")
	case starterType.MatchString(name):
		return "", errors.New("would count as stopped while the services behind it still run, so list each of those instead")
	case !unitType.MatchString(name):
		name += ".service"
	}
	return name, nil
}

func (c *Config) readResourceAgent(value any) (string, error) {
	name, err := readString(value)
	if err != nil || strings.Contains(name, "/") {
		return readPath(value, c.File)
	}
	parts := ocfName.FindStringSubmatch(name)
	if parts == nil {
		return "", errors.New("must be PROVIDER:AGENT, or the agent's path")
	}
	return filepath.Join(OCFRoot, "resource.d", parts[1], parts[2]), nil
}

// HandoverTime is the longest that a planned failover may take, with the stop and the start of every resource and of a shared disk.
func (c *Config) HandoverTime() time.Duration {
	total := c.Timeouts.Handover + 2*c.SharedDisk.Timeout
	for _, r := range c.Resources {
		total += r.StopTimeout + r.StartTimeout
	}
	return total
}
