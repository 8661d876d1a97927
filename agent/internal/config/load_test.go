package config

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

var testMachine = machine{hostName: "n1.example.com", dataDir: "/state/warren"}

const fullFile = `node = "n2"
data_dir = "data"
cookie_file = "../cookie"
default_user = "app"
default_pass = "pässword"
min_copies = 3
resync_rate = "1MB"
scrub_rate = 65536
scrub_interval = "168h"

[nodes]
n1 = "10.77.0.1"
n2 = "FD00:0::2"
n3.example = "N3.example.com"

[listeners]
tcp = [5672, "5673", "[::1]:5674", "127.0.0.1:5674"]

[vip]
addresses = ["10.77.0.100/24", "fd00::100/64"]
interface = "eth1"

[ports]
peer = 1
etcd_client = 2
etcd_peer = 3

[timeouts]
heartbeat = "200ms"
silence = "600ms"
stall = "3s"
lease = "4s"
restart_wait = "1m"
handover = "6s"
etcd_heartbeat = "70ms"
etcd_election = "350ms"
`

func save(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustLoad(t *testing.T, path string, m machine) *Config {
	t.Helper()
	c, err := load(path, m)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func asSaved(t *testing.T, text string) map[string]string {
	t.Helper()
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	return map[string]string{"plain": text, "crlf": crlf, "bom": "\ufeff" + text, "utf16": utf16}
}

func TestEveryKeyHoweverSaved(t *testing.T) {
	for form, text := range asSaved(t, fullFile) {
		path := save(t, "w.toml", text)
		got := mustLoad(t, path, testMachine)
		const ms = time.Millisecond
		want := &Config{
			File: path, Node: "n2", DefaultUser: "app", DefaultPass: "pässword",
			DataDir:    filepath.Join(path, "../data"),
			CookieFile: filepath.Join(path, "../../cookie"),
			Nodes:      map[string]string{"n1": "10.77.0.1", "n2": "fd00::2", "n3.example": "n3.example.com"},
			Listeners:  Listeners{TCP: []string{":5672", ":5673", "[::1]:5674", "127.0.0.1:5674"}, HTTP: []string{":15672"}, Metrics: []string{":15692"}},
			VIP:        VIP{[]netip.Prefix{netip.MustParsePrefix("10.77.0.100/24"), netip.MustParsePrefix("fd00::100/64")}, "eth1"},
			Ports:      Ports{1, 2, 3},
			Storage:    Storage{3, 1_000_000, 64 << 10, 168 * time.Hour},
			Timeouts:   Timeouts{200 * ms, 600 * ms, 3000 * ms, 4000 * ms, time.Minute, 6000 * ms, 70 * ms, 350 * ms},
			lines:      got.lines, values: got.values,

			MemoryWatermark: Limit{Relative: 0.4}, DiskFreeLimit: Limit{Absolute: 256 << 20}, Service: defaultService,
			PartitionHandling: PauseMinority, MasterLocator: "client-local",
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", form, got, want)
		}
	}
}

func TestWhatThePackagesFileCallsADefaultIsOne(t *testing.T) {
	comments, err := os.ReadFile("../../../packaging/warren.toml")
	if err != nil {
		t.Fatal(err)
	}
	var settings strings.Builder
	for line := range strings.Lines(string(comments)) {
		if strings.Contains(line, " = ") {
			settings.WriteString(strings.TrimPrefix(line, "# "))
		}
	}
	got, want := mustLoad(t, save(t, "w.toml", settings.String()), testMachine), mustLoad(t, save(t, "w.toml", ""), testMachine)
	if settings.Len() == 0 || got.Timeouts != want.Timeouts || got.DiskFreeLimit != want.DiskFreeLimit || got.MemoryWatermark != want.MemoryWatermark || got.PartitionHandling != want.PartitionHandling {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestNoFileIsALoneNode(t *testing.T) {
	const ms = time.Millisecond
	want := &Config{
		Node: "n1", DataDir: "/state/warren", DefaultUser: "guest", DefaultPass: "guest",
		Nodes:     map[string]string{"n1": "127.0.0.1"},
		Listeners: Listeners{TCP: []string{":5672"}, HTTP: []string{":15672"}, Metrics: []string{":15692"}},
		Ports:     Ports{25672, 25679, 25680},
		Storage:   Storage{1, 64 << 20, 16 << 20, 24 * time.Hour},
		Timeouts:  Timeouts{100 * ms, 500 * ms, 2000 * ms, 2000 * ms, 30000 * ms, 5000 * ms, 100 * ms, 500 * ms},

		MemoryWatermark: Limit{Relative: 0.4}, DiskFreeLimit: Limit{Absolute: 256 << 20}, Service: defaultService,
		PartitionHandling: PauseMinority, MasterLocator: "client-local",
	}
	if got := mustLoad(t, "", testMachine); !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestDefaultFileAndFullHostName(t *testing.T) {
	m := testMachine
	m.file = save(t, "w.toml", "listeners.tcp = 5673\n[nodes]\n\"n1.example.com\" = \"10.0.0.1\"")
	if c := mustLoad(t, "", m); c.Node != "n1.example.com" || c.Listeners.TCP[0] != ":5673" {
		t.Errorf("got %+v", c)
	}
}

func TestClusterKeys(t *testing.T) {
	const text = "cluster_partition_handling = 'autoheal'\nqueue_leader_locator = 'balanced'\ncookie_file = 'c'\n[nodes]\nn1 = '127.0.0.2'\nn2 = '127.0.0.3'"
	c := mustLoad(t, save(t, "w.toml", text), testMachine)
	got := []any{c.PartitionHandling, c.MasterLocator, c.Listeners, c.StatedMinCopies(2)}
	own := Listeners{TCP: []string{"127.0.0.2:5672"}, HTTP: []string{"127.0.0.2:15672"}, Metrics: []string{"127.0.0.2:15692"}}
	if want := []any{Autoheal, "min-masters", own, 0}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDefaultDataDir(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	for _, test := range []struct {
		user        int
		state, want string
	}{
		{0, "/state", "/var/lib/warren"},
		{1000, "/state", "/state/warren"},
		{1000, "", "/home/u/.local/state/warren"},
		{1000, "relative", "/home/u/.local/state/warren"},
	} {
		t.Setenv("XDG_STATE_HOME", test.state)
		if got := defaultDataDir(test.user); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestMistakes(t *testing.T) {
	const cluster = "cookie_file = 'c'\n[nodes]\nn1 = '10.0.0.1'\n"
	tenNodes := cluster
	for i := 2; i <= 10; i++ {
		tenNodes += fmt.Sprintf("n%d = '10.0.0.%[1]d'\n", i)
	}
	for _, test := range []struct{ file, want string }{
		{"\ndatadir = 'x'\nzzz = 1", ":2: datadir: unknown key; did you mean data_dir?"},
		{"min_copies = 0", ":1: min_copies: must be a whole number from 1 to the number of nodes"},
		{"min_copies = 2\n" + cluster, ":1: min_copies: is 2, and each node holds one copy; lower it to 1 or less"},
		{"cluster_partition_handling = 'ignore'", ":1: cluster_partition_handling: ignore would let both sides diverge"},
		{"cluster_partition_handling = 'pause_if_all_down'", ":1: cluster_partition_handling: the majority always carries on"},
		{"cluster_partition_handling = 1", ":1: cluster_partition_handling: the choices are pause_minority, autoheal"},
		{"queue_leader_locator = 'near'", ":1: queue_leader_locator: the choices are client-local, min-masters, balanced"},
		{"queue_leader_locator = 'balanced'\nqueue_master_locator = 'random'", ":2: queue_master_locator: queue_master_locator and queue_leader_locator are the same setting"},
		{"listeners.metrics = 15672", ":1: listeners.metrics: listeners.http and listeners.metrics both use port 15672"},
		{"listeners.http = 5672", ":1: listeners.http: listeners.tcp and listeners.http both use port 5672"},
		{"resync_rate = 64", ":1: resync_rate: the bytes in a second: must be from 64 KiB to 1 TiB"},
		{"scrub_interval = 7", ":1: scrub_interval: must be a number and a unit"},
		{"colour = 1", ":1: colour: unknown key; remove it (the keys here are auth_mechanisms, channel_max,"},
		{"lease = '2s'", ":1: lease: misplaced key; it belongs under [timeouts]"},
		{"[vip]\naddress = 'x'", ":2: vip.address: unknown key; did you mean addresses?"},
		{"\nvip = {adresses = 1}", ":2: vip.adresses: unknown key; did you mean addresses?"},
		{"[timeout]\nlease = '2s'", ":1: timeout: unknown table; did you mean [timeouts]?"},
		{"[cluster.a]", ":1: cluster: unknown table; remove it"},
		{"management.tcp.port = 15672", "[dedup], [fence], [[resources]], [shared_disk])"},
		{`"\u001b[2J" = 1`, `:1: "\x1b[2J": unknown key`},
		{"vip = '10.0.0.9/24'", ":1: vip: must be a table; write [vip]"},
		{"[[nodes]]\nname = 'a'", ":1: nodes: must be a table"},
		{"node = 1", `:1: node: must be text in quotes; write it as node = "n1"`},
		{"node = 'n 1'", ":1: node: a node's name is up to 64 letters"},
		{"node = n1", ":1: node: not valid TOML ("},
		{"node = 'a'\nnode = 'b'", ":2: key node is already defined; give each key"},
		{"node =\u00a0'a'", ":1: column 7 has a typographic space or quote"},
		{"node = “a”", ":1: column 8 has a typographic space or quote"},
		{"node = 'a'\rdata_dir = 'b'\r", ":1: the line ends in a lone CR"},
		{"[vip\n", ":1: not valid TOML; write [table]"},
		{"data_dir = '~/w'", ":1: data_dir: needs a full path"},
		{"data_dir = '/" + strings.Repeat("d", 94) + "'", "too long to hold a Unix socket; choose a path of at most 94 bytes"},
		{"#" + strings.Repeat("x", maxFileBytes), ": the file is larger than 1.0 MiB"},

		{"default_pass = hunter2", ":1: default_pass: not valid TOML; write it as"},
		{`default_pass = "hunter2\hunter2"`, ":1: default_pass: not valid TOML"},
		{"default_pass = '''\nhunter2=\x01'''", ":2: not valid TOML"},
		{"default_pass = ['hunter2']", ":1: default_pass: must be text"},
		{"default_pass = ''", ":1: default_pass: is empty"},
		{cluster + "default_pass = 'hunter2'", ":4: nodes.default_pass: misplaced key; it belongs at the top"},
		{cluster + "default_password = 'hunter2'", "did you mean default_pass, which belongs at the top"},
		{cluster + "pw = 'hunter2!'", ":4: nodes.pw: is not one machine's"},

		{cluster + "n2 = 10.0.0.2", `:4: nodes.n2: not valid TOML; write it as n2 = "10.77.0.1"`},
		{cluster + "n2 = '10.0.0.256'", ":4: nodes.n2: is not one machine's IP address"},
		{cluster + "n2 = '0.0.0.0'", ":4: nodes.n2: is not one machine's IP address"},
		{cluster + "n2 = '10.0.0.2:25672'", ":4: nodes.n2: takes no port"},
		{cluster + "n2 = '::ffff:10.0.0.1'", ":4: nodes.n2: 10.0.0.1 is also the address of n1"},
		{cluster + "n2 = 'localhost'", ":4: nodes.n2: cannot be in a cluster with n1"},
		{cluster + "'rabbit@n2' = '10.0.0.2'", `:4: "nodes.rabbit@n2": a node's name is`},
		{"node = 'n4'\n" + cluster, `:1: node: "n4" is not in [nodes]; add it there, or set node to one of n1`},
		{"[nodes]\na = '10.0.0.1'", `: node: is not set, and the host name "n1" is not in [nodes]`},
		{"[nodes]\nn1 = 'a'\nn2 = 'b'", ": cookie_file: is required with more than one node"},
		{tenNodes, ":2: nodes: lists 10 nodes; keep at most 9"},

		{"vip.addresses = ['10.0.0.9']", `:1: vip.addresses: "10.0.0.9" lacks its network's prefix length`},
		{"vip.addresses = ['10.0.0.9/33']", "is not an IP address with a prefix length"},
		{"vip.addresses = ['10.0.0.0/24']", "is a whole network"},
		{"vip.addresses = ['224.0.0.1/24']", "cannot move between machines"},
		{"vip.addresses = ['10.0.0.9/24', '10.0.0.9/16']", "10.0.0.9 is listed twice"},
		{cluster + "[vip]\naddresses = '10.0.0.1/24'", ":5: vip.addresses: 10.0.0.1 is the address of node n1"},
		{"vip.interface = 'eth0'", ":1: vip.interface: has no address to hold"},
		{"vip.interface = 'eth0:1'", "an interface's name is"},

		{"listeners.tcp = []", "is empty, so no client could connect"},
		{"listeners.tcp = ['10.0.0.1']", "is not PORT, :PORT"},
		{"listeners.tcp = ['*:5672']", `"*" is not an IP address or host name`},
		{"listeners.tcp = [70000]", "a port is a whole number from 1 to 65535"},
		{"listeners.tcp = [" + strings.Repeat("1,", 17) + "]", "has 17 entries, and the limit is 16"},
		{"listeners.tcp = [5672, '10.0.0.1:5672']", "two listeners overlap on port 5672"},
		{"ports.peer = 5672", ":1: ports.peer: ports.peer and listeners.tcp both use port 5672"},
		{"ports.peer = 0", "a port is a whole number"},

		{"timeouts.stall = 2", `must be a number and a unit (ms, s or m), in quotes; write it as stall = "2s"`},
		{"timeouts.stall = '-1s'", "from 1ms to 1h"},
		{"timeouts.heartbeat = '200ms'", ":1: timeouts.heartbeat: silence (500ms) must last at least 3 heartbeats; raise silence to 600ms"},
		{"timeouts.lease = '1500ms'", `must be whole seconds; write it as lease = "2s"`},
		{"timeouts.silence = '2s'", ":1: timeouts.silence: lease (2s) must be longer than silence; raise lease to 3s"},
		{"timeouts.etcd_election = '499ms'", "raise etcd_election to 500ms"},
		{"timeouts.etcd_election = '51s'", "is longer than etcd allows"},
	} {
		path := save(t, "w.toml", test.file)
		_, err := load(path, testMachine)
		message := fmt.Sprint(err)
		if !strings.HasPrefix(message, path) || !strings.Contains(message, test.want) ||
			strings.Contains(message, "hunter") || strings.ContainsAny(message, "\n\x1b") {
			t.Errorf("%.80q\n got %s\nwant %s", test.file, message, test.want)
		}
	}
}

func TestMissingFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent.toml")
	if _, err := Load(path); !errors.Is(err, fs.ErrNotExist) || !strings.HasPrefix(err.Error(), path) {
		t.Errorf("got %v", err)
	}
}

func TestProblem(t *testing.T) {
	c := mustLoad(t, save(t, "w.toml", fullFile), testMachine)
	err := c.Problem("ports.peer", "cannot listen: %w", fs.ErrPermission)
	if want := c.File + ":24: ports.peer: cannot listen: permission denied"; err.Error() != want || !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(fullFile))
	f.Add([]byte("a = {b = [{c = 1}], # d\n'' = '''\n'''}\n[x"))
	f.Fuzz(func(t *testing.T, text []byte) {
		c := &Config{Nodes: map[string]string{}}
		entries, err := c.parse(text)
		for _, e := range entries {
			if err == nil {
				err = c.apply(e)
			}
		}
		if err != nil && strings.ContainsAny(err.Error(), "\n\r\x1b") {
			t.Errorf("not one plain line: %q", err)
		}
	})
}
