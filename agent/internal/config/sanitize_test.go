package config

import (
	"strings"
	"testing"
)

const withSecrets = `
node = "token"
cookie_file = "/c"
default_user = "app"
default_pass = 'SECRET"1'
# default_pass = "SECRET2"
[nodes]
token = "10.0.0.1"
[etcd]
endpoints = "https://e:1"
user = "warren"
password = "SECRET3"
[service]
on_role_change = ["notify", "always", "--auth=SECRET4"]
[fence.bmc]
agent = "fence_ipmilan"
params = { password = "SECRET5", mispelt = "SECRET6" }
nodes.token = { ip = "SECRET7" }
[[resources]]
name = "app"
ocf = "heartbeat:Dummy"
params.login = "SECRET8"
`

func TestSanitized(t *testing.T) {
	text, err := mustLoad(t, save(t, "w.toml", withSecrets), testMachine).Sanitized()
	if err != nil || strings.Contains(text, "SECRET") {
		t.Fatalf("got %v:\n%s", err, text)
	}
	for _, kept := range []string{"token = '10.0.0.1'", "user = 'warren'", "fence_ipmilan", "heartbeat:Dummy", "mispelt = '[hidden]'"} {
		if !strings.Contains(text, kept) {
			t.Errorf("%s is not in:\n%s", kept, text)
		}
	}
}

func TestScrubber(t *testing.T) {
	scrub := mustLoad(t, save(t, "w.toml", withSecrets), testMachine).Scrubber("a cookie")
	for text, want := range map[string]string{
		`SECRET"1 user="SECRET\"1" SECRET3`:                                     `[hidden] user="[hidden]" [hidden]`,
		"always --auth=SECRET4, SECRET5, mispelt=SECRET6":                       "always [hidden], [hidden], mispelt=[hidden]",
		"a cookie at amqp://u:p@ss/w@host/ and https://host/a":                  "[hidden] at amqp://[hidden]@host/ and https://host/a",
		"a -----BEGIN EC PRIVATE KEY-----\nxyz\n-----END EC PRIVATE KEY----- b": "a [hidden] b",
	} {
		if got := scrub(text); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
