package config

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	maxFenceDevices = 32
	maxFenceLevel   = 9
	maxFencedNodes  = 64
)

// Fence says how a node is made sure to be off.
type Fence struct {
	// Watchdog is the device's path, or empty if none is used.
	Watchdog        string
	WatchdogTimeout time.Duration
	// StayOff keeps a fenced node from being turned on again.
	StayOff       bool
	CheckInterval time.Duration
	// Devices are in the file's order.
	Devices []FenceDevice
}

// FenceDevice is a fence agent with its parameters.
type FenceDevice struct {
	Name, Agent string
	// Level orders the attempts. All devices of a level must succeed.
	Level   int
	Timeout time.Duration
	Params  map[string]string
	// Nodes are those that it fences, each with parameters of its own. If it is nil, it fences any.
	Nodes map[string]map[string]string
}

// For returns the parameters that aim the device at a node, if it fences that node.
func (d FenceDevice) For(node string) (params map[string]string, fences bool) {
	own, listed := d.Nodes[node]
	params = map[string]string{"nodename": node}
	maps.Copy(params, d.Params)
	maps.Copy(params, own)
	return params, listed || d.Nodes == nil
}

// SharesAddress reports whether two nodes could be fenced at one address, with only their names to tell them apart.
func (d FenceDevice) SharesAddress() bool { return d.sharesAim("ip") || d.sharesAim("ipaddr") }

// sharesAim reports whether two nodes have the same parameters, with this one among them.
func (d FenceDevice) sharesAim(name string) bool {
	if d.Nodes == nil {
		return d.Params[name] != ""
	}
	var earlier []map[string]string
	for node := range d.Nodes {
		params, _ := d.For(node)
		delete(params, "nodename")
		if params[name] != "" && slices.ContainsFunc(earlier, func(other map[string]string) bool { return maps.Equal(params, other) }) {
			return true
		}
		earlier = append(earlier, params)
	}
	return false
}

func (d FenceDevice) isHeuristic() bool {
	return strings.HasPrefix(filepath.Base(d.Agent), "fence_heuristics_")
}

// backs reports whether the level of a heuristic has a real device for every node that it applies to.
func (f Fence) backs(heuristic FenceDevice) bool {
	level := Fence{Devices: slices.DeleteFunc(slices.Clone(f.Devices), func(d FenceDevice) bool { return d.Level != heuristic.Level || d.isHeuristic() })}
	if heuristic.Nodes == nil {
		return level.HasDeviceFor("") // as only one that fences any node does
	}
	return !slices.ContainsFunc(slices.Collect(maps.Keys(heuristic.Nodes)), func(node string) bool { return !level.HasDeviceFor(node) })
}

// HasDeviceFor reports whether any device fences the node.
func (f Fence) HasDeviceFor(node string) bool {
	return slices.ContainsFunc(f.Devices, func(d FenceDevice) bool {
		_, fences := d.For(node)
		return fences
	})
}

// readFence takes each table inside [fence] for a device.
func (c *Config) readFence(value any) error {
	values, ok := value.(map[string]any)
	if !ok {
		return c.problemIn("fence", "must be a table; write [fence] above the watchdog's keys, and [fence.NAME] above those of each device")
	}
	f := &c.Fence
	f.WatchdogTimeout, f.CheckInterval = 10*time.Second, 10*time.Minute
	options := map[string]option{
		"watchdog":         into(&f.Watchdog, `"/dev/watchdog"`, func(value any) (string, error) { return readPath(value, c.File) }),
		"watchdog_timeout": into(&f.WatchdogTimeout, `"10s"`, readWholeSeconds),
		"action":           into(&f.StayOff, `"reboot"`, readFenceAction),
		"check_interval":   into(&f.CheckInterval, `"10m"`, readWholeSeconds),
	}
	own := map[string]any{}
	for _, name := range c.inFileOrder("fence", values) {
		table, isTable := values[name].(map[string]any)
		if _, taken := options[name]; taken || !isTable {
			own[name] = values[name]
		} else if err := c.readFenceDevice(name, table); err != nil {
			return err
		}
	}
	return c.readTable("fence", own, options, "a device's keys belong under [fence.NAME]")
}

func (c *Config) readFenceDevice(name string, values map[string]any) error {
	key := joinKey("fence", name)
	if _, err := readLabel(name); err != nil {
		return c.problemIn(key, "%w; rename the device", err)
	}
	if len(c.Fence.Devices) == maxFenceDevices {
		return c.problemIn(key, "is one device too many; keep at most %d, and let one fence several nodes", maxFenceDevices)
	}
	d := FenceDevice{Name: name, Level: 1, Timeout: time.Minute}
	err := c.readTable(key, values, map[string]option{
		"agent":   into(&d.Agent, `"fence_ipmilan"`, c.readProgram),
		"level":   into(&d.Level, "1", readFenceLevel),
		"timeout": into(&d.Timeout, `"60s"`, readDuration),
		"params": into(&d.Params, `{ username = "admin", password = "..." }`, func(value any) (map[string]string, error) {
			return c.readFenceParams(key+".params", value)
		}),
		"nodes": into(&d.Nodes, `{ n1 = { ip = "10.78.0.1" }, n2 = { ip = "10.78.0.2" } }`, func(value any) (map[string]map[string]string, error) {
			return c.readFencedNodes(key+".nodes", value)
		}),
	}, "what is meant for the agent belongs in params, as params.NAME = VALUE")
	if err != nil {
		return err
	}
	if d.Agent == "" {
		return c.problemIn(key, `names no agent; add agent = "fence_ipmilan", or another`)
	}
	for _, aim := range []string{"plug", "port"} {
		if d.sharesAim(aim) {
			return c.problemIn(key, `would switch the same machine for two nodes; give each its own %s, as nodes.n1.%[1]s = "..."`, aim)
		}
	}
	c.Fence.Devices = append(c.Fence.Devices, d)
	return nil
}

