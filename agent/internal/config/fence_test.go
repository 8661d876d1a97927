package config

import (
	"maps"
	"strings"
	"testing"
	"time"
)

const fencedFile = `node = "n1"
[fence]
action = "off"

[fence.ipmi]
agent = "fence_ipmilan"
params = { username = "admin", password = "it's hunter2", lanplus = true }
nodes.n1.ip = "10.78.0.1"
nodes.n2 = { ip = "10.78.0.2", username = "root" }

[fence.kdump]
agent = "fence_kdump"
level = 2

[[resources]]
systemd = "worker"

[[resources]]
ocf = "ocf:heartbeat:Filesystem"
stop_timeout = "5s"
[resources.params]
directory = "/srv"
options = "user=app,password=s3same,ro"
`

func TestFenceAndResources(t *testing.T) {
	c := mustLoad(t, save(t, "w.toml", fencedFile), testMachine)
	ipmi, kdump := c.Fence.Devices[0], c.Fence.Devices[1]
	want := map[string]string{"nodename": "n2", "ip": "10.78.0.2", "username": "root", "password": "it's hunter2", "lanplus": "true"}
	if got, fences := ipmi.For("n2"); !fences || !maps.Equal(got, want) {
		t.Errorf("n2 is fenced with %v", got)
	}
	_, byIPMI := ipmi.For("n3")
	if _, byKdump := kdump.For("n3"); byIPMI || !byKdump || ipmi.Level != 1 || kdump.Level != 2 || !c.Fence.StayOff {
		t.Errorf("got %+v", c.Fence)
	}
	unit, files := c.Resources[0], c.Resources[1]
	if unit.Name != "worker" || unit.Unit != "worker.service" || files.Name != "Filesystem" ||
		files.Agent != "/usr/lib/ocf/resource.d/heartbeat/Filesystem" || files.Params["directory"] != "/srv" || files.StopTimeout != 5*time.Second {
		t.Errorf("got %+v", c.Resources)
	}
}

func TestFenceAndResourceMistakes(t *testing.T) {
	const device, guarded = "[fence.d]\nagent = 'a'\n", "fence.watchdog = '/w'\n[[resources]]\nsystemd = 'a'\n[[resources]]\n"
	for text, want := range map[string]string{
		"[[resources]]\nsystemd = 'a'":                                      ":1: resources: could run on two nodes",
		device + "nodes = ['other']\n[[resources]]\nsystemd = 'a'":          "no way to fence",
		"[[resource]]\nsystemd = 'a'":                                       "did you mean [[resources]]?",
		"[resources]\nsystemd = 'a'":                                        "two brackets",
		"[fencing]\nwatchdog = '/w'":                                        "did you mean [fence]?",
		"[fence]\nwatchdg = '/w'":                                           ":2: fence.watchdg: unknown key; did you mean watchdog?",
		"[fence]\nwatchdog_timeout = '5s'":                                  "has no watchdog",
		"[fence]\nwatchdog = '/w'\nwatchdog_timeout = '1500ms'":             "whole seconds",
		"[fence]\naction = 'on'":                                            `"reboot" or "off"`,
		"[fence.d]\nlevel = 1":                                              ":1: fence.d: names no agent",
		device + "password = 'hunter2'":                                     ":3: fence.d.password: unknown key (the keys here are agent, level, nodes, params, timeout); what is meant for the agent belongs in params",
		device + "params.password = hunter2":                                ":3: not valid TOML",
		device + `params.password = "hunter2\naction=off"`:                  ":3: fence.d.params.password: holds a control character",
		device + "params.action = 'off'":                                    "is chosen by Warren",
		device + "params.pcmk_host_map = 'a:1'":                             "Pacemaker's own",
		device + "params.plug = 1":                                          "the same machine",
		device + "nodes.n1 = 'hunter2'":                                     ":3: fence.d.nodes: must be a table; write it as nodes = {",
		device + "nodes.n1.plug = 1\nnodes.n2.plug = 1":                     "the same machine",
		"cookie_file = '/c'\n" + guarded + "systemd = 'b'":                  "has yet to join",
		guarded + "systemd = 'app.target'":                                  "list each of those instead",
		device + "level = 2\n[fence.ping]\nagent = 'fence_heuristics_ping'": ":5: fence.ping.agent: only tests a condition",
		device + "nodes = ['n1']\n[fence.ping]\nagent = 'fence_heuristics_ping'\nnodes = ['n1', 'n2']": "only tests a condition",
		device + "level = 0":                                 "from 1 to 9",
		guarded + "name = 'b'":                               ":4: resources.2: must be of one kind",
		guarded + "ocf = 'Dummy'":                            ":5: resources.2.ocf: must be PROVIDER:AGENT",
		guarded + "systemd = 'a.service'":                    ":4: resources.2.name: an earlier resource is also called a",
		guarded + "systemd = 'b'\nparams.x = 1":              "only for an OCF agent",
		guarded + "ocf = 'a:b'\n[resources.params]\nx = [1]": ":7: resources.2.params.x: must be text",
	} {
		_, err := load(save(t, "w.toml", text), testMachine)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s:\n got %v\nwant %q", text, err, want)
		}
	}
}

func TestSharesAddress(t *testing.T) {
	for text, want := range map[string]bool{
		"params.ip = 'a'": true,
		"params.ipaddr = 'a'\nnodes = ['n1', 'n2']":                 true,
		"nodes.n1.ip = 'a'\nnodes.n2.ip = 'a'":                      true,
		"nodes.n1.ip = 'a'\nnodes.n2.ip = 'b'":                      false,
		"params.ip = 'a'\nnodes = ['n1']":                           false,
		"params.ip = 'a'\nnodes.n1.ipport = 1\nnodes.n2.ipport = 2": false,
	} {
		c := mustLoad(t, save(t, "w.toml", "[fence.d]\nagent = 'a'\n"+text), testMachine)
		if c.Fence.Devices[0].SharesAddress() != want {
			t.Errorf("%s:\nSharesAddress is not %t", text, want)
		}
	}
}

func TestRedact(t *testing.T) {
	c := mustLoad(t, save(t, "w.toml", fencedFile), testMachine)
	for said, want := range map[string]string{
		"bad login it's hunter2 at 10.78.0.1":  "bad login [hidden] at 10.78.0.1",
		`-P 'it'"'"'s hunter2'`:                `-P 'it'"'"'s [hidden]'`,
		"mount -o user=app,password=s3same,ro": "mount -o user=app,password=[hidden],ro",
		"unknown option 'username=root'":       "unknown option 'username=[hidden]'",
	} {
		if got := c.Redact(said); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for key, want := range map[string]bool{
		"default_pass": true, "etcd.password": true, "fence.d.params.snmp_priv_passwd": true, "fence.d.params.secret_key": true,
		"fence.d.params.community": true, "fence.d.params.hexadecimal_kg": true, "fence.password.params.ip": false, "ssl_options.keyfile": false,
	} {
		if isSecret(key) != want {
			t.Errorf("isSecret(%q) is not %t", key, want)
		}
	}
}
