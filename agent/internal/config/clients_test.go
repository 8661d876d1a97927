package config

import (
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestKeysAsInRabbitmqConf(t *testing.T) {
	c := mustLoad(t, save(t, "w.toml", `
server_product = "RabbitMQ"
heartbeat = 30
frame_max = 4096
channel_max = 128
max_message_size = 16777216
handshake_timeout = 20000
consumer_timeout = 3600000
connection_max = 500
vm_memory_high_watermark.absolute = "2GB"
disk_free_limit.relative = 1.5
listeners.tcp = "none"
listeners.ssl.default = 5671
listeners.ssl.other = ":::5673"
ssl_options.certfile = "/s.pem"
ssl_options.keyfile = "/s.key"
ssl_options.cacertfile = "/ca.pem"
ssl_options.verify = "verify_peer"
ssl_options.fail_if_no_peer_cert = true
auth_mechanisms.1 = "PLAIN"
auth_mechanisms.2 = "external"
ssl_cert_login_from = "common_name"
proxy_protocol = ["10.0.0.9", "::ffff:10.0.0.8", "fd00::1/64"]
`), testMachine)

	got := []any{c.Clients, c.TLS, c.Listeners, c.MemoryWatermark, c.DiskFreeLimit}
	want := []any{
		Clients{
			Product: "RabbitMQ", Heartbeat: 30 * time.Second, HandshakeTimeout: 20 * time.Second, ConsumerTimeout: time.Hour,
			FrameMax: 4096, ChannelMax: 128, MaxMessageBytes: 16 << 20, MaxConnections: 500,
			Mechanisms: []string{"PLAIN", "EXTERNAL"}, CertificateLoginFrom: "common_name",
			Balancers: []netip.Prefix{
				netip.MustParsePrefix("10.0.0.9/32"), netip.MustParsePrefix("10.0.0.8/32"), netip.MustParsePrefix("fd00::/64"),
			},
		},
		TLS{"/s.pem", "/s.key", "/ca.pem", true, true},
		Listeners{SSL: []string{":5671", "[::]:5673"}, HTTP: []string{":15672"}, Metrics: []string{":15692"}},
		Limit{Absolute: 2e9},
		Limit{Relative: 1.5},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestClientSpellings(t *testing.T) {
	for line, want := range map[string]Clients{
		"heartbeat = 0":                  {Heartbeat: off},
		"heartbeat = '2m'":               {Heartbeat: 2 * time.Minute},
		"heartbeat = '10'":               {Heartbeat: 10 * time.Second},
		"handshake_timeout = '5s'":       {HandshakeTimeout: 5 * time.Second},
		"consumer_timeout = 31622400000": {ConsumerTimeout: 366 * 24 * time.Hour},
		"consumer_timeout = 'undefined'": {ConsumerTimeout: off},
		"channel_max = 0":                {ChannelMax: 65535},
		"connection_max = 'infinity'":    {MaxConnections: math.MaxInt32},
		"max_message_size = '16 MiB'":    {MaxMessageBytes: 16 << 20},
		"proxy_protocol = false":         {},
	} {
		if got := mustLoad(t, save(t, "w.toml", line), testMachine).Clients; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}

func TestLimitSpellings(t *testing.T) {
	for value, want := range map[string]Limit{
		" = 0": {}, " = 0.6": {Relative: 0.6}, " = 1": {Relative: 1}, " = '50%'": {Relative: 0.5}, ".relative = '0.7'": {Relative: 0.7},
		" = 50000000": {Absolute: 5e7}, ".absolute = 1": {Absolute: 1}, " = '1.5gb'": {Absolute: 15e8},
		" = '2G'": {Absolute: 2 << 30}, " = '500k'": {Absolute: 500 << 10}, " = {absolute = '1024MiB'}": {Absolute: 1 << 30},
	} {
		c := mustLoad(t, save(t, "w.toml", "vm_memory_high_watermark"+value+"\ndisk_free_limit"+value), testMachine)
		if c.MemoryWatermark != want || c.DiskFreeLimit != want {
			t.Errorf("%s: got %+v and %+v", value, c.MemoryWatermark, c.DiskFreeLimit)
		}
	}
}

func TestACertificateAloneTurnsTLSOn(t *testing.T) {
	c := mustLoad(t, save(t, "w.toml", "ssl_options.certfile = '/both.pem'"), testMachine)
	if want := (Listeners{TCP: []string{":5672"}, SSL: []string{":5671"}, HTTP: []string{":15672"}, Metrics: []string{":15692"}}); !reflect.DeepEqual(c.Listeners, want) || c.TLS.KeyFile != "/both.pem" {
		t.Errorf("got %+v and %+v", c.Listeners, c.TLS)
	}
}

func TestTheDeduplicationStoreIsOffWithoutAPort(t *testing.T) {
	for file, want := range map[string]Dedup{
		"":                     {},
		"[dedup]\nport = 6379": {Address: ":6379"},
		"dedup.port = 6379\nnode = 'a'\nnodes = {a = '127.0.0.2', b = '127.0.0.3'}\ncookie_file = 'c'": {Address: "127.0.0.2:6379"},
		"[dedup]\nport = '10.0.0.9:1'\nmax_memory = '1GiB'\nusers = 'beetle'":                          {Address: "10.0.0.9:1", MaxBytes: 1 << 30, Users: []string{"beetle"}},
	} {
		if got := mustLoad(t, save(t, "w.toml", file), testMachine).Dedup; !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, want %+v", file, got, want)
		}
	}
}

func TestClientMistakes(t *testing.T) {
	const cert = "ssl_options.certfile = 's.pem'\n"
	for file, want := range map[string]string{
		"heartbeat = '100ms'":                               "own heartbeat is set under [timeouts]",
		"heartbeat = 9223372036854775807":                   "must be whole seconds",
		"[timeouts]\nhearbeat = '1s'":                       "unknown key; did you mean heartbeat?",
		"hearbeat = 1":                                      "unknown key; did you mean heartbeat?",
		"handshake_timeout = 10":                            "must be milliseconds",
		"consumer_timeout = -1":                             "must be milliseconds",
		"frame_max = 512":                                   "must be from 4.0 KiB to",
		"max_message_size = '1GB'":                          "to 512 MiB",
		"channel_max = 65536":                               "up to 65535",
		"connection_max = 0":                                "from 1 to",
		"vm_memory_high_watermark = 40":                     "a number from 0 to 1; write it as vm_memory_high_watermark = 0.4",
		"vm_memory_high_watermark = nan":                    "a number from 0 to 1",
		"vm_memory_high_watermark.absolute = 0.4":           "a size is whole bytes",
		"vm_memory_high_watermark.absolute = 2GB":           "put the value in quotes",
		"disk_free_limit = 2":                               "could be a size or a multiple",
		"disk_free_limit = '1,5GB'":                         "a size is whole bytes",
		"disk_free_limit = '99999999999TB'":                 "too large",
		"disk_free_limit = {absolute = 1, relative = 1}":    "either .absolute or .relative",
		"[nodes]\nn1 = 'a'\ndisk_free_limit.absolute = 'x'": "misplaced key; it belongs at the top",
		"[vip]\nssl_options.certfile = 's.pem'":             "misplaced key; it belongs at the top",
		"proxy_protocol = true":                             "must list the load balancers",
		"proxy_protocol = 'lb.example.com'":                 "is not an IP address or a network",
		"listeners.ssl = 5671":                              ":1: listeners.ssl: needs a certificate",
		"ssl_options.keyfile = 'k'":                         ":1: ssl_options: names no certificate",
		"ssl_options.password = 'hunter2'":                  "encrypted keys are not read",
		"ssl_options.verify = verify_peer":                  `write it as verify = "verify_peer"`,
		"auth_mechanisms = []":                              "no client could log in",
		"auth_mechanisms = 'ANONYMOUS'":                     "the choices are PLAIN, AMQPLAIN, EXTERNAL",
		"dedup.port = 5672":                                 "listeners.tcp and dedup.port both use port 5672",
		"[dedup]\nmax_memory = '1GiB'":                      "names no port, so the store is off; add port = 6379",
		"dedup = {port = 6379, tls = true}":                 "dedup.tls: needs a certificate",
		"dedup = {port = 6379, users = []}":                 "no client could log in",
		cert + "listeners.ssl = 5672":                       "both use port 5672",
		cert + "ssl_options.verify = 'verify_peer'":         "needs the authorities",
		cert + "ssl_options.fail_if_no_peer_cert = true":    "would do nothing",
		cert + "auth_mechanisms = 'EXTERNAL'":               "EXTERNAL needs clients' certificates",
		cert + "listeners = {tcp = [], ssl = []}":           "no client could connect",
	} {
		_, err := load(save(t, "w.toml", file), testMachine)
		if message := fmt.Sprint(err); !strings.Contains(message, want) || strings.Contains(message, "hunter") {
			t.Errorf("%q\n got %s\nwant %s", file, message, want)
		}
	}
}

func TestChanged(t *testing.T) {
	before := mustLoad(t, save(t, "w.toml", "heartbeat = 5\nframe_max = 4096\nlisteners.tcp = [1]"), testMachine)
	after := mustLoad(t, save(t, "w.toml", "channel_max = 9\nheartbeat = 6\n[listeners]\ntcp = [1]"), testMachine)
	if got := after.Changed(before); !slices.Equal(got, []string{"channel_max", "frame_max", "heartbeat"}) {
		t.Errorf("got %v", got)
	}
}