// readFencedNodes takes a list of names, or a table with the parameters of each.
func (c *Config) readFencedNodes(key string, value any) (map[string]map[string]string, error) {
	tables, isTable := value.(map[string]any)
	if !isTable {
		names, err := readList(value, maxFencedNodes, readNodeName)
		if err != nil {
			return nil, err
		}
		tables = map[string]any{}
		for _, name := range names {
			tables[name] = map[string]any{}
		}
	}
	if len(tables) == 0 || len(tables) > maxFencedNodes {
		return nil, fmt.Errorf("must name from 1 to %d nodes", maxFencedNodes)
	}
	nodes := map[string]map[string]string{}
	for _, name := range c.inFileOrder(key, tables) {
		_, err := readNodeName(name)
		if err == nil {
			nodes[name], err = c.readFenceParams(joinKey(key, name), tables[name])
		}
		if err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (c *Config) readFenceParams(key string, value any) (map[string]string, error) {
	params, err := c.readParams(key, value)
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if name == "action" {
			return nil, c.problemIn(joinKey(key, name), `is chosen by Warren; remove it, and set action = "reboot" or "off" under [fence]`)
		}
		if strings.HasPrefix(name, "pcmk_") {
			return nil, c.problemIn(joinKey(key, name), "is Pacemaker's own; remove it, and use the device's keys nodes, level and timeout")
		}
	}
	return params, err
}

// readProgram leaves a bare name to be looked up.
func (c *Config) readProgram(value any) (string, error) {
	name, err := readString(value)
	if strings.Contains(name, "/") {
		return readPath(value, c.File)
	}
	return strings.TrimPrefix(name, "stonith:"), err
}

func readFenceAction(value any) (stayOff bool, err error) {
	if value != "reboot" && value != "off" {
		return false, errors.New(`must be "reboot" or "off"`)
	}
	return value == "off", nil
}

func readFenceLevel(value any) (int, error) {
	level, ok := readCount(value)
	if !ok || level < 1 || level > maxFenceLevel {
		return 0, fmt.Errorf("must be a whole number from 1 to %d", maxFenceLevel)
	}
	return int(level), nil
}

func readWholeSeconds(value any) (time.Duration, error) {
	duration, err := readDuration(value)
	if err == nil && duration%time.Second != 0 {
		err = errors.New("must be whole seconds, from 1s to 1h")
	}
	return duration, err
}

func (c *Config) checkFencing() error {
	if c.Fence.Watchdog == "" && c.sets("fence.watchdog_timeout") {
		return c.Problem("fence.watchdog_timeout", `has no watchdog to apply to; add watchdog = "/dev/watchdog", or remove it`)
	}
	if c.Fence.Watchdog != "" && c.Fence.WatchdogTimeout < 2*c.Timeouts.Silence {
		return c.Problem(c.later("fence.watchdog_timeout", "timeouts.silence"),
			"watchdog_timeout (%s) must last at least twice silence; raise it to %s, or lower silence", c.Fence.WatchdogTimeout, nextSecond(2*c.Timeouts.Silence))
	}
	for _, d := range c.Fence.Devices {
		if d.isHeuristic() && !c.Fence.backs(d) {
			return c.Problem("fence."+d.Name+".agent", "only tests a condition, and would pass for a fence; "+
				"list its nodes, and give each a device of level %d that switches it off", d.Level)
		}
	}
	if len(c.Resources) > 0 && c.lacksFencing() {
		return c.Problem("resources", `could run on two nodes at once, since there is no way to fence %s; `+
			`add watchdog = "/dev/watchdog" under [fence], or a device for %[1]s under [fence.NAME]`, c.Node)
	}
	// A blank node that lists no others founds a cluster of its own, and serves it until it is told to join.
	if len(c.Resources) > 0 && c.CookieFile != "" && !c.ListsSelf() {
		return c.Problem("resources", "could run both here and in a cluster that %s has yet to join; "+
			"list %[1]s in [nodes], with the cluster's other nodes if it has any", c.Node)
	}
	return nil
}

// lacksFencing reports whether this node could become active, and has no way to be fenced.
func (c *Config) lacksFencing() bool {
	return c.Fence.Watchdog == "" && !c.Fence.HasDeviceFor(c.Node) && !slices.Contains(c.Witnesses, c.Node)
}
