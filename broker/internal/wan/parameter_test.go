package wan

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/warrenmq/warren/broker/admin"
)

func TestAValueIsCheckedWithoutRepeatingItsPassword(t *testing.T) {
	const ends = `"src-uri": "amqp://", "src-queue": "a", "dest-uri": "amqp://u:hunter2@h"`
	shovel := func(more string) admin.Parameter {
		return admin.Parameter{Component: admin.ShovelComponent, Value: []byte("{" + ends + more + "}")}
	}
	upstream := func(uri string) admin.Parameter {
		return admin.Parameter{Component: admin.UpstreamComponent, Value: fmt.Appendf(nil, `{"uri": %q}`, uri)}
	}
	set := func(name, value string) admin.Parameter {
		return admin.Parameter{Component: admin.UpstreamSetComponent, Name: name, Value: []byte(value)}
	}
	for _, c := range []struct {
		admin.Parameter
		want string
	}{
		{shovel(`, "dest-queue-args": [], "src-delete-after": "never", "ack-mode": "no-ack", "add-forward-headers": false, "dest-exchange": null, "paused": true`), ""},
		{shovel(`, "src-exchange": "x"`), "either src-queue or src-exchange"},
		{shovel(`, "dest-queue": "b", "dest-exchange": ""`), "exclude each other"},
		{shovel(`, "dest-queue": "a", "dest-uri": "amqp:///%2F"`), "the same queue"},
		{shovel(`, "dest-queue": "` + strings.Repeat("q", 256) + `"`), "dest-queue: it is longer than 255"},
		{shovel(`, "ack-mode": "later"`), "ack-mode: use one of on-confirm"},
		{shovel(`, "src-prefetch-count": -1`), "src-prefetch-count must be a whole number from 0 to 65535"},
		{shovel(`, "reconnect-delay": 1e9`), "from 0 to 3600"},
		{shovel(`, "src-delete-after": "soon"`), `use "never"`},
		{shovel(`, "dest-publish-properties": {"priority": "high"}`), "priority must be a whole number"},
		{shovel(`, "dest-quue": "b"`), `no key "dest-quue"`},
		{shovel(`, "amqp://u:hunter2@h": 1`), "there is no key"},
		{shovel(`, "dest-uri": []`), "needs src-uri and dest-uri"},
		{shovel(`, "dest-protocol": "amqp10", "dest-address": "a"`), "unsupported: Warren's shovels do not speak AMQP 1.0"},
		{upstream("amqps://u:hunter2@[::1]:5/a%2Fb?verify=verify_peer&heartbeat=5&depth=3"), ""},
		{upstream("http://u:hunter2@h"), "a URI is not valid"},
		{upstream("amqp://u:hunter2%@h"), "a URI is not valid"},
		{upstream("amqp://u:12/hunter2@h"), "a URI is not valid"},
		{upstream("amqp://u:12?hunter2@h"), "a URI is not valid"},
		{upstream("amqp://u:hunter2@h:70000"), "a URI is not valid"},
		{upstream("amqps://"), "a URI is not valid"},
		{upstream("amqp://h?cacertfile=ca"), "must start with amqps"},
		{upstream("amqps://h?certfile=c"), "both certfile and keyfile"},
		{upstream("amqps://h?password=hunter2"), "unsupported: uri: a URI's key file"},
		{upstream("amqp://h?heartbeat=hunter2"), "heartbeat must be a whole number"},
		{set("s", `[{"upstream": "a", "max-hops": 2}]`), ""},
		{set("all", `[]`), "always exists"},
		{set("s", `{"upstream": "a"}`), "must be a list"},
		{set("s", `[null]`), "entry 1 names no upstream"},
		{set("s", `[{"upstream": "a", "uri": "amqp://u:hunter2@h"}]`), "unsupported: a set cannot change"},
	} {
		_, err := Check(c.Parameter)
		got := fmt.Sprint(err)
		if _, is := errors.AsType[UnsupportedError](err); is {
			got = "unsupported: " + got
		}
		if (err == nil) != (c.want == "") || !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s, want %q", c.Value, got, c.want)
		}
	}
}

func TestPasswordsAreHiddenAndKept(t *testing.T) {
	const value = `{"dest-uri":["amqp://a%40b:p@ss@h/v?x=1&y=2","amqp://c@h"],"src-queue-args":{"n":9007199254740993},"src-uri":"amqps://d:e@h"}`
	const want = `{"dest-uri":["amqp://a%40b:********@h/v?x=1&y=2","amqp://c@h"],"src-queue-args":{"n":9007199254740993},"src-uri":"amqps://d:********@h"}`
	hidden := HidePasswords([]byte(value))
	if kept := KeepPasswords(hidden, []byte(value)); string(hidden) != want || string(kept) != value {
		t.Errorf("hidden it is %s, and then %s", hidden, kept)
	}
}
